package broker

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker/queue"
)

// maxUnsavedBytes bounds what one client has handed to the store and not had back.
const maxUnsavedBytes = 8 << 20

// Client is one connection's standing in a virtual host.
//
// Publishes and acknowledgements gather until Flush, so that all that one read
// brought costs one lock for each queue, one commit and one wake-up. Only Wake
// may be called from another goroutine than the connection's own.
type Client struct {
	vhost  *VHost
	user   *auth.User
	access *auth.Access

	router  router
	wrote   bool
	wroteTo string // The last exchange that the user was allowed to publish to.
	batch   *Batch
	order   Order
	crowded *Block

	acknowledged          []held
	settling              []queue.Entry
	published, unroutable uint64
	unsynced              bool // Acknowledgements may not be on disk yet.
	stopping              bool

	exclusive map[*Queue]struct{} // Under the virtual host's lock.

	mu           sync.Mutex
	saved        sync.Cond
	unsaved      int
	unsavedBytes int64
	sessions     map[*Session]struct{}
}

// Connect admits a user to a virtual host.
func (b *Broker) Connect(vhost string, user *auth.User) (*Client, error) {
	v := b.VHost(vhost)
	if v == nil {
		return nil, refuse(NotAllowed, "vhost %s not found", vhost)
	}
	access, allowed := user.Access(vhost)
	if !allowed {
		return nil, refuse(NotAllowed, "access to vhost '%s' refused for user '%s'", vhost, user.Name())
	}
	c := &Client{vhost: v, user: user, access: access, exclusive: map[*Queue]struct{}{}, sessions: map[*Session]struct{}{}}
	c.saved.L = &c.mu
	return c, nil
}

func (c *Client) may(op auth.Op, what resource) error {
	if what.name == "" && what.kind == "exchange" {
		what.name = "amq.default"
	}
	if !c.access.Allows(op, what.name) {
		return refuse(AccessRefused, "%s access to %s refused for user '%s'", op, what, c.user.Name())
	}
	return nil
}

// mayForward checks the right to have messages pass from a queue or exchange to an exchange.
func (c *Client) mayForward(from resource, exchange string) error {
	if err := c.may(auth.Read, from); err != nil {
		return err
	}
	return c.may(auth.Write, c.vhost.exchangeNamed(exchange))
}

// Blocked returns nil if the client may publish, and otherwise why it must wait.
func (c *Client) Blocked() *Block {
	if c.crowded != nil {
		select {
		case <-c.crowded.Lifted:
			c.crowded = nil
		default:
			return c.crowded
		}
	}
	return c.vhost.broker.alarms.block.Load()
}

// Flush commits what has gathered. It waits only if the client is too far ahead of the disk.
func (c *Client) Flush() {
	b := c.vhost.broker
	if c.published > 0 {
		b.published.Add(c.published)
		b.unroutable.Add(c.unroutable)
		c.published, c.unroutable = 0, 0
	}
	// Publishes first: an acknowledgement must not outlive a reply that came before it.
	if t := c.batch; t != nil {
		c.batch = nil
		c.commit(t, t.sendConfirms)
	}
	if len(c.acknowledged) > 0 {
		b.acknowledged.Add(uint64(len(c.acknowledged)))
		c.settle(c.acknowledged, queue.Acknowledged)
		c.acknowledged = reuse(c.acknowledged)
	}
}

func (c *Client) commit(t *Batch, done func(error)) {
	for _, g := range t.groups {
		if lifted := g.queue.Crowded(); lifted != nil {
			c.crowded = &Block{fmt.Sprintf("the %s is full", g.queue.settings.Name), lifted}
		}
	}
	bytes := t.bytes
	c.mu.Lock()
	for c.unsavedBytes > maxUnsavedBytes {
		c.saved.Wait()
	}
	c.unsaved++
	c.unsavedBytes += bytes
	c.mu.Unlock()
	t.Commit(&c.order, func(err error) {
		done(err)
		c.mu.Lock()
		c.unsaved--
		c.unsavedBytes -= bytes
		c.mu.Unlock()
		c.saved.Signal()
	})
}

// Drain flushes, and waits until all that the client has published is in its
// queues and answered. Call it before any request that could observe those messages.
func (c *Client) Drain() {
	c.Flush()
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.unsaved > 0 {
		c.saved.Wait()
	}
}

// Wake tells the client's consumers that its connection has room again.
func (c *Client) Wake() {
	for _, s := range c.openSessions() {
		s.wake()
	}
}

func (c *Client) openSessions() []*Session {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.sessions))
}

// Close ends every session and deletes the client's exclusive queues. It may be called again.
func (c *Client) Close() {
	c.closeSessions(c.openSessions())
	v := c.vhost
	v.apply(func(ch *change) {
		for q := range c.exclusive {
			v.removeQueue(ch, q)
		}
	})
}

// Suspend is Close for when the broker is the one leaving: auto-delete queues
// stay, and unacknowledged messages do not count as failed deliveries.
func (c *Client) Suspend() {
	c.stopping = true
	c.Close()
}

// reuse empties a scratch slice, and lets a large one go.
func reuse[T any](s []T) []T {
	const keepItems = 1024
	if cap(s) > keepItems {
		return nil
	}
	clear(s)
	return s[:0]
}
