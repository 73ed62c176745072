package few

import (
	"maps"
	"math/rand/v2"
	"testing"
)

func TestMapAgreesWithAGoMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var got Map[string, int]
	want := map[string]int{}
	for step := range 5000 {
		switch k := []string{"", "a", "b", "c"}[random.IntN(4)]; random.IntN(10) {
		case 0:
			for k := range got.Keys() {
				got.Delete(k)
			}
			clear(want)
		case 1, 2, 3, 4:
			got.Delete(k)
			delete(want, k)
		default:
			got.Put(k, step)
			want[k] = step
		}
		if got.Len() != len(want) || !maps.Equal(maps.Collect(got.All), want) || got.Get("a") != want["a"] || GetBytes(&got, nil) != want[""] {
			t.Fatalf("after step %d: %+v, want %v", step, got, want)
		}
	}
}
