package cell

import (
	"fmt"
	"testing"

	"github.com/weftmq/weft/internal/store"
)

func TestADeposedLeaderCanAlwaysSayWhy(t *testing.T) {
	b := newBoard("a", report{Holds: store.HoldsReplica, Term: 2})
	before := b.route().whyNotLocal()
	b.hear("b", report{Term: 2, Reign: 1, Seats: []seat{{Name: "a"}, {Name: "b"}}})
	if got := fmt.Sprint(before, "; ", b.route().whyNotLocal()); got != "the cell is electing a leader; node b has taken over" {
		t.Errorf("before and after it hears of its successor: %s", got)
	}
}
