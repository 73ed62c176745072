package broker

import (
	"sync"

	"golang.org/x/time/rate"
)

const (
	// rememberedDeletions bounds the names by which a queue that comes back is recognised.
	rememberedDeletions = 1024
	linesPerSecond      = 10
	linesAtOnce         = 100
)

// declarations logs who made each lasting queue, for the operator who deletes one
// and sees it come back. Those have a rate of their own, so no flood hides them.
type declarations struct {
	first, again *rate.Limiter

	mu      sync.Mutex
	deleted map[resource]struct{}
	order   []resource // A ring of the keys of deleted.
	next    int
}

func newDeclarations() *declarations {
	return &declarations{
		first: rate.NewLimiter(linesPerSecond, linesAtOnce), again: rate.NewLimiter(linesPerSecond, linesAtOnce),
		deleted: map[resource]struct{}{},
	}
}

func (d *declarations) noteDeletion(named resource) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, known := d.deleted[named]; known {
		return
	}
	if len(d.order) < rememberedDeletions {
		d.order = append(d.order, named)
	} else {
		delete(d.deleted, d.order[d.next])
		d.order[d.next], d.next = named, (d.next+1)%rememberedDeletions
	}
	d.deleted[named] = struct{}{}
}

func (c *Client) logDeclaration(name string) {
	b, d := c.vhost.broker, c.vhost.broker.declarations
	d.mu.Lock()
	_, back := d.deleted[c.vhost.queueNamed(name)]
	d.mu.Unlock()
	what, limiter := "queue declared", d.first
	if back {
		what, limiter = "deleted queue declared again", d.again
	}
	if !limiter.Allow() {
		return
	}
	attrs := []any{"vhost", c.vhost.name, "queue", name, "user", c.userName()}
	if connection := c.connection.Load(); connection != nil {
		attrs = append(attrs, "connection", connection.Name)
		if label, given := connection.Properties["connection_name"].(string); given {
			const maxLabelBytes = 255
			attrs = append(attrs, "connection_name", label[:min(len(label), maxLabelBytes)])
		}
	}
	b.log.Info(what, attrs...)
}
