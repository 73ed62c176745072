package cell

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/raft/v3"

	"github.com/weftmq/weft/internal/chans"
)

const (
	// maxStall is how long a leader's disk may take over one write before another node should lead.
	maxStall = 5 * time.Second
	// windUpTime is how long a broker may take to close, before its commits are cut off.
	windUpTime = 10 * time.Second
	// handOverTime is how long an heir has to take over, before the leader goes on.
	handOverTime = 2 * electionTicks * tickInterval
)

// leadership is the part of a life that concerns leading.
type leadership struct {
	reign     *Reign
	reignOver chan struct{} // Closed when the reign's broker and store are closed.
	handOver  *handOver

	// changeIndex is an index that must be applied before the members can change again.
	changeIndex uint64
	// settledIndex was applied a tick ago. A node that has it is up to date.
	settledIndex uint64
	rebuild      uint64             // The id of a damaged node that may give up its data.
	office       context.Context    // Ends with this term as leader.
	leaveOffice  context.CancelFunc // nil unless the node leads.
}

// handOver is a leader's attempt to have another node lead.
type handOver struct {
	heir     string // "" for the best there is.
	asked    bool   // Raft has been told, after the reign's end.
	deadline time.Time
}

type proposal struct {
	reign *Reign
	data  []byte
}

// changeOffice is called when the term or this node's role has changed.
func (l *life) changeOffice() {
	if l.leaveOffice != nil {
		l.leaveOffice()
		l.leaveOffice = nil
	}
	if l.reign != nil && !chans.IsClosed(l.reign.lost) {
		l.reign.lose()
		l.cell.logger.Warn("this node no longer leads the cell", "reason", l.cell.Route().whyNotLocal())
	}
	l.handOver, l.rebuild = nil, 0
	if l.role == raft.StateLeader {
		l.cell.founded = false
		l.office, l.leaveOffice = context.WithCancel(l.ctx)
		l.changeIndex, l.settledIndex = l.last, l.last
	}
	l.publish()
}

// govern begins a reign or goes on with a hand-over, if it is time.
func (l *life) govern() {
	switch h := l.handOver; {
	case l.role != raft.StateLeader:
	case h != nil:
		l.continueHandOver(h)
	case l.reign != nil || !l.leaveBy.IsZero():
	case l.damage.Load() != nil && len(l.cell.board.view().heirs()) > 0:
		l.beginHandOver("")
	case l.applied == l.last:
		l.beginReign()
	}
}

func (l *life) beginReign() {
	c := l.cell
	c.reigns++
	r := &Reign{Term: l.term, number: c.reigns, board: c.board, ending: make(chan struct{}), lost: make(chan struct{})}
	r.commits = l.replica.Lead(l.term,
		func(data []byte) { l.proposals.put(proposal{r, data}) },
		func(damage error) bool { return l.foundDamage(damage, r) })
	r.Store = r.commits.Store
	over := make(chan struct{})
	l.reign, l.reignOver = r, over
	l.askLease()
	go func() {
		defer close(over)
		err := c.options.Lead(r)
		if !chans.IsClosed(r.ending) {
			c.fail(cmp.Or(err, errors.New("the broker stopped by itself")))
			<-r.ending // Or the next reign would fail in the same way at once.
		} else if err != nil {
			c.logger.Warn("the broker did not close cleanly", "reason", err)
		}
		_ = r.Store.Close() // A reign's store only waits for its commits.
		r.lose()
	}()
}

func (l *life) reignEnded() { l.reign, l.reignOver = nil, nil }

// stopLeading ends the reign at once, and waits for its broker.
func (l *life) stopLeading() {
	if l.reign != nil {
		l.reign.lose()
		<-l.reignOver
	}
}

func (l *life) proposeAll() {
	for _, p := range l.proposals.take() {
		if p.reign == l.reign && !chans.IsClosed(p.reign.lost) && l.raft.Propose(p.data) != nil {
			p.reign.lose()
		}
	}
}

// askLease has Raft ask a majority whether this node still leads.
func (l *life) askLease() {
	l.raft.ReadIndex(binary.BigEndian.AppendUint64(nil, uint64(sinceStart())))
}

func (l *life) renewLease(request []byte) {
	if l.reign != nil {
		l.reign.renew(time.Duration(binary.BigEndian.Uint64(request)))
	}
}

func (l *life) tickAsLeader(v view) {
	if l.reign != nil {
		if l.ticks%heartbeatTicks == 0 {
			l.askLease()
		}
		l.reign.commits.SetShort(l.shortage(v))
	}
	if l.stalled() > maxStall && l.handOver == nil && len(v.heirs()) > 0 {
		l.cell.logger.Warn("this node's disk has stalled, so it hands over", "for", l.stalled().Round(time.Second))
		if l.beginHandOver(""); l.reign != nil {
			l.reign.lose()
		}
	}
	l.reseat(v)
	l.rebuild = l.mayRebuild(v)
	l.settledIndex = l.applied
}

// shortage returns why producers must wait: the leader's disk is short, or too many others are for a majority.
func (l *life) shortage(v view) (reason error) {
	if err := l.replica.Short(); err != nil {
		return err
	}
	voters, roomy := l.roster.voters(), 0
	for _, s := range voters {
		if short := v.heard[s.Name].Short; short != "" {
			reason = fmt.Errorf("on node %s, %s", s.Name, short)
		} else if v.present(s) {
			roomy++
		}
	}
	if roomy >= majority(len(voters)) {
		return nil
	}
	return reason
}

func (l *life) beginHandOver(heir string) {
	l.handOver = &handOver{heir: heir, deadline: time.Now().Add(windUpTime)}
	if l.reign != nil {
		l.reign.wind()
	}
}

// continueHandOver names the heir only when the broker can say nothing more, since
// an heir does not wait for the lease to end.
func (l *life) continueHandOver(h *handOver) {
	late := time.Now().After(h.deadline)
	switch {
	case h.asked:
		if late {
			l.handOver = nil
		}
		return
	case l.reign != nil && late:
		l.reign.lose()
	case l.reign != nil && !chans.IsClosed(l.reign.lost):
		return
	}
	heirs := l.cell.board.view().heirs()
	if len(heirs) == 0 {
		l.handOver = nil
		return
	}
	heir := heirs[0]
	for _, s := range heirs {
		if s.Name == h.heir {
			heir = s
		}
	}
	l.cell.logger.Info("handing over", "to", heir.Name)
	h.asked, h.deadline = true, time.Now().Add(handOverTime)
	l.raft.TransferLeader(heir.Voter)
}

// leave begins the end of the node's last life.
func (l *life) leave() {
	l.leaveBy = time.Now()
	if l.role == raft.StateLeader {
		l.leaveBy = l.leaveBy.Add(windUpTime + handOverTime)
		if l.handOver == nil {
			l.beginHandOver("")
		}
	}
}

// hasLeft reports whether the cell has another leader, or will not get one from this node.
func (l *life) hasLeft() bool {
	if l.role == raft.StateLeader {
		return l.handOver == nil && l.reign == nil || time.Now().After(l.leaveBy)
	}
	if soon := time.Now().Add(handOverTime); soon.Before(l.leaveBy) {
		l.leaveBy = soon
	}
	return l.lead != raft.None || !time.Now().Before(l.leaveBy)
}
