// Package ordered provides collections whose iteration order depends only on
// the operations applied to them.
//
// The network's state machines use them in place of ranging over Go maps, so
// that a simulation replays exactly from its seed. The zero values are empty
// and ready, and a large collection gives its memory back when it empties.
package ordered

import "slices"

// keepCapacity is the size up to which an emptied collection keeps its memory.
const keepCapacity = 64

// Map is a map with constant-time updates and a reproducible order.
type Map[K comparable, V any] struct {
	index  map[K]int
	keys   []K
	values []V
}

// Len returns the number of keys.
func (m *Map[K, V]) Len() int { return len(m.keys) }

// Lookup returns the value of k, and whether there is one.
func (m *Map[K, V]) Lookup(k K) (v V, ok bool) {
	i, ok := m.index[k]
	if ok {
		v = m.values[i]
	}
	return v, ok
}

// Get returns the value of k, or the zero value.
func (m *Map[K, V]) Get(k K) V {
	v, _ := m.Lookup(k)
	return v
}

// Put sets the value of k.
func (m *Map[K, V]) Put(k K, v V) {
	if i, ok := m.index[k]; ok {
		m.values[i] = v
		return
	}
	if m.index == nil {
		m.index = map[K]int{}
	}
	m.index[k] = len(m.keys)
	m.keys, m.values = append(m.keys, k), append(m.values, v)
}

// Delete removes k. The last key takes its place.
func (m *Map[K, V]) Delete(k K) {
	i, ok := m.index[k]
	if !ok {
		return
	}
	last := len(m.keys) - 1
	m.keys[i], m.values[i] = m.keys[last], m.values[last]
	m.index[m.keys[i]] = i
	delete(m.index, k)
	m.keys, m.values = slices.Delete(m.keys, last, last+1), slices.Delete(m.values, last, last+1)
	if last == 0 && cap(m.keys) > keepCapacity {
		*m = Map[K, V]{}
	}
}

// Keys returns a copy of the keys, so the map may change during a loop over it.
func (m *Map[K, V]) Keys() []K { return slices.Clone(m.keys) }

// Values returns a copy of the values, in the order of Keys.
func (m *Map[K, V]) Values() []V { return slices.Clone(m.values) }

// Set is a set with constant-time updates and a reproducible order.
type Set[K comparable] struct{ Map[K, struct{}] }

// Add puts k in the set.
func (s *Set[K]) Add(k K) { s.Put(k, struct{}{}) }

// Has reports whether k is in the set.
func (s *Set[K]) Has(k K) bool {
	_, ok := s.index[k]
	return ok
}

// Drain empties the set and returns what it held.
func (s *Set[K]) Drain() []K {
	keys := s.keys
	if len(keys) > keepCapacity {
		s.index = nil
	}
	clear(s.index)
	s.keys, s.values = nil, nil
	return keys
}
