//go:build interop

package faults

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"
)

// proveChecks does to a sound network at rest what a faulty one would, and requires the checks to notice.
// The harm itself can miss: a purge passes over what is between brokers, and a failover flags a repeat.
// So it is done again to the flows that show none.
func (n *network) proveChecks(atRest usage) {
	const attempts = 6
	n.proveLeaksAreSeen(atRest)
	replays := map[*flow][]int{}
	for _, f := range n.flows {
		replays[f] = f.lastAndFirst()
	}
	var missed []string
	flows := n.flows
	for range attempts {
		n.loseMessages(flows)
		n.replayMessages(flows, replays)
		if flows, missed = n.unharmed(); len(flows) == 0 {
			return
		}
		n.logf("the harm is done again, since %v", missed)
	}
	n.t.Errorf("the check found that %v", missed)
}

// unharmed returns the flows for which Check misses a kind of harm, and says which.
func (n *network) unharmed() (flows []*flow, missed []string) {
	type finding struct {
		flow int
		kind Kind
	}
	found := map[finding]bool{}
	for _, v := range Check(n.history()) {
		found[finding{v.ID.Publisher, v.Kind}] = true
	}
	for i, f := range n.flows {
		for _, kind := range []Kind{Lost, Unflagged, Reordered} {
			if !found[finding{i, kind}] {
				flows, missed = append(flows, f), append(missed, fmt.Sprintf("nothing in %s is %s;", f.name, kind))
			}
		}
	}
	return slices.Compact(flows), missed
}

// proveLeaksAreSeen leaves a broker with a file, and connections of which one holds a large message.
func (n *network) proveLeaksAreSeen(atRest usage) {
	victim, large := n.singles[0], make([]byte, 12<<20)
	n.must(os.WriteFile(filepath.Join(victim.DataDir, "forgotten"), slices.Repeat(large, 4), 0o600)) // Outweighs a spare segment that is given back meanwhile.
	ctx, hangUp := context.WithCancel(n.t.Context())
	defer hangUp()
	for range 16 {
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

// loseMessages has a few more confirmed, and removes them before they can reach a consumer.
func (n *network) loseMessages(flows []*flow) {
	const count = 3
	for _, f := range flows {
		if f.protocol.streams {
			n.await(func() error { return f.publisher.nodes[0].remove("policies/%2F/" + f.name) })
		}
	}
	for _, f := range flows {
		f.publisher.confirmed.Store(0)
		n.publishing.start(f.publish)
	}
	for _, f := range flows {
		n.awaitCount(&f.publisher.client, &f.publisher.confirmed, count)
	}
	n.publishing.stop()
	if len(flows) == len(n.flows) { // Then queues are among them.
		n.await(func() error {
			if err := n.stranded(); !errors.Is(err, errOtherValue) {
				return errors.Join(errors.New("the check misses messages that wait in queues"), err)
			}
			return nil
		})
	}
	for _, f := range flows {
		if f.protocol.streams {
			n.await(func() error { return deleteRecords(f.publisher.nodes, f.source()) })
			n.await(func() error { return f.protocol.prepare(f) })
			continue
		}
		queue := f.name
		if f.protocol.queue != nil {
			queue = f.protocol.queue(f.name)
		}
		for _, b := range []*node{f.publisher.nodes[0], f.consumer.nodes[0]} { // One of them may have no part.
			n.await(func() error { return b.remove("queues/%2F/" + url.PathEscape(queue) + "/contents") })
		}
	}
}

// lastAndFirst returns the numbers of two messages that were confirmed and have arrived, the later one first.
func (f *flow) lastAndFirst() []int {
	f.mu.Lock()
	defer f.mu.Unlock()
	var numbers []int
	for number, s := range f.publisher.sends {
		if s.Confirmed != 0 && f.arrived[number] {
			numbers = append(numbers, number)
		}
	}
	return []int{numbers[len(numbers)-1], numbers[0]}
}

// replayMessages sends again what has already arrived, until consumers have had some of it without a flag.
func (n *network) replayMessages(flows []*flow, replays map[*flow][]int) {
	const count = 4 // Two turns, so a later message comes before an earlier one wherever they begin.
	defer n.consuming.stop()
	defer n.publishing.stop()
	for _, f := range flows {
		p := f.publisher
		twin := &publisher{client: client{clock: n.clock, nodes: p.nodes, queue: p.queue, heartbeat: patient}, id: p.id, burst: 1, replays: replays[f]}
		f.unflagged.Store(0)
		n.consuming.start(f.consume)
		n.publishing.start(func(ctx context.Context) { f.publishAs(ctx, twin) })
	}
	for _, f := range flows {
		n.awaitCount(&f.consumer.client, &f.unflagged, count)
	}
}

func (n *network) awaitCount(c *client, counter *atomic.Int64, count int64) {
	n.await(func() error {
		if counter.Load() < count {
			return c.stuck()
		}
		return nil
	})
}
