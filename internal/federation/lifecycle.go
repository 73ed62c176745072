package federation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weftmq/weft/internal/federation/ledger"
	"github.com/weftmq/weft/internal/federation/params"
	"github.com/weftmq/weft/internal/federation/site"
)

// This file starts and ends workers, so that none meets what another is leaving
// behind. The federation's lock is held wherever its maps are touched.

// claim is an exchange link's queue at one upstream address.
type claim struct{ address, vhost, queue string }

func (l *link) claims() (claims []claim) {
	if l.kind == exchangeKind {
		for _, uri := range l.URIs {
			claims = append(claims, claim{uri.Address(), uri.VHost, l.upstreamQueue(uri.VHost)})
		}
	}
	return claims
}

// start runs a job once its predecessor and the cleanups given are over, and then calls after.
func (f *Federation) start(w *worker, j job, cleanups []chan struct{}, after func()) {
	previous := f.latest[w.id]
	f.latest[w.id] = w
	f.running.Go(func() {
		if previous != nil {
			<-previous.ended // They share a ledger.
		}
		for _, done := range cleanups {
			<-done
		}
		w.run(j)
		f.mu.Lock()
		if f.latest[w.id] == w && !errors.Is(context.Cause(w.ctx), errStopping) {
			delete(f.latest, w.id)
			ledger.Drop(f.opts.Broker.Store(), w.id)
		}
		f.mu.Unlock()
		close(w.ended)
		after()
	})
}

func (f *Federation) startLink(l *link) {
	l.worker = f.newWorker(l.linkKey.id(), l.URIs, nil, "vhost", l.vhost, l.kind, l.name, "upstream", l.upstream)
	var cleanups []chan struct{}
	for _, c := range l.claims() {
		f.claimed[c]++
		cleanups = append(cleanups, f.cleanups[c]...)
	}
	f.start(l.worker, l, cleanups, func() { f.cleanUp(l) })
}

func (f *Federation) removeLink(l *link) {
	for _, c := range l.claims() {
		if f.claimed[c]--; f.claimed[c] == 0 {
			delete(f.claimed, c)
		}
	}
	l.stop(errRemoved)
}

// cleanUp deletes a removed link's queue and exchanges upstream, unless a link
// that is still wanted uses them. So a changed upstream keeps its backlog.
func (f *Federation) cleanUp(l *link) {
	claims, done := l.claims(), make(chan struct{})
	f.mu.Lock()
	stays := len(claims) == 0 || l.KeepsResources() || !errors.Is(context.Cause(l.ctx), errRemoved) ||
		slices.ContainsFunc(claims, func(c claim) bool { return f.claimed[c] > 0 })
	heir := l.heir()
	if !stays {
		for _, c := range claims {
			f.cleanups[c] = append(f.cleanups[c], done)
		}
	}
	f.mu.Unlock()
	if stays {
		return
	}
	// The URIs may be separate brokers, so each is visited.
	for _, uri := range l.URIs {
		if err := f.deleteResources(l, uri, heir); err != nil && f.warnings.Allow() {
			l.logger.Warn("removed link may have left its queue upstream", "upstream_queue", l.upstreamQueue(uri.VHost), "reason", err.Error())
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range claims {
		if f.cleanups[c] = slices.DeleteFunc(f.cleanups[c], func(other chan struct{}) bool { return other == done }); len(f.cleanups[c]) == 0 {
			delete(f.cleanups, c)
		}
	}
	close(done)
}

// heir returns the link that now does a replaced link's work, or nil.
func (l *link) heir() *link {
	for l.successor != nil {
		l = l.successor
	}
	if errors.Is(context.Cause(l.ctx), errRemoved) {
		return nil
	}
	return l
}

func (f *Federation) visit(l *link, uri params.URI) (site.Site, error) {
	request := l.request()
	request.URI, request.Fail = uri, func(error) {}
	return f.pool.Open(context.WithoutCancel(f.ctx), request) // Closing the pool ends it, after a grace.
}

func (f *Federation) deleteResources(l *link, uri params.URI, heir *link) error {
	queue := l.upstreamQueue(uri.VHost)
	if len(internalExchange(queue, "A")) > maxNameBytes {
		return nil
	}
	up, err := f.visit(l, uri)
	if err != nil {
		return err
	}
	defer up.Close()
	if heir != nil && heir.upstreamQueue(uri.VHost) == queue {
		if same, err := f.reaches(heir, up.Peer().ClusterName, uri.VHost); same || err != nil {
			return err
		}
	}
	return cmp.Or(up.DeleteQueue(queue), up.DeleteQueue(interimQueue(queue)),
		up.DeleteExchange(internalExchange(queue, "A")), up.DeleteExchange(internalExchange(queue, "B")))
}

// reaches reports whether a link leads to a cluster's virtual host, as it does
// when only the upstream's host name or port has changed.
func (f *Federation) reaches(l *link, cluster, vhost string) (same bool, doubt error) {
	for _, uri := range l.URIs {
		if uri.VHost != vhost {
			continue
		}
		up, err := f.visit(l, uri)
		if err != nil {
			doubt = fmt.Errorf("its new address may lead to the same broker: %w", err)
			continue
		}
		same = up.Peer().ClusterName == cluster
		if up.Close(); same {
			return true, nil
		}
	}
	return false, doubt
}
