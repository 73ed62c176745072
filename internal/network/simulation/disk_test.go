package simulation

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/weftmq/weft/internal/network/transfer"
)

// image is what a disk holds.
type image struct {
	queues     map[transfer.SourceID]storedQueue
	lanes      map[transfer.LaneID]transfer.Lane
	entries    map[uint64]storedEntry // By a serial number, which gives their order.
	numbers    map[transfer.Origin]uint64
	routing    map[string][]byte
	tombstones map[string]bool
}

type storedQueue struct {
	id            transfer.SourceID
	name          string
	outbox, bound bool
}

// storedEntry is in a queue, or else in a lane.
type storedEntry struct {
	message     *message
	roams       bool
	redelivered bool
	queue       transfer.SourceID
	lane        transfer.LaneID
	number      uint64
}

func newImage() *image {
	return &image{
		map[transfer.SourceID]storedQueue{}, map[transfer.LaneID]transfer.Lane{}, map[uint64]storedEntry{},
		map[transfer.Origin]uint64{}, map[string][]byte{}, map[string]bool{},
	}
}

func (d *image) clone() *image {
	return &image{
		maps.Clone(d.queues), maps.Clone(d.lanes), maps.Clone(d.entries),
		maps.Clone(d.numbers), maps.Clone(d.routing), maps.Clone(d.tombstones),
	}
}

func (d *image) remove(matches func(serial uint64, e storedEntry) bool) {
	maps.DeleteFunc(d.entries, matches)
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

var errDisk = errors.New("the disk failed")

// commit is a change that waits for a sync.
type commit struct {
	apply func(*image) // Nil if there is nothing to store.
	done  func(error)  // Nil if it is lazy, and so cannot fail.
	chain *chain
}

// chain makes a commit fail if one before it, still in flight, did.
type chain struct {
	broken   bool
	inFlight int
}

func (p *process) commit(c commit) {
	p.unsynced = append(p.unsynced, c)
	if c.chain != nil {
		c.chain.inFlight++
	}
	wait := 8 * time.Millisecond
	if c.done == nil {
		wait = 100 * time.Millisecond
	}
	p.later(p.world.upTo(wait), p.sync)
}

func (p *process) lazily(apply func(*image)) { p.commit(commit{apply: apply}) }

// sync finishes some of the waiting commits, in order.
func (p *process) sync() {
	w := p.world
	n := len(p.unsynced)
	if n > 1 && w.oneIn(2) {
		n = 1 + w.rng.IntN(n)
	}
	batch := p.unsynced[:n]
	p.unsynced = p.unsynced[n:]
	for _, c := range batch {
		var err error
		if c.apply != nil && c.done != nil && w.faulty && w.failedCommits && w.oneIn(25) || c.chain != nil && c.chain.broken {
			err = errDisk
			w.counts.failedCommits++
		}
		if c.chain != nil {
			c.chain.inFlight--
			c.chain.broken = err != nil && c.chain.inFlight > 0
		}
		if err == nil && c.apply != nil {
			c.apply(p.node.disk)
		}
		if c.done != nil {
			c.done(err)
		}
	}
}

// losePower keeps only the start of what was not synced.
func (p *process) losePower() {
	for _, c := range p.unsynced[:p.world.rng.IntN(len(p.unsynced)+1)] {
		if c.apply != nil && (c.chain == nil || !c.chain.broken) {
			c.apply(p.node.disk)
		}
	}
}
