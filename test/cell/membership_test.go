package cell_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/weftmq/weft/test/harness"
)

// plan returns an operator whose cell has no nodes yet.
func plan(t *testing.T) operator {
	t.Parallel()
	return operator{harness.NewCell(t, 0, harness.Options{}), t}
}

// adoptBroker adds a node whose directory is that of a single broker with messages in the queue "orders".
func (o operator) adoptBroker(lines string, commands ...string) *harness.Node {
	o.t.Helper()
	w := harness.Serve(o.t, harness.Options{})
	o.send(w.URL(), "orders", lines)
	for _, command := range commands {
		o.ctl(&harness.Node{Weft: w}, command, "exit 0")
	}
	o.succeeds(w.Stop())
	return o.Adopt(w)
}

func TestASingleBrokerGrowsIntoACell(t *testing.T) {
	o := plan(t)
	a, b := o.Add(harness.Options{}), o.Add(harness.Options{})
	old := o.adoptBroker("one\ntwo\nthree\n", // Last by name, so that only its data makes it the founder.
		"add_user ann hunter2", "set_permissions ann .* .* .*", `set_policy short ^orders$ {"max-length":100}`)
	o.Start(a, b)
	o.ctl(a, "cell status", "needs all its nodes.*does not reach c.*exit 69")
	o.Start(old)
	o.AwaitVoters()

	o.stop(old)
	o.holds("amqp://ann:hunter2@"+a.AMQP, "orders", "one two three")
	o.ctl(b, "list_queues -s name policy", "^orders\tshort\nexit 0")

	if err := o.alone(old).Start(); err == nil || !strings.Contains(err.Error(), "--cell") {
		t.Errorf("a node's directory without --cell: %v", err)
	}
	o.Start(old)
	o.lead(old)
	o.holds(old.URL(), "orders", "one two three")
}

func TestTwoBrokersWithDataAreNotMerged(t *testing.T) {
	o := plan(t)
	a, b := o.adoptBroker("of-a\n"), o.adoptBroker("of-b\n")
	o.Add(harness.Options{})
	o.Start(o.Nodes...)
	for _, n := range o.Nodes {
		o.ctl(n, "cell status", "nodes a, b each have a single broker's data.*exit 69")
	}
	o.stop(o.Nodes...)
	for _, n := range []*harness.Node{a, b} {
		w := o.alone(n)
		o.succeeds(w.Start())
		o.holds(w.URL(), "orders", "of-"+n.Name)
	}
}

func TestANodeWithOtherDataIsNotOverwritten(t *testing.T) {
	o := operate(t, 3)
	other := o.adoptBroker("mine\n")
	o.ctl(o.Nodes[0], "cell add d="+other.Address, "exit 0")
	o.Start(other)
	o.logs(other, "single broker's data.*start d with an empty data directory")
	o.Await("the trouble to show", func(s harness.CellStatus) bool { return s.Of("d").Trouble != "" })
	other.Kill()
	w := o.alone(other)
	o.succeeds(w.Start())
	o.holds(w.URL(), "orders", "mine")
}

func TestGrowToFiveAndShrinkToThree(t *testing.T) {
	o := operate(t, 3)
	a, b, c := o.Nodes[0], o.Nodes[1], o.Nodes[2]
	load := o.startLedger(a, b, c)
	for range 2 {
		n := o.Add(harness.Options{})
		seat := n.Name + "=" + n.Address
		o.ctl(b, "cell add "+seat, "weft serve --cell a=.*,"+regexp.QuoteMeta(seat)+" --node "+n.Name+"\n.*exit 0")
		o.ctl(b, "cell status", "\n"+n.Name+"\t[^\t]*\tjoining\tfalse")
		o.Start(n)
	}
	d, e := o.Nodes[3], o.Nodes[4]
	o.ctl(e, "cell status", "5 of 5 voters: the cell can lose 2")
	o.ctl(e, "cell add d="+e.Address, "already.*exit 69")
	o.ctl(e, "cell add f="+d.Address, "already.*exit 69")
	o.ctl(e, "cell add f="+strings.Replace(d.Address, ":", ":0", 1), "same address.*exit 69")
	o.ctl(e, "cell add D=d.invalid:7400", "two nodes are named d.*exit 69")
	o.ctl(e, "cell add f=nowhere", "HOST:PORT.*exit 69")
	o.ctl(e, "cell remove f", "no node.*exit 69")

	o.lead(a)
	o.ctl(d, "cell remove a", "Removing node a.*exit 0|no node")
	o.ctl(a, "cell status", "not a member.*exit 69")
	o.logs(a, "not a member")
	o.stop(b)
	o.ctl(d, "cell remove b", "exit 0|no node")
	o.ctl(d, "cell status", "3 of 3 voters")
	load.flows()

	o.Start(b) // It has not heard of its removal.
	o.ctl(b, "cell status", "not a member.*exit 69")
	o.lead(e)
	load.verify(d)
}

func TestANodeWithTheWrongSecretStaysOut(t *testing.T) {
	o := operate(t, 3)
	const wrong = "not the secret of this cell"
	a, c := o.Nodes[0], o.Nodes[2]
	o.stop(c)
	c.SetSecret(wrong)
	o.Start(c)
	o.ctl(c, "cell status", "secret.*exit 69")
	o.ctl(a, "cell status", "\nc\t[^\t]*\tfollower\tfalse\t[^\n]*secret")
	o.logs(c, "secret")
	for _, n := range o.Nodes {
		if log := n.Log(); strings.Contains(log, wrong) || strings.Contains(log, harness.CellSecret) {
			t.Errorf("the log of node %s holds a secret", n.Name)
		}
	}
}

func TestTheLeaderIsNotDeposedForARemovalThatMustFail(t *testing.T) {
	o := operate(t, 3)
	leader := o.Leader()
	down := o.Others(leader)[0]
	o.stop(down)
	o.Await("the loss to show", func(s harness.CellStatus) bool { return !s.Of(down.Name).Reachable })
	o.lead(leader)
	if said := o.ctl(leader, "cell remove "+leader.Name, ".*no majority.*exit 69")[0]; strings.Contains(said, "handing over") {
		t.Errorf("it said:\n%s", said)
	}
}
