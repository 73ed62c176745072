//go:build interop

package jms

import (
	"fmt"
	"testing"

	"github.com/weftmq/weft/test/harness"
)

func TestPreparedBranchesOutliveACellsLeader(t *testing.T) {
	t.Parallel()
	c := harness.NewCell(t, 3, harness.Options{})
	var urls []string
	for _, n := range c.Nodes {
		address := freeAddress(t)
		must(t, n.Configure(harness.Options{Config: fmt.Sprintf("[[listener]]\nprotocol = 'openwire'\naddress = %q", address)}))
		urls = append(urls, "tcp://"+address)
	}
	c.Start(c.Nodes...)
	c.AwaitVoters()
	url := failover(urls...)
	s := connect(t, url, autoAck, "jms.clientID=reader")
	s.subscribe("topic://news", "").call("close")
	s.send("in", "taken", "given back", "untouched")
	s.disconnect()
	x, committed, rolledBack := connectXA(t, url), newXid(t), newXid(t)
	in := x.consume("in")
	x.inBranch(committed, noFlags, func() {
		in.expect("taken")
		x.send("out", "result")
		x.send("topic://news", "result")
	})
	x.resource.is(int32(0), "prepare", committed)
	x.inBranch(rolledBack, noFlags, func() {
		in.expect("given back")
		x.send("out", "withdrawn")
	})
	x.resource.is(int32(0), "prepare", rolledBack)
	x.disconnect()

	leader := c.Leader()
	leader.Kill()
	x, s = connectXA(t, url), connect(t, url, clientAck)
	same(t, "whether the branches are listed", x.inDoubt(committed) && x.inDoubt(rolledBack), true)
	s.consume("in").expectOnly("untouched")
	s.consume("out").expectOnly()
	s.disconnect()
	x.resource.call("commit", committed, false)
	x.resource.call("rollback", rolledBack)

	c.Start(leader)
	c.AwaitVoters().Kill()
	x, s = connectXA(t, url), connect(t, url, clientAck, "jms.clientID=reader")
	same(t, "whether a finished branch is listed", x.inDoubt(committed) || x.inDoubt(rolledBack), false)
	s.consume("in").expectOnly("given back", "untouched")
	s.consume("out").expectOnly("result")
	s.subscribe("topic://news", "").expectOnly("result")
}
