package broker

import "slices"

// Gathered returns how many copies of messages the next Flush puts in queues.
func (c *Client) Gathered() int {
	if c.batch == nil {
		return 0
	}
	return len(c.batch.arrivals)
}

// GatheredMayBeRefused reports whether a queue could refuse one of those copies
// after the commit has succeeded.
func (c *Client) GatheredMayBeRefused() bool {
	return c.batch != nil && slices.ContainsFunc(c.batch.groups, func(g group) bool { return g.queue.MayRefuse() })
}

// Alarm returns why every publisher must wait, or nil.
func (b *Broker) Alarm() *Block { return b.alarms.block.Load() }

// Distinct returns a delivery's Place in a form that no other message has, even
// in a copy of this broker's store. It may change until the first delivery.
func (c *Consumer) Distinct(p Place) Place {
	return Place{p.Series ^ c.queue.Epoch(p.Series-c.queue.born, p.Seq), p.Seq}
}
