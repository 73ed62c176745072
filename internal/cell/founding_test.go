package cell

import (
	"strings"
	"testing"

	"github.com/weftmq/weft/internal/store"
)

func TestFounder(t *testing.T) {
	abc := []string{"a", "b", "c"}
	blank := report{Listed: abc, Holds: store.HoldsNothing}
	single := report{Listed: abc, Holds: store.HoldsSingle}
	member := report{Listed: abc, Holds: store.HoldsReplica}
	for _, tc := range []struct {
		name            string
		heard           map[string]report
		founder, reason string
	}{
		{name: "the first of blank nodes", heard: map[string]report{"a": blank, "b": blank, "c": blank}, founder: "a"},
		{name: "the one with data", heard: map[string]report{"a": blank, "b": blank, "c": single}, founder: "c"},
		{name: "none while one is away", heard: map[string]report{"a": single, "b": blank}, reason: "does not reach c"},
		{name: "none beside a member", heard: map[string]report{"a": blank, "b": blank, "c": member}, reason: "waiting for the cell's data"},
		{name: "data is not replaced", heard: map[string]report{"a": single, "b": member}, reason: "the cell exists already on b"},
		{name: "data is not chosen from", heard: map[string]report{"a": single, "b": single, "c": blank}, reason: "nodes a, b each have"},
		{
			name:   "none with different lists",
			heard:  map[string]report{"a": blank, "b": blank, "c": {Listed: []string{"c"}, Holds: store.HoldsNothing}},
			reason: "a has a, b, c and c has c",
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			founder, err := view{node: "a", heard: tc.heard}.founder()
			if founder != tc.founder || !strings.Contains(textOf(err), tc.reason) {
				t.Errorf("got %q, %v; want %q, %q", founder, err, tc.founder, tc.reason)
			}
		})
	}
}
