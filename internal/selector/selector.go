// Package selector evaluates JMS message selectors, a subset of SQL-92.
//
// It follows ActiveMQ where that goes beyond the JMS specification: comments,
// the % operator, joining strings with +, and comparing two string properties.
// A selector reads only the fields that it names, through the message's View, so
// it works on any protocol's message. Matching takes time linear in those fields.
package selector

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/weftmq/weft/internal/message"
)

// The limits on a selector.
const (
	MaxBytes        = 32 << 10
	MaxDepth        = 128 // A run of ANDs or ORs, however long, is one level.
	MaxPatternBytes = 1024
)

// ConvertStrings is a prefix that makes a selector read a string as a number
// or a boolean when it is compared with one. STOMP has no other kind of header.
const ConvertStrings = "convert_string_expressions:"

// Selector is a parsed selector. It is immutable. A nil one matches everything.
type Selector struct {
	text     string
	root     *node
	converts bool
}

// Error says what is wrong with a selector's text.
type Error struct {
	Position int // In characters, from 1. ConvertStrings does not count.
	Problem  string
}

func (e *Error) Error() string {
	return fmt.Sprintf("invalid selector: %s at position %d", e.Problem, e.Position)
}

// Parse reads a selector. Blank text gives nil, as JMS takes it to mean none.
// The error is an *Error.
func Parse(text string) (*Selector, error) {
	source, converts := strings.CutPrefix(text, ConvertStrings)
	if strings.TrimSpace(source) == "" {
		return nil, nil
	}
	p := parser{lexer: lexer{source: source}}
	switch {
	case len(source) > MaxBytes:
		p.fail(MaxBytes, "longer than the limit of %d bytes", MaxBytes)
	case !utf8.ValidString(source):
		p.fail(firstInvalid(source), "not UTF-8")
	}
	p.advance()
	root := p.condition(p.or())
	if p.token.kind != endToken {
		p.unexpected("an operator")
	}
	if p.err != nil {
		return nil, p.err
	}
	return &Selector{text: text, root: root, converts: converts}, nil
}

func firstInvalid(s string) (at int) {
	for {
		r, size := utf8.DecodeRuneInString(s[at:])
		if r == utf8.RuneError && size <= 1 {
			return at
		}
		at += size
	}
}

// Matches reports whether the selector is true of m. Unknown is not true.
func (s *Selector) Matches(m *message.Message) bool {
	if s == nil {
		return true
	}
	e := evaluation{message: m, converts: s.converts}
	return e.truth(s.root) == yes
}

// String returns the text that was parsed.
func (s *Selector) String() string {
	if s == nil {
		return ""
	}
	return s.text
}
