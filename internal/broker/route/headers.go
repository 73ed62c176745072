package route

import (
	"fmt"
	"strings"

	"github.com/weftmq/weft/internal/message"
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
	bindings bucket
	rules    []rule // In the order of bindings.
}

type rule struct {
	any        bool
	conditions []condition
}

type condition struct {
	name  string
	value any // Nil asks only that the header be there.
}

func (x *headersIndex) add(b *binding) {
	mode, _ := b.Args[matchArgument].(string)
	r := rule{any: strings.HasPrefix(mode, "any")}
	for name, value := range b.Args {
		if name != matchArgument && (strings.HasSuffix(mode, "-with-x") || !strings.HasPrefix(name, "x-")) {
			r.conditions = append(r.conditions, condition{name, value})
		}
	}
	x.bindings.add(b)
	x.rules = append(x.rules, r)
}

func (x *headersIndex) remove(b *binding) {
	last := len(x.rules) - 1
	x.rules[b.slot], x.rules = x.rules[last], x.rules[:last]
	x.bindings.remove(b)
}

func (x *headersIndex) match(m *message.Message, _ string, r *Result) {
	r.ByKey = false
	for i := range x.rules {
		if x.rules[i].matches(m) {
			r.follow(x.bindings[i])
		}
	}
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
