package stomp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/protocol/stomp/wire"
)

func (c *conn) unsubscribe(f *wire.Frame) error {
	id, hasID := f.Lookup(idHeader)
	text := strings.TrimSpace(f.Text(destinationHeader))
	if !hasID && (c.version > wire.V10 || text == "") {
		return missing(f, idHeader)
	}
	sub := c.subscriptions[subscriptionKey(string(id), hasID, text)]
	if sub == nil && !hasID {
		sub = c.oldest(func(s *subscription) bool { return !s.ended && s.destination == text })
	}
	if sub != nil {
		c.stop(sub)
	}
	switch name := durableName(f); {
	case name != "":
		return c.destinations.Unsubscribe(name)
	case isDurable(f):
		return c.deleteDurable(f, sub, text)
	case sub == nil:
		return fmt.Errorf("no subscription %.80q", cmp.Or(string(id), text))
	}
	return nil
}

// deleteDurable deletes the queue of a durable subscription in RabbitMQ's manner.
func (c *conn) deleteDurable(f *wire.Frame, sub *subscription, text string) error {
	if sub != nil {
		text = sub.destination
	}
	topic, isTopic := strings.CutPrefix(text, topicPrefix)
	if sub != nil && (!isTopic || sub.queue == "") {
		return nil
	} else if !isTopic {
		return fmt.Errorf("no subscription %.80q, and no /topic/ to find a durable one by", f.Text(idHeader))
	}
	name, err := boundQueueName(f, unescape(topic))
	if sub != nil {
		name = sub.queue
	}
	if err == nil {
		_, err = c.client.DeleteQueue(name, false, false)
	}
	return err
}

// oldest returns the first subscription that fits, or nil.
func (c *conn) oldest(fits func(*subscription) bool) (found *subscription) {
	for _, sub := range c.bySerial {
		if (found == nil || sub.serial < found.serial) && fits(sub) {
			found = sub
		}
	}
	return found
}

func (c *conn) stop(sub *subscription) {
	c.client.Flush()
	var seen func(uint64) bool
	if !sub.lingers {
		seen = func(uint64) bool { return true }
	}
	switch {
	case sub.jms != nil:
		sub.jms.Stop(seen)
	case sub.browser != nil:
		sub.browser.stop()
	default:
		c.session.Stop(sub.tag(), seen)
	}
	delete(c.subscriptions, sub.key())
	c.mu.Lock()
	defer c.mu.Unlock()
	if sub.ended = true; !sub.lingers {
		sub.unsettled = slices.Clip(sub.unsettled[:0])
	}
	c.forgetIfSpent(sub)
}

// forgetIfSpent runs under the connection's lock.
func (c *conn) forgetIfSpent(sub *subscription) {
	if sub.ended && len(sub.unsettled) == 0 {
		delete(c.bySerial, sub.serial)
	}
}
