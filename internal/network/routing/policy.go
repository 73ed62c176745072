package routing

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Direction says which way messages may cross a link.
type Direction byte

// The directions, as the dialling broker sees them.
const (
	Both    Direction = iota // Either way.
	Outward                  // Only from the dialling broker.
	Inward                   // Only to the dialling broker.
)

// Policy says which messages may cross a link. The zero value permits all.
// It never restricts routing's own traffic, nor [Machine.UnfilteredPath].
type Policy struct {
	// A [Subject] may cross if it matches no Exclude pattern, and Include is empty or
	// has a pattern that it matches. See [ValidatePattern] for the syntax.
	Include, Exclude []string
	Direction        Direction
	// MaxHops, unless 0, lets the link be only one of a path's first MaxHops links.
	MaxHops int
}

// Validate reports the first thing that is wrong with the policy.
func (p Policy) Validate() error {
	if p.Direction > Inward {
		return fmt.Errorf("unknown direction %d", p.Direction)
	}
	if p.MaxHops < 0 || p.MaxHops > MaxBrokers {
		return fmt.Errorf("hop limit %d is not between 0 and %d", p.MaxHops, MaxBrokers)
	}
	for _, patterns := range [][]string{p.Include, p.Exclude} {
		if len(patterns) > MaxPatterns {
			return fmt.Errorf("%w: %d patterns, limit %d", ErrLimit, len(patterns), MaxPatterns)
		}
		for _, pattern := range patterns {
			if err := ValidatePattern(pattern); err != nil {
				return err
			}
		}
	}
	return nil
}

// ValidatePattern reports why pattern cannot be a filter. A pattern is words
// joined by dots, in which the word * stands for any one word and the word #
// for any number of them, none included. It may start with [QueuePrefix] or
// [TopicPrefix].
func ValidatePattern(pattern string) error {
	_, words := splitPattern(pattern)
	if words == "" {
		return errors.New("a pattern cannot be empty")
	}
	if len(pattern) > MaxNameBytes {
		return fmt.Errorf("%w: a pattern of %d bytes, limit %d", ErrLimit, len(pattern), MaxNameBytes)
	}
	for word := range strings.SplitSeq(words, ".") {
		// "orders*" would match only itself, which nobody who writes it means.
		if len(word) > 1 && strings.ContainsAny(word, "*#") {
			return fmt.Errorf("pattern %q: * and # must stand alone between dots, as in \"orders.*\"", pattern)
		}
	}
	return nil
}

func (p Policy) equal(q Policy) bool {
	return p.Direction == q.Direction && p.MaxHops == q.MaxHops && p.sameFilter(q)
}

func (p Policy) sameFilter(q Policy) bool {
	return slices.Equal(p.Include, q.Include) && slices.Equal(p.Exclude, q.Exclude)
}

func (p Policy) filters() bool { return len(p.Include)+len(p.Exclude) > 0 }

func (p Policy) permitsTravel(fromDialler bool) bool {
	return p.Direction == Both || (p.Direction == Outward) == fromDialler
}

// matches backtracks only to the latest #, so its cost is at most the product
// of the two word counts. An offset past the end of a string means no words are left.
func matches(pattern, name string) bool {
	p, n := 0, 0
	retryP, retryN := -1, 0
	for n <= len(name) {
		if p <= len(pattern) {
			want, nextP := wordAt(pattern, p)
			if want == "#" {
				p, retryP, retryN = nextP, nextP, n
				continue
			}
			if got, nextN := wordAt(name, n); want == "*" || want == got {
				p, n = nextP, nextN
				continue
			}
		}
		if retryP < 0 {
			return false
		}
		_, retryN = wordAt(name, retryN)
		p, n = retryP, retryN
	}
	for p <= len(pattern) {
		var want string
		if want, p = wordAt(pattern, p); want != "#" {
			return false
		}
	}
	return true
}

func wordAt(s string, offset int) (word string, next int) {
	word, _, _ = strings.Cut(s[offset:], ".")
	return word, offset + len(word) + 1
}

// Gate is the policy of one of this broker's own links, as seen from this end.
// It is immutable, so a relay may keep it and ask it from any goroutine. The
// zero Gate permits everything.
type Gate struct {
	policy  Policy
	dialled bool
}

// PermitsSending reports whether a subject's messages may leave over the link.
func (g Gate) PermitsSending(s Subject) bool {
	return s.Kind == Exempt || g.policy.permitsTravel(g.dialled) && g.policy.permits(s)
}

// PermitsReceiving reports whether a subject's messages may arrive over the link.
func (g Gate) PermitsReceiving(s Subject) bool {
	return s.Kind == Exempt || g.policy.permitsTravel(!g.dialled) && g.policy.permits(s)
}

// Gate returns the policy of one of this broker's links. It can change whenever
// [Output.TopologyChanged] is set.
//
// For a link that is not up, and for an accepted link whose dialler has not yet
// announced it, Gate returns the zero Gate and false. A relay may let frames
// through in the second case, since the dialling end always knows the policy.
func (m *Machine) Gate(link LinkID) (Gate, bool) {
	n := m.neighbours[link]
	if n == nil {
		return Gate{}, false
	}
	if d := m.dialOf(link); d != nil {
		return Gate{policy: d.policy, dialled: true}, true
	}
	if s := m.states[n.peer]; s != nil && s.profile != nil {
		for _, a := range s.profile.links {
			if a.id == link && a.dialled() {
				return Gate{policy: a.policy}, true
			}
		}
	}
	return Gate{}, false
}
