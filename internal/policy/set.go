package policy

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
)

// Set is the policies of one virtual host. It never changes, and is safe for
// concurrent use. A nil Set has no policies.
type Set struct {
	policies, operator ranking
	merged             sync.Map // From [2]*rule to a definition, which all that they govern share.
}

// ranking holds for each Kind the rules that can govern it, the strongest first.
type ranking [kindCount][]*rule

// NewSet compiles policies. Between equal priorities, the name that sorts first wins.
func NewSet(policies, operator []Policy) (*Set, error) {
	s := new(Set)
	if err := cmp.Or(s.policies.fill(policies, false), s.operator.fill(operator, true)); err != nil {
		return nil, err
	}
	return s, nil
}

func (ranks *ranking) fill(policies []Policy, operator bool) error {
	for _, p := range policies {
		r, _, err := compile(p, operator)
		if err != nil {
			return fmt.Errorf("policy %q: %w", p.Name, err)
		}
		for kind := range ranks {
			if r.governs&(1<<kind) != 0 {
				ranks[kind] = append(ranks[kind], r)
			}
		}
	}
	for _, rules := range ranks {
		slices.SortFunc(rules, func(a, b *rule) int { return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.name, b.name)) })
	}
	return nil
}

func (ranks *ranking) first(name string, kind Kind) *rule {
	for _, r := range ranks[kind] {
		if r.pattern.Matches(name) {
			return r
		}
	}
	return nil
}

// Effective is what governs one queue or exchange: at most one policy and one
// operator policy, and their definitions merged.
type Effective struct {
	Policy, OperatorPolicy string
	Definition             map[string]any // Shared, so not to be changed. Nil if nothing matches.
}

// Equal reports whether both name the same policies and define the same.
func (e Effective) Equal(other Effective) bool {
	return e.Policy == other.Policy && e.OperatorPolicy == other.OperatorPolicy &&
		maps.EqualFunc(e.Definition, other.Definition, reflect.DeepEqual)
}

// Match finds what governs a queue or an exchange.
func (s *Set) Match(name string, kind Kind) Effective {
	if s == nil {
		return Effective{}
	}
	switch p, op := s.policies.first(name, kind), s.operator.first(name, kind); {
	case p == nil && op == nil:
		return Effective{}
	case op == nil:
		return Effective{Policy: p.name, Definition: p.definition}
	case p == nil:
		return Effective{OperatorPolicy: op.name, Definition: op.definition}
	default:
		return Effective{p.name, op.name, s.merge(p, op)}
	}
}

func (s *Set) merge(p, op *rule) map[string]any {
	if known, ok := s.merged.Load([2]*rule{p, op}); ok {
		return known.(map[string]any)
	}
	definition := maps.Clone(p.definition)
	for name, value := range op.definition {
		if own, both := definition[name]; both {
			value = keys[name].merge(own, value)
		}
		definition[name] = value
	}
	s.merged.Store([2]*rule{p, op}, definition)
	return definition
}
