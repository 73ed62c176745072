package bench

import (
	"encoding/binary"
	"errors"
	"time"
)

// A body begins: magic (4 bytes), run (4), producer (2), number (6), sent (8).
const (
	stampBytes = 24
	stampMagic = "WFTB"
	numberBits = 48
	// probeProducer marks a message that only tests the route, and is not counted.
	probeProducer = 0xFFFF
)

var errForeign = errors.New("the queue holds a message that this benchmark did not send; use a queue of its own")

// stamp identifies a message, and says when it left.
type stamp struct {
	run      uint32
	producer uint16
	number   uint64
	sent     time.Duration // Since its run began.
}

func (s stamp) put(body []byte) {
	copy(body, stampMagic)
	binary.BigEndian.PutUint32(body[4:], s.run)
	binary.BigEndian.PutUint64(body[8:], uint64(s.producer)<<numberBits|s.number)
	binary.BigEndian.PutUint64(body[16:], uint64(s.sent))
}

func readStamp(body []byte) (stamp, error) {
	if len(body) < stampBytes || string(body[:4]) != stampMagic {
		return stamp{}, errForeign
	}
	id := binary.BigEndian.Uint64(body[8:])
	return stamp{
		run:      binary.BigEndian.Uint32(body[4:]),
		producer: uint16(id >> numberBits),
		number:   id & (1<<numberBits - 1),
		sent:     time.Duration(binary.BigEndian.Uint64(body[16:])),
	}, nil
}

const pageMessages = 1 << 15

// seen is the set of messages that have arrived. It is kept as pages of bits,
// and a full page gives its bits up, so a long run stays small.
type seen struct {
	pages   map[pageKey]*page
	lastKey pageKey
	last    *page
}

type pageKey struct {
	run      uint32
	producer uint16
	index    uint64
}

type page struct {
	bits  []uint64 // Nil once all are set.
	count int
}

// add reports whether the message is new.
func (s *seen) add(m stamp) bool {
	if key := (pageKey{m.run, m.producer, m.number / pageMessages}); s.last == nil || key != s.lastKey {
		s.lastKey, s.last = key, s.page(key)
	}
	p, word, bit := s.last, m.number%pageMessages/64, uint64(1)<<(m.number%64)
	if p.bits == nil || p.bits[word]&bit != 0 {
		return false
	}
	p.bits[word] |= bit
	if p.count++; p.count == pageMessages {
		p.bits = nil
	}
	return true
}

func (s *seen) page(key pageKey) *page {
	if s.pages == nil {
		s.pages = map[pageKey]*page{}
	}
	if s.pages[key] == nil {
		s.pages[key] = &page{bits: make([]uint64, pageMessages/64)}
	}
	return s.pages[key]
}
