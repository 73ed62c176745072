package network

import (
	"sync"

	"github.com/weftmq/weft/internal/broker"
)

// manySelectors is where publishing a part's selectors costs more than the rest of a subscription.
const manySelectors = 32

// crowds holds the changes of consumers with many selectors that wait for the loop.
// Each lists all the selectors, so when a crowd comes or goes only the last is worth the work.
type crowds struct {
	mu      sync.Mutex
	waiting map[*broker.Queue]*broker.Event
}

// merge returns the event to post for a change of consumers, or nil if one that waits now stands for it.
func (c *crowds) merge(e broker.Event) *broker.Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch earlier := c.waiting[e.Queue]; {
	case len(e.Consumers.Selectors) < manySelectors:
		delete(c.waiting, e.Queue)
	case earlier != nil:
		*earlier = e
		return nil
	case c.waiting == nil:
		c.waiting = map[*broker.Queue]*broker.Event{e.Queue: &e}
	default:
		c.waiting[e.Queue] = &e
	}
	return &e
}

// take ends the wait of what merge returned.
func (c *crowds) take(e *broker.Event) broker.Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting[e.Queue] == e {
		delete(c.waiting, e.Queue)
	}
	return *e
}
