package queue_test

import (
	"testing"

	"github.com/weftmq/weft/internal/broker/queue"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/store"
)

func screen(q *queue.Queue, key string) []queue.Staged {
	staged := []queue.Staged{{Arrival: queue.Arrival{Message: &message.Message{Extra: &message.Extra{DuplicateKey: key}}}}}
	q.Screen(new(store.Batch), &staged[0])
	return staged
}

func TestADuplicateOfALostMessageIsRefusedThoughItsKeyIsBack(t *testing.T) {
	q, _ := newQueue(t, func(*queue.Config) {})
	first, second := screen(q, "k"), screen(q, "k")
	q.Abandon(first)
	screen(q, "k") // Its commit may fail too.
	if q.Push(new(store.Batch), second); !second[0].Refused {
		t.Error("a duplicate was confirmed with no copy in the queue")
	}
}

func TestAPushedDuplicateStandsInForAFirstThatIsLost(t *testing.T) {
	for _, firstIsLost := range []bool{true, false} {
		q, _ := newQueue(t, func(*queue.Config) {})
		first := screen(q, "k")
		pushed := []queue.Staged{{Arrival: queue.Arrival{Message: first[0].Message, Way: queue.Pushed}}}
		q.Screen(new(store.Batch), &pushed[0])
		if firstIsLost {
			q.Abandon(first)
		} else {
			q.Push(new(store.Batch), first)
		}
		if q.Push(new(store.Batch), pushed); q.Counts().Ready != 1 {
			t.Errorf("first is lost: %v; the queue holds %d copies, want 1", firstIsLost, q.Counts().Ready)
		}
	}
}
