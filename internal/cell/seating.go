package cell

import (
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
)

// reseat takes one step towards each seat's voter being the node that is heard under its name.
func (l *life) reseat(v view) {
	if !l.mayChange() || l.cell.operations.Load() > 0 {
		return
	}
	for _, s := range l.roster.Seats {
		r := v.heard[s.Name]
		if r.ID == 0 || v.foreign(r) || r.ID == s.Voter && s.Learner == 0 {
			continue
		}
		var (
			kind pb.ConfChangeType
			id   uint64
		)
		switch {
		case s.Learner == 0:
			kind, id, s.Learner = pb.ConfChangeAddLearnerNode, r.ID, r.ID
			l.cell.logger.Info("a node is catching up", "node", s.Name)
		case s.Learner != r.ID:
			kind, id, s.Learner = pb.ConfChangeRemoveNode, s.Learner, 0
		case !l.upToDate(r.ID):
			continue
		case s.Voter != 0: // The lost voter goes first, or a majority would have to be larger.
			kind, id, s.Voter = pb.ConfChangeRemoveNode, s.Voter, 0
		default:
			kind, id, s.Voter, s.Learner = pb.ConfChangeAddNode, r.ID, r.ID, 0
			l.cell.logger.Info("a node has caught up, and gets its vote", "node", s.Name)
		}
		l.change(l.roster.with(s).reachedBy(kind, id))
		return
	}
}

// mayChange reports whether Raft would take a change of members, and the roster is the latest.
func (l *life) mayChange() bool {
	return l.role == raft.StateLeader && l.handOver == nil && l.applied >= l.changeIndex
}

func (l *life) change(change *pb.ConfChange) {
	if l.raft.ProposeConfChange(change) == nil {
		l.flush() // Sets changeIndex.
	}
}

func (l *life) upToDate(id uint64) (current bool) {
	l.raft.WithProgress(func(of uint64, _ raft.ProgressType, p tracker.Progress) {
		current = current || of == id && p.State == tracker.StateReplicate && p.Match >= l.settledIndex
	})
	return current
}
