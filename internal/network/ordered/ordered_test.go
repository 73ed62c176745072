package ordered

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestMapAgreesWithAGoMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var m Map[int, int]
		want := map[int]int{}
		for step, k := range rapid.SliceOf(rapid.IntRange(-20, 20)).Draw(t, "keys; negative deletes") {
			if k < 0 {
				m.Delete(-k)
				delete(want, -k)
			} else {
				m.Put(k, step)
				want[k] = step
			}
		}
		got := map[int]int{}
		for i, k := range m.Keys() {
			if got[k] = m.Values()[i]; got[k] != m.Get(k) {
				t.Fatalf("Values has %d for %d, and Get %d", got[k], k, m.Get(k))
			}
		}
		if m.Len() != len(want) || !maps.Equal(got, want) {
			t.Fatalf("%d keys: %v, want %v", m.Len(), got, want)
		}
	})
}

func TestASetMayBeRefilledWhileItsDrainIsRead(t *testing.T) {
	var s Set[int]
	for _, k := range []int{3, 1, 3, 2} {
		s.Add(k)
	}
	drained := s.Drain()
	s.Add(1)
	if !slices.Equal(drained, []int{3, 1, 2}) || s.Len() != 1 || !s.Has(1) || s.Has(3) {
		t.Errorf("drained %v, leaving %v", drained, s.Keys())
	}
}
