package destination

import (
	"fmt"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
)

// Create makes a destination, unless it exists. A temporary one belongs to this
// connection, and goes with it. A topic needs no making.
func (c *Conn) Create(a message.Address) error {
	if err := checkTarget(a); err != nil {
		return err
	}
	if m := c.space.host.model; m != nil && a.Kind == message.Queue {
		located, multicast, err := m.locate(a)
		if err != nil || len(c.space.anycastQueues(located.Name)) > 0 {
			return err
		}
		return c.ensureAddressed(c.client, namedQueue{located.Name, multicast})
	}
	switch a.Kind {
	case message.Topic:
		return nil
	case message.Queue:
		return c.ensureQueue(c.client, a.Name)
	}
	if err := c.client.May(auth.Configure, a); err != nil {
		return err
	}
	if _, err := c.client.DeclareSubscription(broker.QueueSpec{Name: a.String(), Exclusive: true}, nil); err != nil {
		return err
	}
	if c.temporaries == nil {
		c.temporaries = map[message.Address]struct{}{}
	}
	c.temporaries[a] = struct{}{}
	return nil
}

// Delete removes a queue or one of this connection's temporary destinations,
// unless it has consumers. A missing one is no error.
func (c *Conn) Delete(a message.Address) error {
	if err := checkTarget(a); err != nil {
		return err
	}
	if m := c.space.host.model; m != nil {
		var err error
		if a, _, err = m.locate(a); err != nil {
			return err
		}
	}
	state, exists := c.client.Lookup(a.String())
	if !exists || a.Kind == message.Topic {
		return nil
	}
	if isTemporary(a) {
		if err := c.checkOwner(a); err != nil {
			return err
		}
	} else if err := c.client.May(c.space.host.fine(auth.DeleteDurableQueue, auth.Configure), a); err != nil {
		return err
	}
	if state.Consumers > 0 || a.Kind == message.TempTopic && c.subscribesTo(a) {
		return fmt.Errorf("%q is %w by a consumer", a, ErrInUse)
	}
	err := c.client.DeleteSubscription(a.String(), true)
	if err == nil {
		delete(c.temporaries, a)
	}
	return err
}

// Exists reports whether any broker has the destination at this moment, which
// the feed may not have said yet. Every topic exists.
func (c *Conn) Exists(a message.Address) bool {
	return a.Kind == message.Topic || c.client.QueueExists(a.String())
}

func (c *Conn) checkExists(a message.Address) error {
	if !c.Exists(a) {
		return fmt.Errorf("%w: %s", ErrGone, a)
	}
	return nil
}

func (c *Conn) checkOwner(a message.Address) error {
	if _, owned := c.temporaries[a]; owned {
		return nil
	}
	if err := c.checkExists(a); err != nil {
		return err
	}
	return fmt.Errorf("%w: %s", ErrNotOwner, a)
}

// ensureQueue makes a queue with the rights of by, and feeds it from its virtual topic.
func (c *Conn) ensureQueue(by *broker.Client, name string) error {
	if c.space.host.model != nil {
		return c.ensureAddressed(by, namedQueue{queue: name})
	}
	if err := by.EnsureQueue(name); err != nil {
		return err
	}
	var bindings []broker.Binding
	for _, f := range c.space.host.feedsOf(name) {
		if !f.rule.SelectorAware && c.mayFeed(f) == nil {
			bindings = append(bindings, f.binding(""))
		}
	}
	return c.space.bind(name, bindings)
}
