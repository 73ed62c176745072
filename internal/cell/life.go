package cell

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weftmq/weft/internal/store"
)

const (
	tickInterval   = 50 * time.Millisecond
	heartbeatTicks = 2
	// A follower waits one to two times electionTicks for a silent leader.
	electionTicks = 14

	messageBytes     = 1 << 20
	inflightMessages = 256
	inflightBytes    = 16 << 20
	applyingBytes    = 8 << 20
)

// errOver ends a life with no fault.
var errOver = errors.New("this life is over")

// life is a node's part in Raft, from one opening of its replica to the closing.
type life struct {
	cell    *Cell
	id      uint64
	replica *store.Replica // nil on a node that waits for its first snapshot.
	ctx     context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup

	toAppend, toApply, done *mailbox[*pb.Message]
	proposals               *mailbox[proposal]
	appending, applying     stopwatch
	damage                  atomic.Pointer[error] // In bodies, which leaves the log and the votes good.

	// The rest belongs to the goroutine that calls run.
	raft          *raft.RawNode
	roster        roster
	term, lead    uint64
	role          raft.StateType
	last, applied uint64
	ticks         int
	lastWord      word
	leaveBy       time.Time
	arrival       *arrival
	leadership
}

// word is a message from a leader.
type word struct {
	from, term uint64
	tick       int
}

func newLife(c *Cell, replica *store.Replica, r roster) *life {
	l := &life{
		cell: c, id: c.state.ID, replica: replica, proposals: newMailbox[proposal](),
		toAppend: newMailbox[*pb.Message](), toApply: newMailbox[*pb.Message](), done: newMailbox[*pb.Message](),
	}
	l.ctx, l.end = context.WithCancelCause(context.Background())
	if l.setRoster(r); replica != nil {
		l.applied = replica.Applied()
		_, l.last = replica.Bounds()
	}
	return l
}

func (l *life) setRoster(r roster) {
	l.roster = r
	l.cell.board.setRoster(r)
}

// run returns when the replica must be closed, with nothing left that uses it.
func (l *life) run() (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case unreadable:
			err = cause.error
		default:
			panic(cause)
		}
		l.end(errOver)
		l.cell.board.update(func(own *report) { own.ID, own.Seats, own.Rebuild = 0, nil, 0 })
		l.stopLeading()
		l.running.Wait()
	}()
	l.raft, err = raft.NewRawNode(&raft.Config{
		ID: l.id, Storage: storage{l}, Applied: l.applied, Logger: newRaftLogger(l.cell.logger),
		ElectionTick: electionTicks, HeartbeatTick: heartbeatTicks, PreVote: true, CheckQuorum: true,
		AsyncStorageWrites: true, DisableProposalForwarding: true, StepDownOnRemoval: true,
		MaxSizePerMsg: messageBytes, MaxInflightMsgs: inflightMessages, MaxInflightBytes: inflightBytes, MaxCommittedSizePerReady: applyingBytes,
	})
	if err != nil {
		return err
	}
	l.term = l.raft.BasicStatus().GetTerm()
	l.running.Go(func() { l.work(l.toAppend, l.appendAll) })
	l.running.Go(func() { l.work(l.toApply, l.applyAll) })
	if l.replica != nil {
		l.running.Go(l.scrub)
	}
	l.publish()
	l.loop()
	if err = context.Cause(l.ctx); errors.Is(err, errOver) {
		return nil
	}
	return err
}

func (l *life) loop() {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for closing := l.cell.closing; l.ctx.Err() == nil; {
		select {
		case m := <-l.cell.messages:
			for l.step(m); len(l.cell.messages) > 0 && l.ctx.Err() == nil; {
				l.step(<-l.cell.messages)
			}
		case <-l.done.filled:
			for _, m := range l.done.take() {
				if err := l.stepDone(m); err != nil {
					l.end(err)
					return
				}
			}
		case <-l.proposals.filled:
			l.proposeAll()
		case <-ticker.C:
			l.tick()
		case call := <-l.cell.calls:
			call(l)
		case <-l.reignOver:
			l.reignEnded()
		case <-closing:
			closing = nil
			l.leave()
		case <-l.ctx.Done():
			return
		}
		l.flush()
		if l.govern(); !l.leaveBy.IsZero() && l.hasLeft() {
			l.end(errOver)
		}
		l.flush()
	}
}

func (l *life) step(m *pb.Message) {
	if m.GetTo() != l.id {
		return // It is for an id that this node has given up.
	}
	if (m.GetType() == pb.MsgPreVote || m.GetType() == pb.MsgVote) && l.replica != nil && l.ticks < electionTicks && l.lead == raft.None {
		return // In its last life this node may have renewed a lease.
	}
	if m.GetType() == pb.MsgHeartbeat && m.GetTerm() >= l.raft.BasicStatus().GetTerm() {
		if _, last := (storage{l}).bounds(); m.GetCommit() > last {
			l.end(&store.DamageError{File: l.cell.options.Store.Dir, Offset: -1, Err: fmt.Errorf(
				"its log ends at record %d, but this node has acknowledged %d; it may be an old copy", last, m.GetCommit())})
			return
		}
	}
	if (m.GetType() == pb.MsgHeartbeat || m.GetType() == pb.MsgApp) && m.GetTerm() >= l.term {
		l.lastWord = word{from: m.GetFrom(), term: m.GetTerm(), tick: l.ticks}
	}
	if m.GetType() == pb.MsgApp && l.appending.elapsed() > maxStall {
		return // Its answer would wait for the disk, with one more for each heartbeat. The leader sends it again.
	}
	_ = l.raft.Step(m) // It refuses only answers from nodes that are no members.
}

// flush carries out what Raft asks for.
func (l *life) flush() {
	for l.raft.HasReady() {
		ready := l.raft.Ready()
		wasTerm, wasRole := l.term, l.role
		if !raft.IsEmptyHardState(ready.HardState) {
			l.term = ready.HardState.GetTerm()
		}
		if ready.SoftState != nil {
			l.lead, l.role = ready.SoftState.Lead, ready.SoftState.RaftState
		}
		for _, e := range ready.Entries {
			if l.last = e.GetIndex(); e.GetType() != pb.EntryNormal {
				l.changeIndex = l.last
			}
		}
		if l.term != wasTerm || l.role != wasRole {
			l.changeOffice() // Before another leader's entries can be applied.
		}
		for _, read := range ready.ReadStates {
			l.renewLease(read.RequestCtx)
		}
		for _, m := range ready.Messages {
			l.dispatch(m)
		}
	}
}

func (l *life) dispatch(m *pb.Message) {
	switch {
	case m.GetTo() == raft.LocalApplyThread:
		l.toApply.put(m)
	case m.GetTo() == raft.LocalAppendThread:
		l.toAppend.put(m)
	case m.GetType() == pb.MsgSnap:
		l.startSnapshot(m.GetTo())
	case !l.cell.mesh.send(m) && m.GetType() == pb.MsgApp:
		l.raft.ReportUnreachable(m.GetTo())
	}
}

func (l *life) tick() {
	l.ticks++
	l.raft.Tick()
	l.standInTurn()
	v := l.cell.board.view()
	l.cell.mesh.follow(v) // First, or a campaign would not reach the nodes that have just appeared.
	alone := slices.Equal(l.roster.confState().GetVoters(), []uint64{l.id})
	if (l.cell.founded || alone) && l.role == raft.StateFollower && l.lead == raft.None && len(v.absent()) == 0 {
		l.cell.founded = false
		_ = l.raft.Campaign() // No other node can lead, so there is nothing to wait for.
	}
	l.flush()
	l.cell.board.logReason(l.cell.logger)
	if l.replica == nil {
		if len(v.holders(store.HoldsReplica)) == 0 {
			l.end(errOver) // The cell may be yet to be founded after all.
		}
	} else {
		if err := l.replica.Halted(); err != nil {
			l.end(err)
		}
		l.trim(v)
		l.yieldToDamage(v)
	}
	if l.role == raft.StateLeader {
		l.tickAsLeader(v)
	}
	l.publish()
}

// standInTurn calls an election as soon as a silent leader's lease allows, where Raft
// would wait for a random time more. Voters stand in turn, so as not to split the vote.
// Nothing may hurry it: a port that refuses connections can be a firewall's doing.
func (l *life) standInTurn() {
	const slackTicks, turnTicks = 2, 3
	overdue := l.ticks - l.lastWord.tick - electionTicks - slackTicks
	if overdue < 0 || l.term != l.lastWord.term || l.role != raft.StateFollower && l.role != raft.StatePreCandidate {
		return
	}
	others := slices.DeleteFunc(l.roster.voters(), func(s seat) bool { return s.Voter == l.lastWord.from })
	if overdue == turnTicks*slices.IndexFunc(others, func(s seat) bool { return s.Voter == l.id }) {
		_ = l.raft.Campaign() // It cannot fail.
	}
}

func (l *life) publish() {
	floor, _ := storage{l}.bounds()
	var short, damage string
	if l.replica != nil {
		short = textOf(l.replica.Short())
	}
	if err := l.damage.Load(); err != nil {
		damage = textOf(*err)
	}
	behind := l.behind(floor)
	l.cell.board.update(func(own *report) {
		own.behind = behind
		own.ID, own.Cell, own.Term, own.Floor, own.Last, own.Applied = l.id, l.roster.Cell, l.term, floor, l.last, l.applied
		own.Short, own.Damage, own.Fault, own.Seats, own.Rebuild = short, damage, "", nil, 0
		if l.role == raft.StateLeader {
			own.Seats, own.Rebuild = l.roster.Seats, l.rebuild
		}
	})
}

// maxTroubleRunes keeps a report small, as an error may hold a stack.
const maxTroubleRunes = 400

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return fmt.Sprintf("%.*s", maxTroubleRunes, err.Error())
}
