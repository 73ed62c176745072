// Package stream holds partitioned, retained logs, and what is kept about their
// producers and readers: sequences, transactions and committed offsets.
//
// A partition is three lists in the store. Memory and the time to restart do not
// grow with any of them.
//
//	batches  a record batch and its origins, tagged with the offset after it
//	times    in step with batches, tagged with that batch's latest timestamp
//	aborts   an aborted transaction, tagged with the offset after its marker
//
// Every change is a [Write]. Writes are staged one at a time, which is when offsets
// are given, and readers see one when its commit is safe. All are on one chain, so
// after a failed commit those behind it fail too, and what was staged is simply
// read from the store again. Locks are taken in the order Logs, Space, Partition.
package stream

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/weftmq/weft/internal/store"
)

// The store's tables that this package owns. The keys are in docs/storage.md.
const (
	streamsTable      store.Table = 16
	partitionsTable   store.Table = 17
	producersTable    store.Table = 18
	groupsTable       store.Table = 19
	transactionsTable store.Table = 20
)

// Logs is all the streams of one store. It and all that it returns are safe for concurrent use.
type Logs struct {
	store      *store.Store
	log        *slog.Logger
	copies     func() int
	complaints rate.Sometimes

	mu           sync.Mutex // Held from Begin until Commit.
	chain        *store.Chain
	era          uint64 // Counts failed chains, from 1.
	spaces       map[string]*Space
	streams      map[uint64]*Stream
	partitions   int
	lastProducer int64

	started, tending bool
	closing          chan struct{}
	tenders          sync.WaitGroup
}

// Copies returns on how many disks a safe commit is.
func (l *Logs) Copies() int { return l.copies() }

// New returns logs that hold nothing yet. copies says on how many disks a safe commit is, and nil means one.
func New(st *store.Store, log *slog.Logger, copies func() int) *Logs {
	if copies == nil {
		copies = func() int { return 1 }
	}
	return &Logs{
		store: st, log: log, copies: copies, complaints: rate.Sometimes{Interval: 10 * time.Second},
		chain: new(store.Chain), era: 1, spaces: map[string]*Space{}, streams: map[uint64]*Stream{}, closing: make(chan struct{}),
	}
}

// Start lets records, producers and transactions expire.
func (l *Logs) Start() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.started = true; len(l.streams) > 0 {
		l.tend()
	}
}

// Close waits for housekeeping to stop. The store stays open.
func (l *Logs) Close() {
	l.mu.Lock()
	if l.started = false; !l.closed() {
		close(l.closing)
	}
	l.mu.Unlock()
	l.tenders.Wait()
}

func (l *Logs) closed() bool {
	select {
	case <-l.closing:
		return true
	default:
		return false
	}
}

func (l *Logs) allStreams() []*Stream {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Values(l.streams))
}

func (l *Logs) complain(what string, args ...any) {
	l.complaints.Do(func() { l.log.Error(what, args...) })
}

func now() int64 { return time.Now().UnixMilli() }
