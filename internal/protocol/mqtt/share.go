package mqtt

import (
	"strings"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/mqtt/wire"
)

// A shared subscription is a durable queue with a part wherever it has consumers. Its
// members are bindings of their sessions' queues, which every broker sees and counts.
const (
	sharePrefix     = "mqtt-share://"
	membersExchange = "amq.direct"
)

func shareQueue(filter string) string { return sharePrefix + filter[len(wire.SharePrefix):] }

// join consumes from a share, of which the session is a member already.
func (c *conn) join(sub *subscription) error {
	spec := broker.QueueSpec{Name: shareQueue(sub.filter), Durable: true, Args: message.Table{broker.OneHomeArgument: true}}
	c.consuming.Cancel(spec.Name) // If it subscribes again.
	c.space.sharing.RLock()
	defer c.space.sharing.RUnlock()
	feed := broker.Binding{Source: message.TopicExchange, Key: c.server.paths.BindingKey(sub.topics())}
	if _, err := c.client.DeclareSubscription(spec, []broker.Binding{feed}); err != nil {
		return err
	}
	return c.flow.Attend(spec.Name, (*handler)(c), sub)
}

// countMember returns the share that a binding has left with no member, or "".
func (sp *space) countMember(b *broker.Binding, n int) (deserted string) {
	if b.Source != membersExchange || !strings.HasPrefix(b.Key, sharePrefix) {
		return ""
	}
	sp.mu.Lock()
	defer sp.mu.Unlock()
	if sp.members[b.Key] += n; sp.members[b.Key] > 0 {
		return ""
	}
	delete(sp.members, b.Key)
	return b.Key
}

// reviewShare deletes this broker's part of a share that has no member anywhere.
func (sp *space) reviewShare(queue string) {
	sp.sharing.Lock()
	defer sp.sharing.Unlock()
	v := sp.own.VHost()
	q, remote := v.Parts(queue) // It waits for a change that replaces a member's binding.
	sp.mu.Lock()
	members := sp.members[queue]
	sp.mu.Unlock()
	if q != nil && members == 0 && q.Counts().Consumers == 0 && (remote == nil || remote.Consumers.Count == 0) {
		v.RemoveQueue(q)
	}
}
