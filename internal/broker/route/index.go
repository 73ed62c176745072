package route

import (
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/selector"
)

// The exchange types.
const (
	Direct  = "direct"
	Fanout  = "fanout"
	Topic   = "topic"
	Headers = "headers"
)

type matcher interface {
	match(m *message.Message, key string, r *Result)
}

// index is one exchange type's way to find the bindings that match.
type index interface {
	matcher
	add(*binding)
	remove(*binding)
}

// Known reports whether kind is an exchange type.
func Known(kind string) bool { return newIndex(kind) != nil }

func newIndex(kind string) index {
	switch kind {
	case Direct:
		return directIndex{}
	case Fanout:
		return new(bucket)
	case Topic:
		return new(node)
	case Headers:
		return &headersIndex{rules: map[*binding]*rule{}}
	case FederationUpstream:
		return new(upstreamIndex)
	}
	return nil
}

// byName is the default exchange.
type byName struct{}

func (byName) match(_ *message.Message, key string, r *Result) { r.add(Target{ToQueue, key}) }

// bucket is a set of bindings that match together. Alone, it is a fanout.
type bucket struct {
	first *binding // Most buckets have no other.
	rest  *crowd
}

type crowd struct {
	plain     []*binding
	selective selector.Index[*binding]
}

func (s *bucket) empty() bool { return *s == bucket{} }

func (s *bucket) add(b *binding) {
	if s.first == nil {
		s.first = b
		return
	} else if s.rest == nil {
		s.rest = new(crowd)
	}
	if c := s.rest; b.filter != nil {
		c.selective.Add(b, b.filter.Needs())
	} else {
		b.slot, c.plain = int32(len(c.plain)), append(c.plain, b)
	}
}

func (s *bucket) remove(b *binding) {
	c := s.rest
	switch {
	case s.first == b:
		s.first = nil
		return
	case b.filter != nil:
		c.selective.Remove(b)
	default:
		last := len(c.plain) - 1
		c.plain[last].slot = b.slot
		c.plain[b.slot], c.plain[last] = c.plain[last], nil
		c.plain = c.plain[:last]
	}
	if len(c.plain)+c.selective.Len() == 0 {
		s.rest = nil
	}
}

func (s *bucket) match(_ *message.Message, _ string, r *Result) { s.addTo(r) }

func (s *bucket) addTo(r *Result) {
	if s.first != nil {
		r.follow(s.first)
	}
	if s.rest == nil {
		return
	}
	for _, b := range s.rest.plain {
		r.add(b.target)
	}
	if s.rest.selective.Len() > 0 {
		r.ByKey = false
		s.rest.selective.Candidates(r.message, func(b *binding) bool {
			r.follow(b)
			return true
		})
	}
}

type directIndex map[string]*bucket

func (x directIndex) add(b *binding) {
	if x[b.key] == nil {
		x[b.key] = new(bucket)
	}
	x[b.key].add(b)
}

func (x directIndex) remove(b *binding) {
	if x[b.key].remove(b); x[b.key].empty() {
		delete(x, b.key)
	}
}

func (x directIndex) match(_ *message.Message, key string, r *Result) {
	if s := x[key]; s != nil {
		s.addTo(r)
	}
}
