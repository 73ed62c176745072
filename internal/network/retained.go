package network

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/broker/retained"
	"github.com/weftmq/weft/internal/chans"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/network/link"
	"github.com/weftmq/weft/internal/network/relay"
	"github.com/weftmq/weft/internal/network/routing"
	"github.com/weftmq/weft/internal/network/transfer"
	"github.com/weftmq/weft/internal/store"
)

// Retained messages are flooded from neighbour to neighbour, so that each broker has
// them even while their publisher's is away. Each end of a new link sends a digest,
// is sent the records in the buckets that differ, and from then on every change. One
// run of records is under way at a time, so a topic that changes fast is sent less often.
//
//	message = sideDigest sums... | sideRecords (length record)... | sideStored
const (
	sideDigest = iota + 1
	sideRecords
	sideStored

	runBytes = 1 << 20
	// gateInterval is how often a link is checked for a new filter, which calls for new digests.
	gateInterval = 2 * time.Second
)

// ShareRetained keeps set alike with those of other brokers. Call it before there
// are links. horizon may be nil.
func (n *Network) ShareRetained(set *retained.Set, horizon routing.Horizon) {
	complaints := &rate.Sometimes{Interval: time.Minute}
	n.endpoint.SetSide(func(c *link.Conn) link.Side {
		f := &flood{
			host: n.host, set: set, horizon: horizon, conn: c, port: n.host.Port(c.ID), complaints: complaints,
			digests: make(chan *retained.Digest, 1), stored: chans.NewSignal(), received: chans.NewSignal(), closed: make(chan struct{}),
		}
		f.running.Go(f.run)
		return f
	})
}

// flood is one end of one link. The link's goroutine receives, and run sends.
type flood struct {
	host       *host
	set        *retained.Set
	horizon    routing.Horizon
	conn       *link.Conn
	port       relay.Port
	complaints *rate.Sometimes

	digests          chan *retained.Digest
	stored, received chans.Signal // The peer has stored a run of ours, or we one of its.
	closed           chan struct{}
	running          sync.WaitGroup

	// These belong to run.
	differs  *[len(retained.Digest{})]bool // Nil until the peer's digest has come.
	compared uint64                        // The latest record that differs speaks of.
	sent     uint64
	awaiting bool
}

func (f *flood) Closed() {
	close(f.closed)
	f.running.Wait()
}

func (f *flood) Message(b []byte) error {
	in := binenc.NewReader(b)
	switch kind, body := in.Byte(), in.Rest(); kind {
	case sideDigest:
		theirs := new(retained.Digest)
		if _, err := binary.Decode(body, binary.BigEndian, theirs[:]); err != nil && len(body) > 0 {
			return fmt.Errorf("digest of retained messages: %w", err)
		}
		select {
		case <-f.digests: // It is outdated.
		default:
		}
		f.digests <- theirs
	case sideRecords:
		return f.merge(body)
	case sideStored:
		f.stored.Raise()
	}
	return nil
}

func (f *flood) merge(run []byte) error {
	for len(run) > 0 {
		in := binenc.NewReader(run)
		r, err := retained.Decode(in.Bytes())
		if err != nil {
			return err
		}
		run = in.Rest()
		if d := topicOf(r); !f.port.Gate().PermitsReceiving(d.Subject()) || !f.port.Gate().PermitsAfter(r.Hops) || f.port.Authorize(d, relay.Write) != nil {
			continue
		}
		if err := f.set.Merge(r, uint64(f.conn.Peer)); err != nil {
			f.complaints.Do(func() { f.host.logger.Warn("leaving out a retained message", "broker", f.conn.PeerName, "reason", err) })
		}
	}
	f.host.store.Commit(new(store.Batch), func(error) { f.received.Raise() }) // After a failure the store goes on trying.
	return nil
}

// topicOf returns what filters and permissions see of a record: the same as of a live message.
func topicOf(r *retained.Record) transfer.Destination {
	return transfer.Destination{Way: transfer.Home, VHost: r.VHost(), Name: message.TopicExchange, Topic: r.Message.Key}
}

func (f *flood) run() {
	ticker, gate := time.NewTicker(gateInterval), f.port.Gate()
	defer ticker.Stop()
	for f.sendDigest(); ; {
		select {
		case <-f.sendRun():
		case theirs := <-f.digests:
			f.compare(theirs)
		case <-f.stored:
			f.awaiting = false
		case <-f.received:
			f.conn.SendSide([]byte{sideStored})
		case <-ticker.C:
			if now := f.port.Gate(); !reflect.DeepEqual(now, gate) {
				gate = now
				f.sendDigest()
			}
		case <-f.closed:
			return
		}
	}
}

func (f *flood) sendDigest() {
	b := []byte{sideDigest}
	if own, _ := f.set.Digest(); own != (retained.Digest{}) {
		b, _ = binary.Append(b, binary.BigEndian, own[:]) // It fails only for a type without a size.
	}
	f.conn.SendSide(b)
}

func (f *flood) compare(theirs *retained.Digest) {
	own, latest := f.set.Digest()
	f.differs, f.compared, f.sent = new([len(own)]bool), latest, 0
	for i := range own {
		f.differs[i] = own[i] != theirs[i]
	}
}

// sendRun sends what the peer lacks, if it may. It returns what says when there is more, or nil.
func (f *flood) sendRun() <-chan struct{} {
	run := []byte{sideRecords}
	var encoded []byte
	for f.differs != nil && !f.awaiting {
		records, changed := f.set.Since(f.sent)
		if len(records) == 0 {
			return changed
		}
		for i := 0; i < len(records) && len(run) < runBytes; i++ {
			if f.sent = records[i].Number(); f.lacks(records[i]) && f.passes(records[i]) {
				encoded = records[i].AppendTo(encoded[:0])
				run = binenc.AppendString(run, encoded)
			}
		}
		if f.awaiting = len(run) > 1; f.awaiting {
			f.conn.SendSide(run)
		}
	}
	return nil
}

func (f *flood) lacks(r *retained.Record) bool {
	if r.Number() <= f.compared {
		return f.differs[r.Bucket()]
	}
	return r.Source() != uint64(f.conn.Peer)
}

func (f *flood) passes(r *retained.Record) bool {
	d, gate := topicOf(r), f.port.Gate()
	return gate.PermitsSending(d.Subject()) && gate.PermitsAfter(r.Hops) &&
		(f.horizon == nil || r.Hops < f.horizon(d.Subject())) && f.port.Authorize(d, relay.Read) == nil
}
