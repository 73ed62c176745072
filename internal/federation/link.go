package federation

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/federation/ledger"
	"github.com/weftmq/weft/internal/federation/params"
	"github.com/weftmq/weft/internal/federation/site"
)

// The kinds of resource.
const (
	exchangeKind = "exchange"
	queueKind    = "queue"
)

// resource is an exchange or a queue of one virtual host.
type resource struct{ kind, name string }

// linkKey tells a link from every other.
type linkKey struct {
	vhost string
	resource
	upstream, upstreamName string
}

func idOf(parts ...string) ledger.ID {
	sum := sha256.Sum256(binenc.AppendStrings(nil, parts))
	return ledger.ID(sum[:len(ledger.ID{})])
}

func (k linkKey) id() ledger.ID { return idOf(k.kind, k.vhost, k.name, k.upstream, k.upstreamName) }

// linkSpec is all that a link depends on. When it changes, the link is replaced.
type linkSpec struct {
	linkKey
	params.Upstream
	cluster  string
	exchange broker.ExchangeSpec // Or the next two.
	queue    broker.QueueSpec
	born     uint64
}

// link is what federates one exchange or queue from one upstream.
type link struct {
	*worker
	linkSpec
	interests *interests // Of an exchange.
	consumers *consumers // Of a queue.
	drained   string     // The upstream queue that the last attempt emptied, for the next to delete.
	successor *link      // What took its place, under the federation's lock.
}

func (l *link) attempt(a *attempt) error {
	up, uri, err := a.open(sourceEnd, l.URIs, l.request())
	if err != nil {
		return err
	}
	down, err := a.openOne(site.Request{URI: params.URI{VHost: l.vhost}})
	if err != nil {
		return err
	}
	if l.kind == exchangeKind {
		return (&exchangeLink{link: l, up: up, uri: uri}).run(a, down)
	}
	return l.runQueue(a, up, uri, down)
}

func (l *link) request() site.Request {
	return site.Request{Name: fmt.Sprintf("Federation link (upstream: %s)", l.upstream), SingleChannel: l.SingleChannel()}
}

func (l *link) retry(error) (time.Duration, bool) { return l.ReconnectDelay, true }

func (l *link) shortID() string { return hex.EncodeToString(l.worker.id[:6]) }

func (l *link) status() LinkStatus {
	r := l.report()
	s := LinkStatus{
		Node: l.f.opts.Node, Type: l.kind, VHost: l.vhost, Upstream: l.upstream, ID: l.shortID(),
		Status: r.state, URI: r.uris[sourceEnd].String(), Timestamp: r.timestamp, Traffic: r.Traffic,
	}
	if l.kind == exchangeKind {
		s.Exchange, s.UpstreamExchange = l.name, l.upstreamName
	} else {
		s.Queue, s.UpstreamQueue, s.ConsumerTag = l.name, l.upstreamName, l.ConsumerTag
	}
	switch r.state {
	case Failed:
		s.Error = r.LastError
	case Running:
		s.LocalConnection = "<" + s.Node + "." + s.ID + ">"
	}
	return s
}
