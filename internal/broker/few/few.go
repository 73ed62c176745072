// Package few has a map for what most often has one entry, such as the consumers of a
// queue. A Go map takes some 200 bytes for its first, and a connection has many of those.
package few

import "iter"

// Map keeps one entry in place, and others in a Go map. The zero value is ready.
type Map[K comparable, V any] struct {
	value  V
	key    K
	others map[K]V
	filled bool
}

// Len returns the number of keys.
func (m *Map[K, V]) Len() int {
	if m.filled {
		return 1 + len(m.others)
	}
	return len(m.others)
}

// Get returns the value of k, or the zero value.
func (m *Map[K, V]) Get(k K) V {
	if m.filled && m.key == k {
		return m.value
	}
	return m.others[k]
}

// Put sets the value of k.
func (m *Map[K, V]) Put(k K, v V) {
	if _, elsewhere := m.others[k]; !elsewhere && (!m.filled || m.key == k) {
		m.key, m.value, m.filled = k, v, true
		return
	}
	if m.others == nil {
		m.others = map[K]V{}
	}
	m.others[k] = v
}

// Delete removes k.
func (m *Map[K, V]) Delete(k K) {
	if m.filled && m.key == k {
		*m = Map[K, V]{others: m.others}
	} else {
		delete(m.others, k)
	}
}

// All yields the entries in no order. As with a Go map, they may be deleted meanwhile.
func (m *Map[K, V]) All(yield func(K, V) bool) {
	if m.filled && !yield(m.key, m.value) {
		return
	}
	for k, v := range m.others {
		if !yield(k, v) {
			return
		}
	}
}

// Keys is All for the keys alone.
func (m *Map[K, V]) Keys() iter.Seq[K] {
	return func(yield func(K) bool) { m.All(func(k K, _ V) bool { return yield(k) }) }
}

// Values is All for the values alone.
func (m *Map[K, V]) Values() iter.Seq[V] {
	return func(yield func(V) bool) { m.All(func(_ K, v V) bool { return yield(v) }) }
}

// GetBytes is Get for a key in bytes, which it does not copy.
func GetBytes[V any](m *Map[string, V], k []byte) V {
	if m.filled && m.key == string(k) {
		return m.value
	}
	return m.others[string(k)]
}

// Set is a Map with no values.
type Set[K comparable] struct{ Map[K, struct{}] }

// Add puts k in the set.
func (s *Set[K]) Add(k K) { s.Put(k, struct{}{}) }

// Count adds n to the count of k, and removes k when that comes to zero.
func Count[K comparable](m *Map[K, int], k K, n int) {
	if n += m.Get(k); n == 0 {
		m.Delete(k)
	} else {
		m.Put(k, n)
	}
}
