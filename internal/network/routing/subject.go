package routing

import (
	"strings"

	"github.com/weftmq/weft/internal/message"
)

// Subject is what a link's filter is asked about.
type Subject struct {
	Kind SubjectKind
	Name string
}

// SubjectKind says which patterns concern a subject.
type SubjectKind uint8

// The kinds of subject. A pattern with no prefix is matched against the name of
// a queue or an exchange, and takes every topic for the exchange that carries it.
const (
	Queue SubjectKind = iota
	Exchange
	// Topics is every topic that Name matches as a pattern. It passes if all do.
	Topics
	// SomeTopic is like Topics, but passes if any of them may.
	SomeTopic
	// Exempt passes every link, whatever its filter, direction and hop limit.
	Exempt
)

// AllTopics is the pattern that matches every topic.
const AllTopics = "#"

// A pattern with one of these prefixes concerns only that kind of destination.
const (
	QueuePrefix = "queue:"
	TopicPrefix = "topic:"
)

func splitPattern(pattern string) (prefix, words string) {
	for _, prefix := range [...]string{QueuePrefix, TopicPrefix} {
		if words, found := strings.CutPrefix(pattern, prefix); found {
			return prefix, words
		}
	}
	return "", pattern
}

// EveryQueue is the name of a subject that stands for all messages, and so passes only where there is no filter.
const EveryQueue = "weft://*"

func (p Policy) permits(s Subject) bool {
	if s.Kind == Queue && s.Name == EveryQueue {
		return len(p.Include)+len(p.Exclude) == 0
	}
	included := len(p.Include) == 0 || s.fitsAny(p.Include, s.Kind == Topics)
	return included && !s.fitsAny(p.Exclude, s.Kind == SomeTopic)
}

// fitsAny reports whether a pattern matches the subject. For many topics, that
// means all of them if wholly is set, and otherwise one.
func (s Subject) fitsAny(patterns []string, wholly bool) bool {
	topics := s.Kind == Topics || s.Kind == SomeTopic
	for _, pattern := range patterns {
		var fits bool
		switch prefix, words := splitPattern(pattern); {
		case prefix == "" && topics:
			fits = matches(words, message.TopicExchange)
		case prefix == "", prefix == QueuePrefix && s.Kind == Queue:
			fits = matches(words, s.Name)
		case prefix == TopicPrefix && topics:
			fits = relates(words, s.Name, wholly)
		}
		if fits {
			return true
		}
	}
	return false
}

// relates reports whether pattern matches one name that other does, or, if wholly
// is set, provably all of them.
func relates(pattern, other string, wholly bool) bool {
	if !strings.ContainsAny(other, "*#") {
		return matches(pattern, other)
	}
	ps, os := strings.Split(pattern, "."), strings.Split(other, ".")
	// row[j] is the answer for ps[i:] and os[j:], and below is that for ps[i+1:].
	row, below := make([]bool, len(os)+1), make([]bool, len(os)+1)
	for i := len(ps); i >= 0; i-- {
		row, below = below, row
		for j := len(os); j >= 0; j-- {
			moreP, moreO := i < len(ps), j < len(os)
			switch {
			case moreP && ps[i] == "#":
				row[j] = below[j] || moreO && row[j+1]
			case moreO && os[j] == "#":
				row[j] = !wholly && (row[j+1] || moreP && below[j])
			case moreP && moreO:
				row[j] = below[j+1] && (ps[i] == "*" || ps[i] == os[j] || !wholly && os[j] == "*")
			default:
				row[j] = !moreP && !moreO
			}
		}
	}
	return row[0]
}
