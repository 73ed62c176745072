package ctl

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/internal/cell"
)

const (
	leaderPoll = 50 * time.Millisecond
	// handOverPatience is longer than a leader tries to hand over, before it goes on in the same term.
	handOverPatience = 15 * time.Second
)

var cellVerbs = []verb{
	{usage: "status", summary: "Show the leader, and each node's role and progress", run: cellStatus},
	{usage: "add NAME=HOST:PORT", summary: "Make a seat for a new node, which joins once it is started", run: addNode},
	{usage: "remove NAME", summary: "Take a node out of the cell for good", run: removeNode},
	{usage: "transfer-leader [NAME]", summary: "Let another node lead, and wait until it serves; clients reconnect", run: transferLeader},
}

var cellColumns = fields("name address role reachable first_index last_index applied_index trouble")

func cellCommand(o *options, group string) *cobra.Command {
	const choices = "status, add, remove or transfer-leader"
	cmd := &cobra.Command{
		Use: "cell", Short: "Show and change the nodes that act as one broker: " + choices, GroupID: group,
		Example: examplesOf("cell"),
		Args:    cobra.ArbitraryArgs,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fail(exitUsage, "after cell, name %s", choices)
			}
			return fail(exitUsage, "there is no command \"cell %s\"; name %s", args[0], choices)
		},
	}
	for _, v := range cellVerbs {
		v.parent = "cell "
		cmd.AddCommand(v.command(o, ""))
	}
	return cmd
}

// cell returns the leader's view of the cell. Without a leader, the error has the node's reason.
func (c *call) cell() (status cell.Status, err error) {
	if err := c.get(&status, "cell"); err != nil {
		return status, err
	}
	if status.Leader == "" { // It was deposed as it answered.
		return status, fmt.Errorf("%w: %s", errNoLeader, status.Reason)
	}
	return status, nil
}

var errNoLeader = errors.New("the cell has no leader")

// passes reports whether err is what a change of leader causes.
func passes(err error) bool {
	return errors.Is(err, admin.ErrNoAnswer) || errors.Is(err, errNoLeader) || refused(err, http.StatusServiceUnavailable)
}

func cellStatus(c *call) error {
	status, err := c.cell()
	if err != nil {
		return err
	}
	if c.formatter == "json" {
		c.write(compact(status) + "\n")
		return nil
	}
	c.say("Node %s leads, in term %d. %s", status.Leader, status.Term, margin(status))
	c.table(cellColumns, each(status.Nodes, func(n cell.NodeStatus) object {
		return object{
			"name": n.Name, "address": n.Address, "role": n.Role, "reachable": n.Reachable, "trouble": n.Trouble,
			"first_index": n.FirstIndex, "last_index": n.LastIndex, "applied_index": n.AppliedIndex,
		}
	}))
	return nil
}

// margin says how many more nodes may fail.
func margin(status cell.Status) string {
	voters, reachable := status.Voters()
	spare := len(reachable) - (len(voters)/2 + 1)
	if spare <= 0 {
		return fmt.Sprintf("It reaches %d of %d voters: the cell stops if one more fails.", len(reachable), len(voters))
	}
	return fmt.Sprintf("It reaches %d of %d voters: the cell can lose %d.", len(reachable), len(voters), spare)
}

func addNode(c *call) error {
	name, address, found := strings.Cut(c.args[0], "=")
	if !found || name == "" || address == "" {
		return fail(exitUsage, "give the node as NAME=HOST:PORT, as in --cell")
	}
	status, err := c.cell()
	if err != nil {
		return err
	}
	c.say("Adding node %s at %s ...", name, address)
	if err := c.put(object{"address": address}, "cell", "nodes", name); err != nil {
		return err
	}
	others := slices.DeleteFunc(status.Nodes, func(n cell.NodeStatus) bool { return n.Name == name })
	seats := strings.Join(append(each(others, func(n cell.NodeStatus) string { return n.Name + "=" + n.Address }), c.args[0]), ",")
	if c.formatter == "json" {
		c.writeOK(object{"cell": seats})
		return nil
	}
	c.say("Start it with an empty data directory, the others' configuration and their WEFT_CELL_SECRET:")
	c.say("  weft serve --cell %s --node %s", seats, name)
	c.say("It votes once it has caught up, which `weft ctl cell status` shows.")
	return nil
}

func removeNode(c *call) error {
	name := c.args[0]
	status, err := c.cell()
	if err != nil {
		return err
	}
	if status.Leader == name && len(status.Nodes) > 1 {
		// The next leader would refuse too, but only after every client had been cut off.
		if voters, reachable := status.Voters(); len(voters) > 1 && len(reachable)-1 <= (len(voters)-1)/2 {
			return fmt.Errorf("without %s the cell would have no majority: %d of the other %d voters are present", name, len(reachable)-1, len(voters)-1)
		}
		if _, err := c.handOver(status, ""); err != nil {
			return fmt.Errorf("node %s leads, and must hand over before it is removed: %w", name, err)
		}
	}
	c.say("Removing node %s ...", name)
	if err := c.delete("cell", "nodes", name); errors.Is(err, admin.ErrNoAnswer) {
		return fmt.Errorf("%w; node %s may have been removed, so ask another node for `weft ctl cell status`", err, name)
	} else if err != nil {
		return err
	}
	c.say("Stop it if it runs, and take it out of the others' --cell.")
	return nil
}

func transferLeader(c *call) error {
	var wanted string
	if len(c.args) > 0 {
		if wanted = c.args[0]; wanted == "" {
			return fail(exitData, "a name must not be empty")
		}
	}
	status, err := c.cell()
	if err != nil {
		return err
	}
	if status.Leader == wanted {
		c.say("Node %s leads already.", wanted)
	} else if status, err = c.handOver(status, wanted); err != nil {
		return err
	}
	if c.formatter == "json" {
		c.writeOK(object{"leader": status.Leader, "term": status.Term})
	}
	return nil
}

// handOver asks for a new leader, and waits until it answers.
func (c *call) handOver(before cell.Status, wanted string) (cell.Status, error) {
	r := route(http.MethodPost, "cell", "transfer-leader")
	r.Body, _ = json.Marshal(object{"node": wanted}) // A string always encodes.
	begun := admin.Transfer{From: before.Leader, To: wanted, Term: before.Term}
	// The hand-over ends the connections to the old leader, and may take this answer with it.
	if err := c.send(r, &begun); err != nil && (c.ctx.Err() != nil || !errors.Is(err, admin.ErrNoAnswer)) {
		return before, err
	}
	c.say("Node %s is handing over ...", begun.From)
	last := fmt.Errorf("node %s still leads", begun.From)
	for began := time.Now(); c.ctx.Err() == nil; c.pause(leaderPoll) {
		now, err := c.cell()
		switch {
		case c.ctx.Err() != nil:
		case passes(err):
			last = err
		case err != nil:
			return now, err
		case now.Term == begun.Term && time.Since(began) < handOverPatience:
		case now.Leader == begun.From || wanted != "" && now.Leader != wanted:
			return now, fmt.Errorf("the hand-over failed, and node %s leads; the nodes' logs say why", now.Leader)
		default:
			c.say("Node %s leads, in term %d.", now.Leader, now.Term)
			return now, nil
		}
	}
	return before, fail(exitTimeout, "no new leader serves after %v: %v", c.timeout, last)
}
