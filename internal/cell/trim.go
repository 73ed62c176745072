package cell

import (
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"
)

// budget is the most log that is kept for a node that is behind. Past it, the node gets a snapshot.
type budget struct {
	bytes   int64
	records int // Each takes 32 bytes of memory.
}

type budgets struct {
	away    budget
	catchUp budget // It must hold what is committed while a snapshot is on its way.
	short   budget // While this node's disk is.
}

var usualBudgets = budgets{
	away:    budget{bytes: 256 << 20, records: 250_000},
	catchUp: budget{bytes: 8 << 30, records: 1_000_000},
	short:   budget{bytes: 16 << 20, records: 250_000},
}

// trim drops what every node has. A follower keeps what its leader does, since it may be the next.
func (l *life) trim(v view) {
	within := func(b budget) uint64 { return l.replica.FloorWithin(b.bytes, b.records) }
	floor, kept := l.applied, l.cell.options.kept
	trimmed, _ := l.replica.Bounds()
	if l.role == raft.StateLeader {
		reachable := map[uint64]bool{}
		for _, r := range v.heard {
			// A node that installs a snapshot is between two lives, and will need the log since.
			reachable[r.Candidate] = r.ID != 0 || r.Fault == "" && r.Damage == ""
		}
		l.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
			b := kept.away
			if reachable[id] {
				b = kept.catchUp
			} else if p.Match != 0 && p.Match < trimmed {
				return // It will need a snapshot anyway.
			}
			floor = min(floor, max(p.Match, within(b)))
		})
	} else {
		_, said := v.serving()
		floor = max(said.Floor, within(kept.catchUp))
	}
	if l.replica.Short() != nil {
		floor = max(floor, within(kept.short))
	}
	l.replica.Trim(min(floor, l.applied))
}
