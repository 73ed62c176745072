package auth

import (
	"fmt"

	"github.com/weftmq/weft/internal/pcre"
)

// Op is a kind of right over a queue or an exchange.
type Op uint8

// The three rights, with RabbitMQ's meaning.
const (
	Configure Op = iota // Declare or delete.
	Write               // Publish to an exchange, or bind to it or to a queue.
	Read                // Consume from or purge a queue, or bind from an exchange.
)

// String returns the right's name in lower case.
func (op Op) String() string {
	return [...]string{
		"configure", "write", "read", "browse", "createAddress", "createDurableQueue", "deleteDurableQueue", "createNonDurableQueue",
	}[op]
}

// Permission holds one unanchored, Perl-style pattern of resource names for
// each right. An empty pattern grants nothing.
type Permission struct {
	Configure, Write, Read string
}

// Access is a user's rights in one virtual host.
type Access struct {
	rules  [Read + 1]rule
	groups *groupRights               // If set, it decides instead of rules.
	topics map[string]*[Read + 1]rule // By exchange.
}

// rule is a compiled pattern. The zero value denies.
type rule struct {
	all     bool
	pattern *pcre.Pattern
	// forClient is the pattern's text, if that has a clientVariable.
	forClient string
}

var fullAccess = &Access{rules: [...]rule{{all: true}, {all: true}, {all: true}}}

func newAccess(p Permission) (*Access, error) {
	access := new(Access)
	for op, pattern := range [...]string{Configure: p.Configure, Write: p.Write, Read: p.Read} {
		var err error
		if access.rules[op], err = compileRule(pattern); err != nil {
			return nil, fmt.Errorf("%s: %w", Op(op), err)
		}
	}
	return access, nil
}

// CheckPattern reports why pattern cannot serve in a Permission.
func CheckPattern(pattern string) error {
	_, err := compileRule(pattern)
	return err
}

func compileRule(pattern string) (rule, error) {
	if pattern == "" || pattern == ".*" {
		return rule{all: pattern != ""}, nil
	}
	compiled, err := pcre.Compile(pattern)
	return rule{pattern: compiled}, err
}

// Allows reports whether the user has the right op over the named exchange.
// It is free for the pattern ".*" and runs a match for any other, so a caller
// on a hot path remembers the answer.
func (a *Access) Allows(op Op, exchange string) bool {
	if a.groups != nil {
		return a.groups.allowsExchange(op, exchange)
	}
	return a.matches(op, exchange)
}

func (a *Access) matches(op Op, resource string) bool { return a.rules[op].matches(resource) }

func (r *rule) matches(resource string) bool {
	if r.pattern == nil {
		return r.all
	}
	return r.pattern.Matches(resource)
}
