// Package definitions reads and writes RabbitMQ's definitions files: users,
// virtual hosts, permissions, policies, parameters, exchanges, queues and
// bindings as JSON.
//
// An import is one commit. It makes all that its files hold or nothing, and
// names each entry at fault with its line. No message quotes a password.
package definitions

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/catalog"
)

const (
	// maxFindings bounds the problems, and the warnings, that are kept of one import.
	maxFindings = 1000
	// maxListed bounds the problems in the text of an Error.
	maxListed = 20
)

// Place is where an entry stands.
type Place struct {
	File  string
	Line  int    // Zero for the whole file.
	Entry string // Such as `queue "orders"`; empty for the whole file.
}

// Finding is a problem or a warning.
type Finding struct {
	Place
	Reason string
}

// String returns "FILE:LINE: ENTRY: REASON", or "line LINE: ..." for a file with no name.
func (f Finding) String() string {
	var parts []string
	switch {
	case f.File != "" && f.Line > 0:
		parts = append(parts, fmt.Sprintf("%s:%d", f.File, f.Line))
	case f.File != "":
		parts = append(parts, f.File)
	case f.Line > 0:
		parts = append(parts, fmt.Sprint("line ", f.Line))
	}
	if f.Entry != "" {
		parts = append(parts, f.Entry)
	}
	return strings.Join(append(parts, f.Reason), ": ")
}

// Error reports files that are refused for what they say. It is also a *catalog.Invalid.
type Error struct {
	Problems []Finding
	NotJSON  bool
}

func (e *Error) Error() string {
	var lines []string
	for _, problem := range e.Problems[:min(len(e.Problems), maxListed)] {
		lines = append(lines, problem.String())
	}
	if len(e.Problems) > maxListed {
		lines = append(lines, "and more problems")
	}
	return strings.Join(lines, "\n")
}

func (e *Error) Unwrap() error { return &catalog.Invalid{Reason: e.Error()} }

// findings gathers what reading or importing turns up.
type findings struct {
	problems, warnings []Finding
}

func (f *findings) refuse(at Place, format string, args ...any) {
	if len(f.problems) < maxFindings {
		f.problems = append(f.problems, Finding{at, fmt.Sprintf(format, args...)})
	}
}

func (f *findings) warn(at Place, format string, args ...any) {
	if len(f.warnings) < maxFindings {
		f.warnings = append(f.warnings, Finding{at, fmt.Sprintf(format, args...)})
	}
}

func (f *findings) err() error {
	if len(f.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(f.problems, func(a, b Finding) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	return &Error{Problems: f.problems}
}
