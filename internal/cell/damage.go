package cell

import (
	"errors"
	"slices"
	"time"

	"go.etcd.io/raft/v3"

	"github.com/weftmq/weft/internal/store"
)

// scrubInterval lies between two readings of all live bodies. The first is at the start of a life.
const scrubInterval = 24 * time.Hour

// A node with a damaged body still has a good log, so it goes on voting. It does not
// lead if another can, and gives up its data only when the leader says that all the
// others are up to date. If every node is damaged, one leads and skips what it lacks.

func (l *life) scrub() {
	for {
		if err, damage := l.replica.Scrub(l.ctx), (*store.DamageError)(nil); errors.As(err, &damage) {
			l.noteDamage(err)
			return
		}
		select {
		case <-time.After(scrubInterval):
		case <-l.ctx.Done():
			return
		}
	}
}

func (l *life) noteDamage(err error) {
	if l.damage.CompareAndSwap(nil, &err) {
		l.cell.logger.Error("this node's data is damaged; it will fetch a fresh copy when the others are all up to date", "reason", err)
	}
}

// foundDamage is called by a reader in the broker, and reports whether the reign has ended for it.
func (l *life) foundDamage(err error, r *Reign) bool {
	if l.noteDamage(err); len(l.cell.board.view().heirs()) == 0 {
		return false
	}
	r.lose()
	return true
}

func (l *life) yieldToDamage(v view) {
	damage := l.damage.Load()
	if damage == nil {
		return
	}
	if _, said := v.serving(); said.Rebuild == l.id {
		l.end(*damage)
	} else if l.role == raft.StateLeader && l.handOver == nil && len(v.heirs()) > 0 {
		l.beginHandOver("")
	}
}

// mayRebuild returns the id of a damaged voter that the cell can spare now, or 0.
func (l *life) mayRebuild(v view) uint64 {
	voters := l.roster.voters()
	unsettled := func(s seat) bool { return !v.present(s) || s.Learner != 0 || !l.upToDate(s.Voter) }
	damaged := slices.IndexFunc(voters, func(s seat) bool { return v.heard[s.Name].Damage != "" })
	if damaged < 0 || l.damage.Load() != nil || len(voters)-1 < majority(len(voters)) || slices.ContainsFunc(voters, unsettled) {
		return 0
	}
	return voters[damaged].Voter
}
