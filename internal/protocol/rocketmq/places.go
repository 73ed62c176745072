package rocketmq

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/broker/stream"
	"github.com/weftmq/weft/internal/protocol/rocketmq/wire"
	"github.com/weftmq/weft/internal/store"
)

// Clients name a message by its physical offset, which in RocketMQ is its place in the one commit log. Here it is
//
//	0 0, a partition's number (22 bits), the low 40 bits of the offset    for a record
//	0 1, 62 random bits                                                   for a message that is delayed, or a half
const (
	offsetBits = 40
	offsetMask = 1<<offsetBits - 1
	maxNumber  = 1<<22 - 1
	heldBit    = 1 << 62
)

func physicalOffset(number uint32, offset int64) int64 {
	return int64(number)<<offsetBits | offset&offsetMask
}

func newHeldID() int64 { return heldBit | rand.Int64N(heldBit) }

// places numbers partitions, from 1. A number is stored before any client sees it.
type places struct {
	server *Server

	numbering sync.Mutex // Held across the commit of new numbers.
	last      uint32     // It is stored under the number 0.
	swept     int        // How many there were after the last look for those of deleted streams.

	mu      sync.RWMutex
	numbers map[place]uint32
	owners  map[uint32]place
}

type place struct {
	topic     string
	stream    uint64
	partition int32
}

func placeOf(p *stream.Partition) place { return place{p.Stream().Name(), p.Stream().ID(), p.Index()} }

func numberKey(number uint32) []byte { return binary.AppendUvarint(nil, uint64(number)) }

func (ps *places) load(s *Server) error {
	ps.server, ps.numbers, ps.owners = s, map[place]uint32{}, map[uint32]place{}
	return s.opts.Broker.Store().Scan(placesTable, nil, func(key, value []byte) error {
		number, _ := binary.Uvarint(key)
		r := binenc.NewReader(value)
		if number == 0 {
			ps.last = uint32(r.Uvarint())
		} else {
			at := place{r.Text(), r.Uvarint(), int32(r.Uvarint())}
			ps.numbers[at], ps.owners[uint32(number)] = uint32(number), at
		}
		if err := r.Err(); err != nil {
			return fmt.Errorf("row %x of table %d: %w", key, placesTable, err)
		}
		return nil
	})
}

func (ps *places) known(p *stream.Partition) uint32 {
	ps.mu.RLock()
	defer ps.mu.RUnlock()
	return ps.numbers[placeOf(p)]
}

// number returns a partition's. The first time for a stream, it waits for the store.
func (ps *places) number(p *stream.Partition) (uint32, error) {
	if number := ps.known(p); number != 0 {
		return number, nil
	}
	ps.numbering.Lock()
	defer ps.numbering.Unlock()
	if number := ps.known(p); number != 0 {
		return number, nil
	}
	var ops store.Batch
	ps.sweep(&ops)
	fresh := map[uint32]place{}
	for _, sibling := range p.Stream().Partitions() {
		if at := placeOf(sibling); ps.numbers[at] == 0 {
			for taken := true; taken; _, taken = ps.owners[ps.last] { // A broker has far fewer partitions than numbers.
				ps.last = ps.last%maxNumber + 1
			}
			fresh[ps.last] = at
			ops.Put(placesTable, numberKey(ps.last), binary.AppendUvarint(binary.AppendUvarint(binenc.AppendString(nil, at.topic), at.stream), uint64(at.partition)))
		}
	}
	ops.Put(placesTable, numberKey(0), numberKey(ps.last))
	if err := ps.server.opts.Broker.Store().CommitAndWait(&ops); err != nil {
		return 0, err
	}
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for number, at := range fresh {
		ps.numbers[at], ps.owners[number] = number, at
	}
	return ps.numbers[placeOf(p)], nil
}

// sweep forgets the numbers of deleted streams, each time that there are twice as many.
func (ps *places) sweep(ops *store.Batch) {
	if len(ps.owners) <= 2*ps.swept {
		return
	}
	gone := maps.Clone(ps.owners)
	maps.DeleteFunc(gone, func(_ uint32, at place) bool { return ps.partition(at) != nil })
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for number, at := range gone {
		delete(ps.numbers, at)
		delete(ps.owners, number)
		ops.Delete(placesTable, numberKey(number))
	}
	ps.swept = len(ps.owners)
}

func (ps *places) partition(at place) *stream.Partition {
	if s := ps.server.stream(at.topic); s != nil && s.ID() == at.stream {
		return s.Partition(at.partition)
	}
	return nil
}

// find returns the record at a physical offset, if allowed has nothing against its topic.
func (ps *places) find(physical int64, allowed func(topic string) error) (*stream.Partition, *stream.Entry, error) {
	ps.mu.RLock()
	at := ps.owners[uint32(physical>>offsetBits)]
	ps.mu.RUnlock()
	if p := ps.partition(at); p != nil {
		if err := allowed(at.topic); err != nil {
			return nil, nil, err
		}
		newest := p.Bounds().End - 1
		if e, err := entryAt(p, newest-(newest-physical)&offsetMask); e != nil || err != nil {
			return p, e, err
		}
	}
	return nil, nil, refuse(wire.Failed, "no message is kept at the physical offset %d", physical)
}

// entryAt returns a record, or nil if it is not kept.
func entryAt(p *stream.Partition, offset int64) (*stream.Entry, error) {
	if b := p.Bounds(); offset < b.Start || offset >= b.Stable {
		return nil, nil
	}
	entries, _, err := p.Entries(offset, 1)
	if len(entries) == 0 || entries[0].Offset != offset {
		return nil, err
	}
	return &entries[0], nil
}

// timeAt returns when a record was stored, or 0 if that is not known.
func timeAt(p *stream.Partition, offset int64) int64 {
	if e, _ := entryAt(p, offset); e != nil {
		return e.Timestamp
	}
	return 0
}
