// Package pcre matches the Perl-style patterns of RabbitMQ's policies and permissions.
package pcre

import (
	"fmt"
	"regexp"
	"time"

	"github.com/dlclark/regexp2/v2"
)

const (
	maxPatternBytes = 4096
	// matchTimeout bounds a pattern that backtracks. A name that takes longer, twice, does not match.
	matchTimeout = 50 * time.Millisecond
)

// Pattern is a Perl-style regular expression that is not anchored. It is safe
// for concurrent use.
type Pattern struct {
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp // Only for what linear cannot express, such as (?!amq\.).
}

// Compile reads a pattern. An empty one matches every name.
func Compile(pattern string) (*Pattern, error) {
	if len(pattern) > maxPatternBytes {
		return nil, fmt.Errorf("the pattern has %d bytes, and the limit is %d", len(pattern), maxPatternBytes)
	}
	if linear, err := regexp.Compile(pattern); err == nil {
		return &Pattern{linear: linear}, nil
	}
	backtracking, err := regexp2.Compile(pattern, regexp2.RE2) // The option adds [[:alpha:]] and (?P<name>).
	if err != nil {
		return nil, err
	}
	backtracking.MatchTimeout = matchTimeout
	return &Pattern{backtracking: backtracking}, nil
}

// Matches reports whether the pattern is found in name.
func (p *Pattern) Matches(name string) bool {
	if p.linear != nil {
		return p.linear.MatchString(name)
	}
	matched, err := p.backtracking.MatchString(name)
	if err != nil { // The timeout is by the clock, so a pause of the whole process also trips it.
		matched, err = p.backtracking.MatchString(name)
	}
	return matched && err == nil
}
