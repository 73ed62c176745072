package admin

import "github.com/prometheus/client_golang/prometheus"

// CellCollector reports one node's own view of its cell.
func CellCollector(c Cell) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		status := c.Status()
		voters, reachable := status.Voters()
		var first, last, applied uint64
		for _, n := range status.Nodes {
			if n.Name == status.Node {
				first, last, applied = n.FirstIndex, n.LastIndex, n.AppliedIndex
			}
		}
		for _, s := range []sample{
			flag("weft_cell_has_leader", "1 while this node knows of a leader.", status.Leader != ""),
			flag("weft_cell_is_leader", "1 while this node leads.", status.Leader == status.Node),
			gauge("weft_cell_term", "The Raft term, which grows with each election.", int64(status.Term)),
			gauge("weft_cell_voters", "Nodes that vote.", len(voters)),
			gauge("weft_cell_voters_reachable", "Voters that this node can reach, itself included.", len(reachable)),
			gauge("weft_cell_first_index", "The oldest entry in this node's log.", int64(first)),
			gauge("weft_cell_last_index", "The newest entry in this node's log.", int64(last)),
			gauge("weft_cell_applied_index", "The newest entry that this node has applied.", int64(applied)),
		} {
			out <- prometheus.MustNewConstMetric(prometheus.NewDesc(s.name, s.help, nil, nil), s.kind, s.value)
		}
	})
}
