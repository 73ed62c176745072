package broker

import (
	"github.com/weftmq/weft/internal/broker/queue"
	"github.com/weftmq/weft/internal/selector"
)

// Browser reads a queue's ready messages without taking them.
type Browser struct {
	queue  *Queue
	cursor *queue.Cursor
}

// Browse returns a browser at the head of a queue. sel may be nil.
func (c *Client) Browse(name string, sel *selector.Selector) (*Browser, error) {
	q, err := c.readableQueue(name, false)
	if err != nil {
		return nil, err
	}
	return &Browser{queue: q, cursor: q.NewCursor(sel)}, nil
}

// Next returns up to limit more messages, with no tags, and none at the end.
func (b *Browser) Next(limit int) (found []Delivery) {
	for _, e := range b.queue.Browse(b.cursor, limit) {
		found = append(found, Delivery{Message: e.Message, Redelivered: e.Redelivered, Deliveries: e.Deliveries})
	}
	return found
}
