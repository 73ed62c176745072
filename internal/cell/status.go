package cell

import "cmp"

// Status is the cell as one node sees it.
type Status struct {
	Node   string       `json:"node"`
	Leader string       `json:"leader"`
	Term   uint64       `json:"term"`
	Reason string       `json:"reason,omitempty"` // Why there is no leader.
	Nodes  []NodeStatus `json:"nodes"`
}

// NodeStatus is one node of a Status. Its indexes are 0 unless it is reachable.
type NodeStatus struct {
	Name         string `json:"name"`
	Address      string `json:"address"`
	Role         string `json:"role"`
	Reachable    bool   `json:"reachable"`
	Counted      bool   `json:"counted"` // Its seat counts in the majority, even while it has lost its data.
	FirstIndex   uint64 `json:"first_index"`
	LastIndex    uint64 `json:"last_index"`
	AppliedIndex uint64 `json:"applied_index"`
	Trouble      string `json:"trouble,omitempty"`
}

// The roles of a node.
const (
	RoleLeader   = "leader"
	RoleFollower = "follower"
	RoleLearner  = "learner" // It is catching up, and has no vote yet.
	RoleJoining  = "joining" // It has a seat, and none of the cell's data.
)

// Voters names the nodes that count in the majority, and those of them that can vote now.
func (s Status) Voters() (all, reachable []string) {
	for _, n := range s.Nodes {
		if !n.Counted {
			continue
		}
		if all = append(all, n.Name); n.Reachable && (n.Role == RoleLeader || n.Role == RoleFollower) {
			reachable = append(reachable, n.Name)
		}
	}
	return all, reachable
}

// Status returns what this node knows of the cell, with or without a leader.
func (c *Cell) Status() Status {
	route, v := c.board.route(), c.board.view()
	status := Status{Node: v.node, Leader: route.Leader, Term: v.own().Term}
	if route.Err != nil {
		status.Reason = route.Err.Error()
	}
	seats := v.roster.Seats
	if route.Leader != "" {
		seats = v.heard[route.Leader].Seats
	} else if seats == nil {
		for _, name := range v.own().Listed {
			seats = append(seats, seat{Name: name, Address: c.options.Nodes[name]})
		}
	}
	for _, s := range seats {
		status.Nodes = append(status.Nodes, v.nodeStatus(s, route.Leader))
	}
	return status
}

func (v view) nodeStatus(s seat, leader string) NodeStatus {
	r, heard := v.heard[s.Name]
	n := NodeStatus{
		Name: s.Name, Address: cmp.Or(r.Address, s.Address), Role: RoleJoining, Reachable: heard, Counted: s.Voter != 0,
		LastIndex: r.Last, AppliedIndex: r.Applied, Trouble: cmp.Or(r.Fault, r.Damage, r.Short),
	}
	if r.Last > 0 {
		n.FirstIndex = r.Floor + 1
	}
	switch {
	case s.Name == leader:
		n.Role = RoleLeader
	case s.Learner != 0:
		n.Role = RoleLearner
	case s.Voter != 0 && (!heard || v.present(s) && r.Last > 0):
		n.Role = RoleFollower
	}
	if n.Trouble == "" && (!heard || n.Role == RoleJoining && leader != "" && !v.present(s)) {
		n.Trouble = v.absence(s)
	}
	return n
}
