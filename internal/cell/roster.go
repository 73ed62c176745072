package cell

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// MaxNodes is the most nodes that a cell can have.
const MaxNodes = 7

// seat is a node's place in the cell. While a node that lost its data catches up,
// its seat has its old id as the voter and its new one as the learner.
type seat struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	Voter   uint64 `json:"voter,omitempty"`
	Learner uint64 `json:"learner,omitempty"`
}

// roster is a cell's membership. Each change of Raft's configuration carries the
// whole new roster, and is stored as the replica's note. It is never modified.
type roster struct {
	// Cell is drawn at founding, so two cells from one backup do not mix their logs.
	Cell     string `json:"cell"`
	Identity string `json:"identity"` // The store's.
	Seats    []seat `json:"seats"`
}

func (r roster) seat(name string) (seat, bool) {
	i := slices.IndexFunc(r.Seats, func(s seat) bool { return s.Name == name })
	if i < 0 {
		return seat{}, false
	}
	return r.Seats[i], true
}

func (r roster) without(name string) roster {
	r.Seats = slices.DeleteFunc(slices.Clone(r.Seats), func(s seat) bool { return s.Name == name })
	return r
}

func (r roster) with(s seat) roster {
	r = r.without(s.Name)
	r.Seats = append(r.Seats, s)
	slices.SortFunc(r.Seats, func(a, b seat) int { return strings.Compare(a.Name, b.Name) })
	return r
}

func (r roster) voters() []seat {
	return slices.DeleteFunc(slices.Clone(r.Seats), func(s seat) bool { return s.Voter == 0 })
}

func (r roster) confState() *pb.ConfState {
	conf := new(pb.ConfState)
	for _, s := range r.Seats {
		if s.Voter != 0 {
			conf.Voters = append(conf.Voters, s.Voter)
		}
		if s.Learner != 0 {
			conf.Learners = append(conf.Learners, s.Learner)
		}
	}
	return conf
}

// reachedBy returns the change, of one Raft id or with id 0 of none, that leads to r.
func (r roster) reachedBy(kind pb.ConfChangeType, id uint64) *pb.ConfChange {
	context, _ := json.Marshal(r) // Its fields cannot fail.
	return &pb.ConfChange{Type: kind.Enum(), NodeId: &id, Context: context}
}

func decodeNote(note []byte) (*pb.ConfChange, roster, error) {
	change, r := new(pb.ConfChange), roster{}
	err := proto.Unmarshal(note, change)
	if err == nil {
		err = json.Unmarshal(change.GetContext(), &r)
	}
	if err != nil {
		return nil, r, fmt.Errorf("reading the cell's membership: %w", err)
	}
	return change, r, nil
}

func majority(voters int) int { return voters/2 + 1 }
