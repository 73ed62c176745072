package routing

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func referenceMatch(pattern, name string) bool {
	var match func(pattern, name []string) bool
	match = func(pattern, name []string) bool {
		switch {
		case len(pattern) == 0:
			return len(name) == 0
		case pattern[0] == "#":
			return match(pattern[1:], name) || len(name) > 0 && match(pattern, name[1:])
		default:
			return len(name) > 0 && (pattern[0] == "*" || pattern[0] == name[0]) && match(pattern[1:], name[1:])
		}
	}
	return match(strings.Split(pattern, "."), strings.Split(name, "."))
}

func TestMatches(t *testing.T) {
	for _, tc := range []struct {
		name, pattern, in string
		want              bool
	}{
		{"a word matches itself", "orders", "orders", true},
		{"a word is not a prefix", "orders", "orders2", false},
		{"star takes one word", "orders.*", "orders.eu", true},
		{"star takes no fewer", "orders.*", "orders", false},
		{"star takes no more", "orders.*", "orders.eu.x", false},
		{"hash takes none", "orders.#", "orders", true},
		{"hash gives words back", "#.a.b", "a.a.a.b", true},
		{"many hashes finish", strings.Repeat("#.a.", 60) + "b", strings.Repeat("a.", 120) + "c", false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := matches(tc.pattern, tc.in); got != tc.want {
				t.Errorf("matches(%q, %q) = %t", tc.pattern, tc.in, got)
			}
		})
	}
}

func TestMatchesAgreesWithTheDefinition(t *testing.T) {
	words := func(t *rapid.T, label string, from ...string) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(from), 1, 6).Draw(t, label), ".")
	}
	rapid.Check(t, func(t *rapid.T) {
		pattern := words(t, "pattern", "#", "*", "a", "b", "")
		for range 20 {
			if name := words(t, "name", "a", "b", "", "#"); matches(pattern, name) != referenceMatch(pattern, name) {
				t.Fatalf("matches(%q, %q) = %t", pattern, name, matches(pattern, name))
			}
		}
	})
}

func TestValidate(t *testing.T) {
	for _, tc := range []struct {
		name   string
		policy Policy
		want   string
	}{
		{"accepts wildcards as words", Policy{Include: []string{"a.*.#"}, Exclude: []string{"#"}, MaxHops: 3}, ""},
		{"refuses an empty pattern", Policy{Include: []string{""}}, "empty"},
		{"refuses a wildcard inside a word", Policy{Exclude: []string{"orders*"}}, `"orders*"`},
		{"refuses a long pattern", Policy{Include: []string{strings.Repeat("a", MaxNameBytes+1)}}, "limit 255"},
		{"refuses too many patterns", Policy{Include: slices.Repeat([]string{"a"}, MaxPatterns+1)}, "limit 1024"},
		{"refuses an unknown direction", Policy{Direction: 3}, "direction"},
		{"refuses a negative hop limit", Policy{MaxHops: -1}, "hop limit"},
	} {
		t.Run(tc.name, func(t *testing.T) { wantError(t, tc.policy.Validate(), tc.want) })
	}
}

// wantError expects an error that holds text, or none if text is empty.
func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want %q", err, text)
	}
}

func TestBothEndsOfALinkGateItAlike(t *testing.T) {
	w := newWorld(t, 1, 2)
	a, b := w.nodes[0], w.nodes[1]
	c := a.dial(b, Policy{Include: []string{"orders.*"}, Direction: Outward})
	c.connect()
	if _, known := b.m.Gate(c.dialler.id); known {
		t.Error("the acceptor knows the policy before it was announced")
	}
	w.settle()
	near, _ := a.m.Gate(c.dialler.id)
	far, _ := b.m.Gate(c.dialler.id)
	if !near.PermitsSending(Subject{Name: "orders.eu"}) || !far.PermitsReceiving(Subject{Name: "orders.eu"}) {
		t.Error("an included name is stopped")
	}
	if near.PermitsSending(Subject{Name: "logs"}) || far.PermitsReceiving(Subject{Name: "logs"}) {
		t.Error("a name that is not included passes")
	}
	if near.PermitsReceiving(Subject{Name: "orders.eu"}) || far.PermitsSending(Subject{Name: "orders.eu"}) {
		t.Error("a name passes the wrong way")
	}
}
