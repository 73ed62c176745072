package destination

import (
	"fmt"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/selector"
)

// This file serves subscriptions that have a name, for a protocol in which each
// consumer says whose that name is. A shared one is a queue with a part on every
// broker where it has a consumer, so the network gives each message to one of them.

const (
	sharedPrefix = "shared" + scheme
	sharedMark   = "shared|" // Before the name of one that is durable too.
)

// SubscriptionName identifies a subscription that is durable, shared, or both.
type SubscriptionName struct {
	ClientID, Name  string // A shared one needs no client id.
	Durable, Shared bool
}

func (n SubscriptionName) queue() (string, error) {
	switch owner := slashEscaper.Replace(n.ClientID) + "/"; {
	case len(n.ClientID) > MaxNameBytes || n.ClientID == "" && !n.Shared:
		return "", fmt.Errorf("%w: a durable subscription needs one of 1 to %d bytes", ErrClientID, MaxNameBytes)
	case n.Name == "" || len(n.Name) > MaxNameBytes:
		return "", fmt.Errorf("%w: a subscription's name must have from 1 to %d bytes", ErrInvalid, MaxNameBytes)
	case !n.Shared:
		return durablePrefix + owner + n.Name, nil
	case n.Durable:
		return durablePrefix + owner + sharedMark + n.Name, nil
	default:
		return sharedPrefix + owner + n.Name, nil
	}
}

// Kept is one consumer's hold on a named subscription. The caller consumes from
// Queue as a trusted consumer, and calls Release when it has stopped.
type Kept struct {
	SubscriptionName
	Queue    string
	Topics   string // A list of addresses.
	Selector string

	conn    *Conn
	claimed bool
}

func (c *Conn) hold(n SubscriptionName) (k *Kept, err error) {
	k = &Kept{SubscriptionName: n, conn: c}
	if k.Queue, err = n.queue(); err == nil && !n.Shared {
		err = c.space.claimDurable(k.Queue, n.Name)
		k.claimed = err == nil
	}
	return k, err
}

// Keep makes a named subscription to topics, or joins it. One that has other topics
// or another selector is emptied, unless it has a consumer.
func (c *Conn) Keep(n SubscriptionName, topics message.Address, sel *selector.Selector) (*Kept, error) {
	list, err := c.readable(auth.Read, topics)
	if err != nil {
		return nil, err
	}
	spec, bindings, err := c.topicQueue(&Request{Selector: sel, Durable: n.Name}, list)
	if err != nil {
		return nil, err
	}
	k, err := c.hold(n)
	if err != nil {
		return nil, err
	}
	spec.Name, spec.Durable, spec.AutoDelete = k.Queue, n.Durable, !n.Durable
	spec.Args[broker.OneHomeArgument], spec.Args[noLocalArgument], spec.Args[selectorArgument] = !n.Shared, false, sel.String()
	before, exists := c.client.Lookup(k.Queue)
	if exists && message.Equal(before.Spec.Args, spec.Args) {
		return k.declare(spec, bindings, nil)
	}
	right := auth.CreateNonDurableQueue
	if n.Durable {
		right = auth.CreateDurableQueue
	}
	if err = c.mayCollect(right, list...); err == nil && exists {
		err = k.remove(before)
	}
	return k.declare(spec, bindings, err)
}

// Resume joins a durable subscription as it is, whether shared or not.
func (c *Conn) Resume(clientID, name string) (*Kept, error) {
	for _, shared := range [...]bool{false, true} {
		n := SubscriptionName{ClientID: clientID, Name: name, Durable: true, Shared: shared}
		queue, err := n.queue()
		state, exists := c.client.Lookup(queue)
		if err != nil || !exists {
			continue
		}
		k, err := c.hold(n)
		for _, topic := range subscribedTopics(state.Spec) {
			if err == nil {
				err = c.client.May(auth.Read, topic)
			}
		}
		return k.declare(state.Spec, state.Bindings, err)
	}
	return nil, fmt.Errorf("%w: %.255q of client %.255q", ErrNoSubscription, name, clientID)
}

// declare gives the subscription a part here, unless err is set already.
func (k *Kept) declare(spec broker.QueueSpec, bindings []broker.Binding, err error) (*Kept, error) {
	if err == nil {
		_, err = k.conn.client.DeclareSubscription(spec, bindings)
	}
	if err != nil {
		k.Release()
		return nil, err
	}
	k.Topics, _ = spec.Args[topicsArgument].(string)
	k.Selector, _ = spec.Args[selectorArgument].(string)
	return k, nil
}

func (k *Kept) remove(state broker.QueueState) error {
	if k.Shared && state.Consumers > 0 {
		return fmt.Errorf("shared subscription %q is %w, so it cannot be changed or deleted", k.Name, ErrInUse)
	}
	return k.conn.removeDurable(state.Spec)
}

// Delete unsubscribes, on every broker. It fails if another consumer shares the subscription.
func (k *Kept) Delete() error {
	if state, exists := k.conn.client.Lookup(k.Queue); exists {
		return k.remove(state)
	}
	return nil
}

// Release lets another consumer have a subscription that is not shared. It may be called again.
func (k *Kept) Release() {
	if k.claimed {
		k.claimed = false
		k.conn.space.releaseDurable(k.Queue)
	}
}

// Discard deletes one of this connection's temporary destinations, even if it has consumers.
func (c *Conn) Discard(a message.Address) {
	if _, owned := c.temporaries[a]; owned {
		delete(c.temporaries, a)
		_ = c.client.DeleteSubscription(a.String(), false) // Nothing of it is stored, so this cannot fail.
	}
}
