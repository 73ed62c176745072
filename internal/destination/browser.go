package destination

import (
	"fmt"
	"slices"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/selector"
)

// Browser reads the messages of one or more queues without taking them.
type Browser struct{ queues []*broker.Browser }

// Browse opens a browser on a, which may be a list and have wildcards. sel may be nil.
func (c *Conn) Browse(a message.Address, sel *selector.Selector) (*Browser, error) {
	list, err := c.readable(auth.Browse, a)
	if err != nil {
		return nil, err
	}
	var named, matched []string
	for _, one := range list {
		switch {
		case isTopic(one):
			return nil, fmt.Errorf("%w: the topic %q cannot be browsed", ErrInvalid, one.Name)
		case !c.space.holdsMessages(one):
			matched = append(matched, c.space.catalog.queuesMatching(one)...)
			continue
		case one.Kind == message.Queue:
			if err := c.ensureQueue(c.client, one.Name); err != nil {
				return nil, err
			}
		}
		named = append(named, one.String())
	}
	all := slices.Concat(named, matched)
	slices.Sort(all)
	b := new(Browser)
	for _, name := range slices.Compact(all) {
		if queue, err := c.browseQueue(name, sel); err == nil {
			b.queues = append(b.queues, queue)
		} else if slices.Contains(named, name) { // A wildcard passes over what it may not read.
			return nil, err
		}
	}
	return b, nil
}

// Next returns up to limit more messages, and none at the end. It may block for a moment.
func (b *Browser) Next(limit int) []broker.Delivery {
	for ; len(b.queues) > 0; b.queues = b.queues[1:] {
		if found := b.queues[0].Next(limit); len(found) > 0 {
			return found
		}
	}
	return nil
}

func (c *Conn) browseQueue(name string, sel *selector.Selector) (*broker.Browser, error) {
	if c.space.host.model == nil || isTemporary(message.ParseAddress(name)) {
		return c.client.Browse(name, sel)
	}
	if err := c.client.May(auth.Browse, message.Address{Name: name}); err != nil { // It does not take the right to consume.
		return nil, err
	}
	return c.space.own.Browse(name, sel)
}
