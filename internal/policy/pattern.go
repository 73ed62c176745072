package policy

import (
	"fmt"
	"regexp"
	"time"

	"github.com/dlclark/regexp2/v2"
)

const (
	maxPatternBytes = 4096
	// matchTimeout bounds a pattern that backtracks. A name that takes longer does not match.
	matchTimeout = 50 * time.Millisecond
)

// Pattern is a Perl-style regular expression that is not anchored. It is safe
// for concurrent use.
type Pattern struct {
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp // Only for what linear cannot express, such as (?!amq\.).
}

// CompilePattern reads a pattern. An empty one matches every name.
func CompilePattern(pattern string) (*Pattern, error) {
	if len(pattern) > maxPatternBytes {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", len(pattern), maxPatternBytes)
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
	return matched && err == nil
}
