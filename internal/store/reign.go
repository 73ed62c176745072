package store

import (
	"errors"
	"log/slog"
	"sync"
	"time"
)

const (
	// proposalBytes is the size up to which batches are joined into one record.
	proposalBytes = 1 << 20
	// minFlights proposals may be under way, so that the disks and the network overlap.
	// More would only make each smaller, so up to maxFlights go out only if they are full.
	minFlights = 2
	maxFlights = 8
	// lazyProposalDelay is how long lazy batches wait for one that is awaited.
	lazyProposalDelay = 20 * time.Millisecond
)

// Reign is a leader's way to commit: it joins batches into proposals, and completes
// them as the replica applies their records.
type Reign struct {
	*Store
	term    uint64
	propose func([]byte)
	yield   func(damage error) bool

	proposed chan *flight // To Apply, in the order of their records.
	landed   chan *flight // From Apply.
	aborted  chan struct{}
	abort    func()

	// These belong to run.
	flights      []*flight
	waiting      []request
	waitingBytes int
	awaited      int // How many of waiting are not lazy.
}

// flight is the requests of one proposal.
type flight struct {
	requests []request
	seqs     []uint64 // Of all their slots. Apply fills them in.
}

// Lead starts a reign, on a replica that has applied its whole log. Each proposal
// must become the next record of term that is neither empty nor a note; if one
// cannot, the caller aborts the reign. propose must not block.
//
// When a read meets damage, yield says whether another node can take over. If so it
// aborts the reign, and the reader gets ErrClosed instead of skipping the message.
func (r *Replica) Lead(term uint64, propose func([]byte), yield func(damage error) bool) *Reign {
	alarm := newHealth(slog.New(slog.DiscardHandler))
	g := &Reign{
		Store: newStore(r.engine, &alarm), term: term, propose: propose, yield: yield,
		proposed: make(chan *flight, maxFlights), landed: make(chan *flight, maxFlights), aborted: make(chan struct{}),
	}
	g.reign, g.abort = g, sync.OnceFunc(func() { close(g.aborted) })
	g.SetShort(r.Short())
	r.reign.Store(g)

	var running sync.WaitGroup
	running.Go(g.run)
	running.Go(func() { alarm.run(g.applierDone) })
	g.close = func() error {
		g.inbox.beginClosing()
		running.Wait()
		r.reign.CompareAndSwap(g, nil)
		return nil
	}
	return g
}

// Abort fails all commits with ErrClosed, whether or not the cell will yet commit them.
func (g *Reign) Abort() { g.abort() }

// SetShort tells OnSpace's watchers why the cell can take no more, or with nil that it can.
func (g *Reign) SetShort(reason error) { g.alarm.set(troubleLow, reason) }

func (g *Reign) isAborted() bool {
	if g == nil {
		return false
	}
	select {
	case <-g.aborted:
		return true
	default:
		return false
	}
}

// readFailed returns what a reader is told of err, which may be nil.
func (g *Reign) readFailed(err error) error {
	if g == nil || err == nil {
		return err
	}
	if damage := (*DamageError)(nil); errors.As(err, &damage) && g.yield(err) {
		return ErrClosed
	}
	return err
}

// flightOf returns the flight that a record carries, if this reign proposed it.
func (g *Reign) flightOf(record logged) *flight {
	if g == nil || record.term != g.term || record.length == 0 || record.isNote {
		return nil
	}
	select {
	case f := <-g.proposed:
		return f
	default:
		return nil
	}
}

// run proposes and completes on one goroutine, so what callbacks commit joins the next proposal.
func (g *Reign) run() {
	defer close(g.applierDone)
	timer := time.NewTimer(lazyProposalDelay)
	defer timer.Stop()
	for armed, due := true, false; !g.isAborted(); {
		closing := g.take()
		for g.mayLaunch(due || closing) {
			g.launch()
		}
		if closing && len(g.waiting)+len(g.flights) == 0 && g.inbox.closeIfEmpty() {
			return
		}
		if len(g.waiting) == 0 {
			due = false
		} else if !armed && !due {
			armed = true
			timer.Reset(lazyProposalDelay)
		}
		select {
		case <-g.inbox.filled:
		case f := <-g.landed:
			g.land(f)
		case <-timer.C:
			armed, due = false, true
		case <-g.aborted:
		}
	}
	g.failAll()
}

func (g *Reign) take() (closing bool) {
	before := len(g.waiting)
	g.waiting, closing = g.inbox.take(g.waiting)
	for _, r := range g.waiting[before:] {
		if g.waitingBytes += r.batch.Size(); !r.lazy {
			g.awaited++
		}
	}
	return closing
}

func (g *Reign) mayLaunch(due bool) bool {
	if g.waitingBytes >= proposalBytes {
		return len(g.flights) < maxFlights
	}
	return len(g.flights) < minFlights && (g.awaited > 0 || due && len(g.waiting) > 0)
}

// launch proposes the first of the waiting requests, as many as fit into a record.
func (g *Reign) launch() {
	noBodies := g.health.check(troubleCheckpoint, troubleFull)
	var count, size, dataBytes, slots int
	for ; count < len(g.waiting); count++ {
		r := &g.waiting[count]
		if count > 0 && size+r.batch.Size() > proposalBytes {
			break
		}
		if size += r.batch.Size(); !r.lazy {
			g.awaited--
		}
		if r.refuse(noBodies); r.err == nil {
			dataBytes, slots = dataBytes+r.batch.Size(), slots+len(r.batch.seqs)
		}
	}
	requests := g.waiting[:count:count]
	g.waiting, g.waitingBytes = g.waiting[count:], g.waitingBytes-size

	switch n := len(g.flights); {
	case dataBytes > 0:
		data := make([]byte, 0, dataBytes)
		for _, r := range requests {
			if r.err == nil {
				data = append(data, r.batch.data...)
			}
		}
		f := &flight{requests: requests, seqs: make([]uint64, slots)}
		g.flights = append(g.flights, f)
		g.proposed <- f
		g.propose(data)
	case n > 0: // Barriers and refusals need no record, but keep their turn.
		g.flights[n-1].requests = append(g.flights[n-1].requests, requests...)
	default:
		completeAll(requests, nil)
	}
}

func (g *Reign) land(f *flight) {
	g.flights[0], g.flights = nil, g.flights[1:]
	seqs := f.seqs
	for _, r := range f.requests {
		if r.err == nil {
			seqs = seqs[copy(r.batch.seqs, seqs):]
		}
	}
	completeAll(f.requests, nil)
}

func completeAll(requests []request, failure error) {
	for _, r := range requests {
		r.complete(failure)
	}
	clear(requests)
}

func (g *Reign) failAll() {
	g.inbox.beginClosing()
	for _, f := range g.flights {
		completeAll(f.requests, ErrClosed)
	}
	for ok := false; !ok; ok = g.inbox.closeIfEmpty() {
		g.take()
		completeAll(g.waiting, ErrClosed)
		g.waiting = nil
	}
}
