package cell

import (
	"cmp"
	"slices"

	"github.com/weftmq/weft/internal/store"
)

// report is what a node says of itself. Unknown fields are skipped, so it can grow.
type report struct {
	Address string        `json:"address"`
	Listed  []string      `json:"listed"` // The nodes in its settings, sorted.
	Holds   store.Holding `json:"holds"`
	ID      uint64        `json:"id,omitempty"` // 0 while it takes no part in Raft.
	// Candidate is the id that it has also while it takes no part, as before the cell is founded.
	Candidate uint64 `json:"candidate,omitempty"`
	Cell      string `json:"cell,omitempty"`
	Term      uint64 `json:"term,omitempty"`
	Floor     uint64 `json:"floor,omitempty"`
	Last      uint64 `json:"last,omitempty"`
	Applied   uint64 `json:"applied,omitempty"`
	Short     string `json:"short,omitempty"`  // Why its disk takes no more.
	Damage    string `json:"damage,omitempty"` // What it cannot read.
	Fault     string `json:"fault,omitempty"`  // Why else it takes no part.

	// Namesake is all that a caller is told whose name another process is using.
	Namesake bool `json:"namesake,omitempty"`

	// Only a leader says these.
	Reign   uint64 `json:"reign,omitempty"` // Counts its reigns, and is 0 unless it serves clients.
	Seats   []seat `json:"seats,omitempty"`
	Rebuild uint64 `json:"rebuild,omitempty"` // A damaged node that the cell can do without.
	// behind is the ids that need a snapshot. Only the leader itself asks.
	behind []uint64
}

// view is all that a node knows of the cell at one moment.
type view struct {
	node   string
	roster roster
	heard  map[string]report // By name, its own too.
	missed map[string]string // Why the last attempt to reach a node failed.
}

func (v view) own() report { return v.heard[v.node] }

// foreign reports whether a node belongs to another cell than this one does.
func (v view) foreign(r report) bool {
	return r.Cell != "" && v.roster.Cell != "" && r.Cell != v.roster.Cell
}

// serving returns the leader that takes clients, or "".
func (v view) serving() (leader string, said report) {
	for name, r := range v.heard {
		if r.Reign != 0 && r.Term >= max(said.Term, v.own().Term) && !v.foreign(r) {
			leader, said = name, r
		}
	}
	return leader, said
}

// present reports whether a seat's voter is heard and takes part.
func (v view) present(s seat) bool { return s.Voter != 0 && v.heard[s.Name].ID == s.Voter }

// absent returns the voters that are not present.
func (v view) absent() []seat { return slices.DeleteFunc(v.roster.voters(), v.present) }

// holders returns the names of the nodes that have a kind of data, sorted.
func (v view) holders(kind store.Holding) (names []string) {
	for name, r := range v.heard {
		if r.Holds == kind {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// heirs returns the other voters that could lead, the furthest on first.
func (v view) heirs() []seat {
	heirs := slices.DeleteFunc(v.roster.voters(), func(s seat) bool {
		return s.Name == v.node || !v.present(s) || v.heard[s.Name].Damage != "" || slices.Contains(v.own().behind, s.Voter)
	})
	slices.SortStableFunc(heirs, func(a, b seat) int {
		x, y := v.heard[a.Name], v.heard[b.Name]
		return cmp.Or(cmp.Compare(len(x.Short), len(y.Short)), cmp.Compare(y.Last, x.Last))
	})
	return heirs
}
