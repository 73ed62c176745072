package cell

import (
	"errors"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weftmq/weft/internal/store"
)

// work runs do on all that has gathered in a mailbox, until the life ends.
func (l *life) work(from *mailbox[*pb.Message], do func([]*pb.Message) error) {
	for {
		select {
		case <-from.filled:
		case <-l.ctx.Done():
			return
		}
		messages := from.take()
		if err := do(messages); err != nil {
			l.end(err)
			return
		}
		for _, m := range messages {
			l.answer(m.GetResponses())
		}
	}
}

// answer sends what had to wait for the disk.
func (l *life) answer(responses []*pb.Message) {
	for _, m := range responses {
		if m.GetTo() == l.id {
			l.done.put(m)
		} else {
			l.cell.mesh.send(m) // The leader asks again if this is lost.
		}
	}
}

// appendAll makes the votes and entries of messages durable, the entries with one sync.
func (l *life) appendAll(messages []*pb.Message) error {
	l.appending.start()
	defer l.appending.stop()
	state := l.cell.state
	var records []store.Record
	for _, m := range messages {
		if m.GetTerm() != 0 {
			state.Term, state.Vote = m.GetTerm(), m.GetVote()
		}
		for _, e := range m.GetEntries() {
			records = append(records, store.Record{Term: e.GetTerm(), Index: e.GetIndex(), Data: e.GetData(), IsNote: e.GetType() != pb.EntryNormal})
		}
	}
	if err := l.cell.saveState(state); err != nil || len(records) == 0 {
		return err
	}
	if l.replica == nil {
		return errors.New("entries came before the cell's data")
	}
	return l.replica.Append(l.ctx, records)
}

func (l *life) applyAll(messages []*pb.Message) error {
	if len(messages) == 0 {
		return nil
	}
	l.applying.start()
	defer l.applying.stop()
	entries := messages[len(messages)-1].GetEntries()
	return l.replica.Apply(entries[len(entries)-1].GetIndex())
}

// stepDone tells Raft what the disk has finished.
func (l *life) stepDone(m *pb.Message) error {
	if m.GetFrom() == raft.LocalApplyThread {
		for _, e := range m.GetEntries() {
			if l.applied = e.GetIndex(); e.GetType() == pb.EntryNormal {
				continue
			}
			change, r, err := decodeNote(e.GetData())
			if err != nil {
				return err
			}
			l.raft.ApplyConfChange(change)
			l.setRoster(r)
		}
	}
	_ = l.raft.Step(m) // It refuses only its own answer from a node that is no member.
	return nil
}

// stalled returns how long the appender or the applier has been waiting for the disk.
func (l *life) stalled() time.Duration { return max(l.appending.elapsed(), l.applying.elapsed()) }

// stopwatch shows other goroutines how long one has been at a task.
type stopwatch struct{ since atomic.Int64 }

func (s *stopwatch) start() { s.since.Store(int64(sinceStart())) }
func (s *stopwatch) stop()  { s.since.Store(0) }

func (s *stopwatch) elapsed() time.Duration {
	if since := s.since.Load(); since != 0 {
		return sinceStart() - time.Duration(since)
	}
	return 0
}
