package cell_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

func TestStatusFollowsTheNodes(t *testing.T) {
	o := operate(t, 3)
	a, b, c := o.Nodes[0], o.Nodes[1], o.Nodes[2]
	row := func(n *harness.Node, state string) string {
		return "\n" + n.Name + "\t" + regexp.QuoteMeta(n.Address) + "\t" + state + "\t[^\n]*"
	}
	const voting = "(?:leader|follower)\ttrue"
	for _, via := range o.Nodes {
		o.ctl(via, "cell status", "^Node . leads.* 3 of 3 voters: the cell can lose 1.*"+row(a, voting)+row(b, voting)+row(c, voting)+"\nexit 0")
		o.get(via, "/metrics", "weft_cell_has_leader 1\n.*weft_cell_voters 3\n")
	}
	o.ctl(a, "cell status --formatter json", `^\{"node":".","leader":".".*"name":"c".*\}\nexit 0`)
	o.ctl(a, "-n c cluster_status --formatter json", `"running_nodes":\["weft@a","weft@b","weft@c"\]`)
	o.ctl(a, "-n d list_queues", "not d.*exit 69")
	o.ctl(a, "status", "Node name: weft@[abc]\n.*exit 0")
	o.get(a, "/api/health/checks/node-is-quorum-critical", "^200")
	o.await("^<nil>$", func() string {
		return fmt.Sprint(onQueue(a.URL(), "classic", func(ch *amqp.Channel, _ int) error {
			_, err := ch.QueueDeclare("quorum", true, false, false, false, amqp.Table{"x-queue-type": "quorum"})
			return err
		}))
	})

	c.Kill()
	o.ctl(a, "cell status", "2 of 3 voters: the cell stops if one more fails.*"+row(c, "follower\tfalse"))
	o.ctl(b, "cluster_status --formatter json", `"running_nodes":\["weft@a","weft@b"\],"unreachable_nodes":\["weft@c"\]`)
	o.get(a, "/api/nodes?columns=name,running", `"weft@b","running":true\},\{"name":"weft@c","running":false\}\]`)
	o.get(a, "/api/queues/%2F/quorum", `"members":\["weft@a","weft@b","weft@c"\],"online":\["weft@a","weft@b"\]`)
	o.get(a, "/api/health/checks/node-is-quorum-critical", "^503.*2 of the cell's 3 voters")
	o.get(a, "/api/healthchecks/node/weft@b", "^200")
	o.get(a, "/api/healthchecks/node/weft@c", `^503 \{"status":"failed"`)
	o.ctl(a, "cell transfer-leader c", "node c.*exit 69")
}

func TestTransferLeader(t *testing.T) {
	o := operate(t, 3)
	load := o.startLedger(o.Nodes...)
	old := o.Leader()
	next := o.Others(old)[0]
	o.ctl(old, "cell transfer-leader "+next.Name, "Node "+next.Name+" leads.*exit 0")
	o.ctl(old, "cell transfer-leader "+next.Name, "leads already.\nexit 0")
	load.flows()
	o.ctl(old, "cell transfer-leader --formatter json", `^\{"leader":"[^`+next.Name+`]".*"result":"ok".*exit 0`)
	o.ctl(old, "cell transfer-leader nobody", "no node.*nobody.*exit 69")
	load.verify(next)
}

func TestARollingRestartLosesNothing(t *testing.T) {
	o := operate(t, 3)
	load := o.startLedger(o.Nodes...)
	for _, n := range o.Nodes {
		o.lead(n)
		before := len(n.Log())
		o.stop(n)
		if log := n.Log()[before:]; !strings.Contains(log, "handing over") {
			t.Errorf("node %s did not hand over:\n%s", n.Name, log)
		}
		load.flows()
		o.Start(n)
		o.get(n, "/api/health/checks/node-is-quorum-critical", "^200")
	}
	load.verify(o.Nodes[0])
}

func TestAMinorityConfirmsNothingAndSaysWhy(t *testing.T) {
	o := operate(t, 3)
	var last *harness.Node
	o.await("^<nil>$", func() string {
		last = o.Leader()
		return fmt.Sprint(onQueue(last.URL(), "orders", func(ch *amqp.Channel, _ int) error {
			for _, n := range o.Others(last) {
				n.Kill()
			}
			ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
			defer cancel()
			// If this fails, the node has closed the connection already.
			if confirmation, err := ch.PublishWithDeferredConfirm("", "orders", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent}); err == nil {
				if acked, err := confirmation.WaitContext(ctx); acked || err != nil {
					t.Errorf("confirmed: %v, %v; want the connection closed", acked, err)
				}
			}
			return nil
		}))
	})
	o.ctl(last, "cell status", "majority.*exit 69")
	o.get(last, "/api/overview", `^503 .*"reason":".*majority`)
	o.get(last, "/metrics", "weft_cell_has_leader 0\n")
	o.logs(last, "majority")

	o.Start(o.Others(last)[0])
	o.startLedger(last).verify(last)
}

func TestAWipedNodeCatchesUp(t *testing.T) {
	o := operate(t, 3)
	wiped := o.Leader()
	load := o.startLedger(o.Nodes...)
	o.succeeds(wiped.Wipe())
	load.flows()
	o.Start(wiped)
	o.lead(wiped)
	load.verify(wiped)
}

func TestTheLogIsTrimmedAndAnAbsentNodeCatchesUp(t *testing.T) {
	const (
		bodyBytes, bodies = 1 << 20, 280 // Above what is kept for a node that is away.
		settledBytes      = 128 << 20
	)
	o := operate(t, 3)
	away := o.Others(o.Leader())[0]
	present := o.Others(away)
	load := o.startLedger(present...)
	o.stop(away)
	left := o.Await("the node to be missed", func(s harness.CellStatus) bool { return !s.Of(away.Name).Reachable })

	for goal := bodies / 10; goal <= bodies; goal += bodies / 10 { // Each step has the whole patience.
		o.await("^<nil>$", func() string {
			return fmt.Sprint(onQueue(o.Leader().URL(), "bulk", func(ch *amqp.Channel, waiting int) error {
				m := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: make([]byte, bodyBytes)}
				for ; waiting < goal; waiting++ {
					if confirmation, err := ch.PublishWithDeferredConfirm("", "bulk", false, false, m); err != nil || !confirmation.Wait() {
						return errors.Join(err, amqp.ErrClosed)
					}
				}
				return nil
			}))
		})
	}
	for _, n := range present {
		if size := diskBytes(n.DataDir); size < bodies*bodyBytes {
			t.Fatalf("node %s holds only %d bytes", n.Name, size)
		}
	}
	o.ctl(present[0], "purge_queue bulk", "exit 0")
	o.Await("the log to be trimmed", func(s harness.CellStatus) bool {
		return s.Of(s.Leader).FirstIndex > left.Of(left.Leader).LastIndex+1
	})
	o.Start(away)
	o.lead(away)
	load.verify(away)
	for _, n := range o.Nodes {
		harness.Eventually(t, "node "+n.Name+" to free its disk", func() bool { return diskBytes(n.DataDir) < settledBytes })
	}
}
