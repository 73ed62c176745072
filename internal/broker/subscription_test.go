package broker

import (
	"strconv"
	"strings"
	"testing"
)

func TestAQueueMadeOnFirstUseKeepsToTheLimit(t *testing.T) {
	v := &VHost{broker: new(Broker), queues: make(map[string]*Queue, MaxQueues)}
	v.SetLimits(Unlimited, Unlimited)
	for i := range MaxQueues {
		v.queues[strconv.Itoa(i)] = nil // Only their number matters.
	}
	if err := newClient(v, nil).EnsureQueue("one more"); err == nil || !strings.Contains(err.Error(), "queue limit") {
		t.Fatalf("got %v, want a refusal that names the limit", err)
	}
}
