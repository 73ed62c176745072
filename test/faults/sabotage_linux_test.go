//go:build interop

package faults

import (
	"context"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"
)

// proveChecks does to a sound network at rest what a faulty one would, and requires the checks to notice.
func (n *network) proveChecks(atRest usage) {
	n.proveLeaksAreSeen(atRest)
	n.loseMessages()
	n.repeatMessages()
	type finding struct {
		flow int
		kind Kind
	}
	found := map[finding]bool{}
	for _, v := range Check(n.history()) {
		found[finding{v.ID.Publisher, v.Kind}] = true
	}
	for i, f := range n.flows {
		if !found[finding{i, Lost}] {
			n.t.Errorf("the check missed what was taken from %s", f.name)
		}
		if !found[finding{i, Unflagged}] && !f.protocol.mayRepeat {
			n.t.Errorf("the check missed what was repeated in %s", f.name)
		}
	}
}

// proveLeaksAreSeen leaves a broker with a file, and connections of which one holds a large message.
func (n *network) proveLeaksAreSeen(atRest usage) {
	victim, large := n.singles[0], make([]byte, 12<<20)
	n.must(os.WriteFile(filepath.Join(victim.DataDir, "forgotten"), slices.Repeat(large, 2), 0o600))
	ctx, hangUp := context.WithCancel(n.t.Context())
	defer hangUp()
	for range 3 {
		_, err := dial(ctx, victim.AMQP)
		n.must(err)
	}
	c := client{clock: n.clock, heartbeat: patient}
	n.must(c.connect(ctx, victim, func(ch *amqp.Channel, _ string, _ Time) error {
		n.must(ch.Tx())
		n.must(ch.Publish("", "amqp091-in", false, false, amqp.Publishing{Body: large}))
		n.must(ch.Qos(1, 0, false)) // Its answer says that the message has been read.
		leaks := n.usage().beyond(atRest)
		for r, name := range resourceNames {
			if !slices.ContainsFunc(leaks, func(l leak) bool { return l.after.node == victim && l.resource == r }) {
				n.t.Errorf("the check missed a leak of %s, and found %v", name, leaks)
			}
		}
		return nil
	}))
}

// sendMore has each publisher confirmed a few times more.
func (n *network) sendMore(publishers []*publisher) {
	const count = 3
	defer n.publishing.stop()
	for i, p := range publishers {
		p.confirmed.Store(0)
		n.publishing.start(func(ctx context.Context) { n.flows[i].publishAs(ctx, p) })
	}
	for _, p := range publishers {
		n.await(func() error {
			if p.confirmed.Load() < count {
				return p.stuck()
			}
			return nil
		})
	}
}

// loseMessages removes what was confirmed before it can reach a consumer.
func (n *network) loseMessages() {
	for _, f := range n.flows {
		if f.protocol.streams {
			n.must(f.publisher.nodes[0].api(http.MethodDelete, "policies/%2F/"+f.name, ""))
		}
	}
	n.sendMore(n.publishers)
	for _, f := range n.flows {
		if f.protocol.streams {
			n.must(deleteRecords(f.publisher.nodes, f.source()))
			n.must(f.protocol.prepare(f))
			continue
		}
		queue := f.name
		if f.protocol.queue != nil {
			queue = f.protocol.queue(f.name)
		}
		for _, b := range []*node{f.publisher.nodes[0], f.consumer.nodes[0]} {
			_ = b.api(http.MethodDelete, "queues/%2F/"+url.PathEscape(queue)+"/contents", "") // One of them may have no part.
		}
	}
}

// repeatMessages sends again what has already arrived.
func (n *network) repeatMessages() {
	var twins []*publisher
	for _, f := range n.flows {
		p := f.publisher
		twins = append(twins, &publisher{client: client{clock: n.clock, nodes: p.nodes, queue: p.queue, heartbeat: patient}, id: p.id, burst: 1, sends: make([]Send, f.first)})
	}
	n.sendMore(twins)
	defer n.consuming.stop()
	for _, f := range n.flows {
		f.mu.Lock()
		delete(f.arrived, f.first)
		f.mu.Unlock()
		n.consuming.start(f.consume)
	}
	for _, f := range n.flows {
		n.await(func() error {
			f.mu.Lock()
			defer f.mu.Unlock()
			if !f.arrived[f.first] {
				return f.consumer.stuck()
			}
			return nil
		})
	}
}
