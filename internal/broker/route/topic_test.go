package route

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weftmq/weft/internal/message"
)

func matchesNaively(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return matchesNaively(pattern[1:], key) || len(key) > 0 && matchesNaively(pattern, key[1:])
	}
	return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && matchesNaively(pattern[1:], key[1:])
}

func TestTopicsMatchAsANaiveMatcherDoes(t *testing.T) {
	words := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "*", "#"}), 0, 5)
	rapid.Check(t, func(t *rapid.T) {
		var table Table
		var result Result
		table.SetExchange("x", Topic, nil)
		patterns, key := rapid.SliceOfN(words, 1, 30).Draw(t, "patterns"), words.Draw(t, "key")
		for _, pattern := range patterns {
			text := strings.Join(pattern, ".")
			table.Add(Binding{Source: "x", Key: text, Target: Target{Name: text}})
		}
		table.Route(&message.Message{Exchange: "x", Key: strings.Join(key, ".")}, &result)
		for _, pattern := range patterns {
			if got := slices.Contains(result.Targets, Target{Name: strings.Join(pattern, ".")}); got != matchesNaively(pattern, key) {
				t.Fatalf("pattern %q, key %q: matched is %v", pattern, key, got)
			}
		}
	})
}
