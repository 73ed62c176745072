package message

import (
	"strconv"
	"testing"
)

func TestADeadLetterLoopEndsHoweverLongItIs(t *testing.T) {
	for _, queues := range []int{1, 2, MaxDeaths, MaxDeaths + 1, 3 * MaxDeaths} {
		m, hops := new(Message), 0
		for ; hops <= queues && !m.Circles(strconv.Itoa(hops%queues)); hops++ {
			m = m.DeadLetter(strconv.Itoa(hops%queues), Expired, "", nil, 0)
		}
		if want := min(queues, MaxDeaths); hops != want {
			t.Errorf("a loop of %d queues was followed for %d hops, want %d", queues, hops, want)
		}
	}
}
