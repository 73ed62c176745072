package store

import (
	"runtime"
	"strings"
	"testing"
)

func TestABatchPastItsLimitIsRefusedWhole(t *testing.T) {
	r := newRig(t)
	t.Cleanup(runtime.GC)                  // Or the collector would let later tests grow to twice this.
	untouched := make([]byte, 1<<30+1<<10) // So it takes addresses, and no memory.
	for name, add := range map[string]func(*Batch){
		"by a body": func(b *Batch) { b.Body(nil, []byte("body"), 0) },
		"by a row":  func(b *Batch) { b.Put(1, []byte("key"), nil) },
	} {
		err := r.try(func(b *Batch) {
			b.CreateList(1)
			copy(untouched, b.data)
			b.data = untouched[:1<<30]
			if err := b.validate(); err != nil {
				t.Errorf("at the limit: %v", err)
			}
			add(b)
		})
		wantError(t, err, ErrInvalid)
		if _, exists := r.List(1); exists || !strings.Contains(err.Error(), "1073741824") {
			t.Errorf("%s: got %v, and a part of it took effect: %v", name, err, exists)
		}
	}
}
