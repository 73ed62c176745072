package broker

import (
	"cmp"

	"github.com/weftmq/weft/internal/broker/queue"
	"github.com/weftmq/weft/internal/selector"
)

// Browser reads a queue's ready messages without taking them: first this
// broker's part, and then those within reach, one after another. A message that
// moves between parts meanwhile may be seen twice or not at all.
type Browser struct {
	queue    *Queue
	selector *selector.Selector
	cursor   *queue.Cursor

	beyond func() []Delivery // Nil until the local part has been read.
	page   []Delivery
}

// Browse returns a browser at the head of a queue. sel may be nil.
func (c *Client) Browse(name string, sel *selector.Selector) (*Browser, error) {
	q, err := c.readableQueue(name, false)
	if err = cmp.Or(err, q.refuseIfStream("browsing; consume from its first offset")); err != nil {
		return nil, err
	}
	return &Browser{queue: q, selector: sel, cursor: q.NewCursor(sel)}, nil
}

// Next returns up to limit more messages, with no tags, and none at the end. It
// may wait for another broker.
func (b *Browser) Next(limit int) (found []Delivery) {
	q := b.queue
	if b.beyond == nil {
		if found = q.browsed(q.Browse(b.cursor, limit)); len(found) > 0 || limit <= 0 || !q.hasOtherParts() {
			return found
		}
		b.beyond = q.vhost.beyond().Browse(q.vhost.name, q.spec.Name, b.selector.String())
	}
	if len(b.page) == 0 {
		b.page = b.beyond()
	}
	n := min(max(limit, 0), len(b.page))
	found, b.page = b.page[:n:n], b.page[n:]
	return found
}

func (q *Queue) browsed(entries []queue.Entry) (found []Delivery) {
	for _, e := range entries {
		found = append(found, Delivery{Message: e.Message, Redelivered: e.Redelivered, Deliveries: e.Deliveries, Place: q.placeOf(&e)})
	}
	return found
}

// Page is one bounded step of another broker's browser. A bookmark is empty at
// the start and at the end, and there may be more even if a page is empty.
func (q *Queue) Page(sel *selector.Selector, bookmark []byte) (found []Delivery, next []byte) {
	const pageMessages = 256
	c := q.ResumeCursor(sel, bookmark)
	return q.browsed(q.BrowseStep(c, pageMessages)), c.Bookmark()
}

func (q *Queue) hasOtherParts() bool {
	v := q.vhost
	v.mu.RLock()
	defer v.mu.RUnlock()
	r := v.remoteQueues[q.spec.Name]
	return r != nil && !r.Spec.Exclusive && q.owner == nil && !q.private
}
