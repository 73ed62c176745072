package route

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/selector"
)

const matchArgument = "x-match"

// CheckHeaders returns an error if args cannot bind to a headers exchange.
func CheckHeaders(args message.Table) error {
	mode, given := args[matchArgument]
	if text, _ := mode.(string); given && !map[string]bool{"all": true, "any": true, "all-with-x": true, "any-with-x": true}[text] {
		return fmt.Errorf("invalid x-match field value '%v'; expected all, any, all-with-x, or any-with-x", mode)
	}
	return nil
}

type headersIndex struct {
	rules map[*binding]*rule
	index selector.Index[*rule]
}

type rule struct {
	binding    *binding
	any        bool
	conditions []condition
}

type condition struct {
	name  string
	value any // Nil asks only that the header be there.
}

func ruleOf(b *binding) *rule {
	mode, _ := b.args[matchArgument].(string)
	r := &rule{binding: b, any: strings.HasPrefix(mode, "any")}
	for name, value := range b.args {
		if name != matchArgument && (strings.HasSuffix(mode, "-with-x") || !strings.HasPrefix(name, "x-")) {
			r.conditions = append(r.conditions, condition{name, value})
		}
	}
	return r
}

func (x *headersIndex) add(b *binding) {
	r := ruleOf(b)
	x.rules[b] = r
	x.index.Add(r, append(r.needs(), b.filter.Needs()...))
}

func (x *headersIndex) remove(b *binding) {
	x.index.Remove(x.rules[b])
	delete(x.rules, b)
}

func (x *headersIndex) match(m *message.Message, _ string, r *Result) {
	r.ByKey = false
	x.index.Candidates(m, func(candidate *rule) bool {
		if candidate.matches(m) {
			r.follow(candidate.binding)
		}
		return true
	})
}

func (r *rule) needs() (all []selector.Terms) {
	for _, c := range r.conditions {
		if terms := selector.HeaderIs(c.name, c.value); terms != nil {
			all = append(all, terms)
		} else if r.any {
			return nil
		}
	}
	if r.any && len(all) > 1 {
		return []selector.Terms{slices.Concat(all...)}
	}
	return all
}

func (r *rule) matches(m *message.Message) bool {
	for _, c := range r.conditions {
		value, ok := m.Header(c.name)
		if holds := ok && (c.value == nil || message.Equal(c.value, value)); holds == r.any {
			return holds
		}
	}
	return !r.any
}
