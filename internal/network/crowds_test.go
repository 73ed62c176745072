package network

import (
	"slices"
	"testing"

	"github.com/weftmq/weft/internal/broker"
)

func TestChangesOfManySelectorsMergeAndKeepTheirOrder(t *testing.T) {
	var c crowds
	var posted []*broker.Event
	var got []int
	q := new(broker.Queue)
	for range 2 {
		for _, n := range []int{1, 2, 100, 101, 102, 0, 200, 201} {
			if e := c.merge(broker.Event{Queue: q, Consumers: broker.Consumers{Selectors: make([]string, n)}}); e != nil {
				posted = append(posted, e)
			}
		}
		for got = nil; len(posted) > 0; posted = posted[1:] {
			got = append(got, len(c.take(posted[0]).Consumers.Selectors))
		}
		if want := []int{1, 2, 102, 0, 201}; !slices.Equal(got, want) || len(c.waiting) > 0 {
			t.Errorf("the loop saw %v, want %v; %d still wait", got, want, len(c.waiting))
		}
	}
}
