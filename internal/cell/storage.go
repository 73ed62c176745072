package cell

import (
	"errors"
	"fmt"
	"log/slog"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weftmq/weft/internal/store"
)

// storage shows Raft a life's replica. With no replica the log is empty, and since
// no log starts at index 1, the leader then offers a snapshot.
type storage struct{ *life }

// unreadable is a panic that ends a life. Raft itself would panic on the error.
type unreadable struct{ error }

func (s storage) InitialState() (*pb.HardState, *pb.ConfState, error) {
	state, commit := s.cell.state, s.applied
	if s.replica != nil {
		// A change of members is proposed only once the one before is committed. A node
		// that forgot that could count votes by members that are two changes old.
		if notes := s.replica.Notes(); len(notes) > 1 {
			commit = max(commit, notes[len(notes)-2])
		}
		if term, _ := s.replica.Term(s.last); term > state.Term { // It came with a snapshot.
			state.Term, state.Vote = term, raft.None
		}
	}
	return &pb.HardState{Term: &state.Term, Vote: &state.Vote, Commit: &commit}, s.roster.confState(), nil
}

func (s storage) bounds() (floor, last uint64) {
	if s.replica == nil {
		return 0, 0
	}
	return s.replica.Bounds()
}

func (s storage) FirstIndex() (uint64, error) {
	floor, _ := s.bounds()
	return floor + 1, nil
}

func (s storage) LastIndex() (uint64, error) {
	_, last := s.bounds()
	return last, nil
}

func (s storage) Term(index uint64) (uint64, error) {
	if floor, _ := s.bounds(); index < floor {
		return 0, raft.ErrCompacted
	} else if index == 0 {
		return 0, nil
	}
	if s.replica != nil {
		if term, err := s.replica.Term(index); err == nil {
			return term, nil
		}
	}
	return 0, raft.ErrUnavailable
}

func (s storage) Entries(low, high, maxBytes uint64) ([]*pb.Entry, error) {
	if s.replica == nil {
		return nil, raft.ErrUnavailable
	}
	records, err := s.replica.Records(low, high-1, maxBytes)
	if errors.Is(err, store.ErrNotInLog) {
		return nil, raft.ErrCompacted
	} else if err != nil {
		panic(unreadable{err})
	}
	entries := make([]*pb.Entry, len(records))
	for i := range records {
		r := &records[i]
		entries[i] = &pb.Entry{Term: &r.Term, Index: &r.Index, Data: r.Data}
		if r.IsNote {
			entries[i].Type = pb.EntryConfChange.Enum()
		}
	}
	return entries, nil
}

// Snapshot only names one. The copy that is sent for it is taken a little later.
func (s storage) Snapshot() (*pb.Snapshot, error) {
	term, err := s.Term(s.applied)
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: new(s.applied), Term: &term, ConfState: s.roster.confState()}}, err
}

// raftLogger keeps Raft's chatter at the debug level. Its panics stay panics.
type raftLogger struct {
	raft.Logger
	logger *slog.Logger
}

func newRaftLogger(logger *slog.Logger) raftLogger {
	return raftLogger{&raft.DefaultLogger{Logger: slog.NewLogLogger(logger.Handler(), slog.LevelDebug)}, logger}
}

func (l raftLogger) Errorf(format string, args ...any) {
	l.logger.Error("Raft reports an error", "reason", fmt.Sprintf(format, args...))
}
