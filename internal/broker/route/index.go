package route

import "github.com/weftmq/weft/internal/message"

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
		return new(headersIndex)
	case FederationUpstream:
		return new(upstreamIndex)
	}
	return nil
}

// byName is the default exchange.
type byName struct{}

func (byName) match(_ *message.Message, key string, r *Result) { r.add(Target{ToQueue, key}) }

// bucket is a set of bindings that match together. Alone, it is a fanout.
type bucket []*binding

func (s *bucket) add(b *binding) {
	b.slot = len(*s)
	*s = append(*s, b)
}

func (s *bucket) remove(b *binding) {
	last := len(*s) - 1
	moved := (*s)[last]
	(*s)[b.slot], moved.slot = moved, b.slot
	(*s)[last] = nil
	*s = (*s)[:last]
}

func (s *bucket) match(_ *message.Message, _ string, r *Result) { s.addTo(r) }

func (s *bucket) addTo(r *Result) {
	for _, b := range *s {
		r.follow(b)
	}
}

type directIndex map[string]*bucket

func (x directIndex) add(b *binding) {
	if x[b.Key] == nil {
		x[b.Key] = new(bucket)
	}
	x[b.Key].add(b)
}

func (x directIndex) remove(b *binding) {
	if x[b.Key].remove(b); len(*x[b.Key]) == 0 {
		delete(x, b.Key)
	}
}

func (x directIndex) match(_ *message.Message, key string, r *Result) {
	if s := x[key]; s != nil {
		s.addTo(r)
	}
}
