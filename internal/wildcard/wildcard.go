// Package wildcard matches addresses against patterns in Artemis's manner, and
// says which of two patterns is the more specific. Its values are immutable.
package wildcard

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"
)

// QueueSeparator stands between an address and one of its queues.
const QueueSeparator = "::"

// Syntax is the three characters of a pattern. An empty one has its default: ".", "*" and "#".
type Syntax struct{ Delimiter, SingleWord, AnyWords string }

// Filled returns s with the defaults in place of what is empty.
func (s Syntax) Filled() Syntax {
	return Syntax{cmp.Or(s.Delimiter, "."), cmp.Or(s.SingleWord, "*"), cmp.Or(s.AnyWords, "#")}
}

// Check reports why s cannot be used.
func (s Syntax) Check() error {
	s = s.Filled()
	for _, mark := range [...]string{s.Delimiter, s.SingleWord, s.AnyWords} {
		if utf8.RuneCountInString(mark) != 1 || !utf8.ValidString(mark) || mark == "," {
			return errors.New("the delimiter and each wildcard must be one character, and not a comma")
		}
	}
	if s.Delimiter == s.SingleWord || s.Delimiter == s.AnyWords || s.SingleWord == s.AnyWords {
		return errors.New("the delimiter and the two wildcards must differ")
	}
	return nil
}

// Pattern is a compiled pattern.
type Pattern struct {
	text       string
	expression *regexp.Regexp // Nil if text has no wildcard.
}

// Compile reads a pattern. The wildcard for any words takes in the delimiter
// beside it, so that "a.#" and "a#" both match "a" and "a.b", and not "ab".
func (s Syntax) Compile(text string) Pattern {
	if s = s.Filled(); !strings.ContainsAny(text, s.SingleWord+s.AnyWords) {
		return Pattern{text: text}
	}
	rest, delimiter := strings.ToValidUTF8(text, "\ufffd"), regexp.QuoteMeta(s.Delimiter)
	expression := `(?s)\A`
	if rest == s.AnyWords {
		expression, rest = expression+".*", ""
	} else if tail, found := strings.CutPrefix(rest, s.AnyWords+s.Delimiter); found {
		expression, rest = expression+"(?:.*"+delimiter+")?", tail
	}
	expression += strings.NewReplacer(
		regexp.QuoteMeta(s.AnyWords), "(?:"+delimiter+".+)?", regexp.QuoteMeta(s.SingleWord), "[^"+delimiter+"]+",
	).Replace(regexp.QuoteMeta(strings.ReplaceAll(rest, s.Delimiter+s.AnyWords, s.AnyWords)))
	compiled, _ := regexp.Compile(expression + `\z`) // One that is too large is then matched as plain text.
	return Pattern{text, compiled}
}

// Matches takes time in proportion to the name's length.
func (p Pattern) Matches(name string) bool {
	if p.expression == nil {
		return name == p.text
	}
	return p.expression.MatchString(name)
}

// Compare sorts the more specific pattern first: one without wildcards, then
// those whose first single word comes later, then the longer of those with any words.
func (s Syntax) Compare(a, b string) int {
	s = s.Filled()
	rank := func(text string) int {
		switch {
		case strings.Contains(text, s.AnyWords):
			return 2
		case strings.Contains(text, s.SingleWord):
			return 1
		}
		return 0
	}
	if rank(a) != 1 || rank(b) != 1 {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(len(b), len(a)))
	}
	x, y := strings.Split(a, s.Delimiter), strings.Split(b, s.Delimiter)
	for i := range min(len(x), len(y)) {
		if wild := x[i] == s.SingleWord; wild && y[i] != s.SingleWord {
			return 1
		} else if !wild && y[i] == s.SingleWord {
			return -1
		}
	}
	return cmp.Or(cmp.Compare(len(y), len(x)), cmp.Compare(len(a), len(b)))
}

// Words splits a pattern, with the wildcard for any words as a word of its own. s must be Filled.
func (s Syntax) Words(pattern string) []string {
	if rest, found := strings.CutSuffix(pattern, s.AnyWords); found && rest != "" {
		pattern = strings.TrimSuffix(rest, s.Delimiter) + s.Delimiter + s.AnyWords
	}
	return strings.Split(pattern, s.Delimiter)
}

// Relate reports whether some name may match both patterns, and whether wide
// surely matches all that narrow does. In doubt, it says yes and no. s must be Filled.
func (s Syntax) Relate(wide, narrow []string) (overlaps, covers bool) {
	for covers = true; ; wide, narrow = wide[1:], narrow[1:] {
		switch {
		case len(wide) > 0 && strings.Contains(wide[0], s.AnyWords):
			return true, covers && len(wide) == 1 && wide[0] == s.AnyWords
		case len(narrow) > 0 && narrow[0] == s.AnyWords:
			return true, false
		case len(wide) == 0 || len(narrow) == 0:
			return len(wide) == len(narrow), covers && len(wide) == len(narrow)
		case wide[0] == narrow[0] || wide[0] == s.SingleWord:
		case narrow[0] == s.SingleWord || strings.Contains(wide[0], s.SingleWord):
			covers = false
		default:
			return false, false
		}
	}
}
