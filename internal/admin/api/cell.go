package api

import (
	"fmt"
	"slices"

	"github.com/weftmq/weft/internal/cell"
)

// Cell is the nodes that act as this broker.
type Cell interface {
	Status() cell.Status
}

// nodeName gives a name the form of an Erlang node's, which tools take apart.
func nodeName(name string) string { return "weft@" + name }

// cell returns the status of the cell, read once for each request. A single broker's is empty.
func (a *API) cell(r *request) cell.Status {
	if a.Cell != nil && r.cell.Node == "" {
		r.cell = a.Cell.Status()
	}
	return r.cell
}

// namesThisNode reports whether the path names no node, or this one. A cell's
// leader also answers to the broker's name, which scripts knew before it grew.
func (a *API) namesThisNode(r *request) bool {
	return r.selects("node", a.node) || r.selects("node", nodeName(a.Name))
}

// namedCellNode returns the node of the cell that the path names.
func (a *API) namedCellNode(r *request) (cell.NodeStatus, bool) {
	nodes := a.cell(r).Nodes
	if i := slices.IndexFunc(nodes, func(n cell.NodeStatus) bool { return nodeName(n.Name) == r.named("node") }); i >= 0 {
		return nodes[i], true
	}
	return cell.NodeStatus{}, false
}

// cellNodeRow has figures only for the leader, since no other node runs a broker.
func (a *API) cellNodeRow(n cell.NodeStatus) object {
	row := object{{"name", nodeName(n.Name)}, {"type", "disc"}, {"running", n.Reachable}, {"being_drained", false}, {"partitions", []string{}}}
	if nodeName(n.Name) == a.node {
		row = a.nodeRow()
	}
	return row.with("cell_role", n.Role).with("cell_address", n.Address).withText("cell_trouble", n.Trouble)
}

func (a *API) listNodes(r *request) error {
	if a.Cell == nil {
		return list(r, []object{a.nodeRow()}, nil, asIs)
	}
	return list(r, a.cell(r).Nodes, nil, a.cellNodeRow)
}

func (a *API) getNode(r *request) error {
	if n, found := a.namedCellNode(r); found {
		return r.reply(a.cellNodeRow(n))
	} else if !a.namesThisNode(r) {
		return errNotFound
	}
	return r.reply(a.nodeRow())
}

// replicas returns the nodes that hold every durable queue and vote, and those of them that can be reached.
func (a *API) replicas(r *request) (members, online []string) {
	if a.Cell == nil {
		return []string{a.node}, []string{a.node}
	}
	members, online = a.cell(r).Voters()
	return mapped(members, nodeName), mapped(online, nodeName)
}

// checkQuorum fails if stopping a voter would cost the majority. The leader
// answers for every node, so it takes the one that was asked for a voter.
func (a *API) checkQuorum(r *request) error {
	if a.Cell == nil {
		return r.healthy(field{"reason", "single node cluster"})
	}
	members, online := a.replicas(r)
	if len(online)-1 > len(members)/2 {
		return r.healthy()
	}
	return r.unhealthy(fmt.Sprintf("%d of the cell's %d voters can be reached, so stopping one would leave no majority", len(online), len(members)),
		field{"members", members}, field{"online", online})
}

// checkNode is checkServing for a path that names a node.
func (a *API) checkNode(r *request) error {
	n, inCell := a.namedCellNode(r)
	switch {
	case inCell && n.Trouble != "":
		return r.unhealthy(n.Trouble)
	case inCell && !n.Reachable:
		return r.unhealthy("the cell's leader cannot reach this node")
	case !inCell && !a.namesThisNode(r):
		return errNotFound
	}
	return a.checkServing(r)
}
