package admin

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/weftmq/weft/internal/cell"
)

// CellCollector reports one node's own view of its cell.
func CellCollector(c Cell) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for _, s := range cellSamples(c.Status()) {
			out <- prometheus.MustNewConstMetric(prometheus.NewDesc(s.name, s.help, nil, nil), s.kind, s.value)
		}
	})
}

func cellSamples(status cell.Status) []sample {
	voters, reachable := status.Voters()
	var own cell.NodeStatus
	for _, n := range status.Nodes {
		if n.Name == status.Node {
			own = n
		}
	}
	return []sample{
		flag("weft_cell_has_leader", "1 while this node knows of a leader.", status.Leader != ""),
		flag("weft_cell_is_leader", "1 while this node leads.", status.Leader == status.Node),
		gauge("weft_cell_term", "The Raft term, which grows with each election.", int64(status.Term)),
		gauge("weft_cell_voters", "Nodes that vote.", len(voters)),
		gauge("weft_cell_voters_reachable", "Voters that this node can reach, itself included.", len(reachable)),
		gauge("weft_cell_first_index", "The oldest entry in this node's log.", int64(own.FirstIndex)),
		gauge("weft_cell_last_index", "The newest entry in this node's log.", int64(own.LastIndex)),
		gauge("weft_cell_applied_index", "The newest entry that this node has applied.", int64(own.AppliedIndex)),
	}
}
