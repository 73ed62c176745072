package routing

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestPatternsRelateAsTheNamesThatTheyMatchDo(t *testing.T) {
	names := []string{"a", "b", "c"}
	for i := 0; strings.Count(names[i], ".") < 5; i++ {
		names = append(names, names[i]+".a", names[i]+".b", names[i]+".c")
	}
	pattern := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "*", "#"}), 1, 3), func(words []string) string {
		return strings.Join(words, ".")
	})
	rapid.Check(t, func(t *rapid.T) {
		p, other := pattern.Draw(t, "pattern"), pattern.Draw(t, "other")
		some, all := false, true
		for _, name := range names {
			if matches(other, name) {
				some, all = some || matches(p, name), all && matches(p, name)
			}
		}
		if relates(p, other, false) != some || relates(p, other, true) && !all || !relates(p, p, true) {
			t.Fatalf("%q matches some of %q: %t, and all: %t", p, other, some, all)
		}
	})
}

func TestAPrefixLimitsAPatternToOneKind(t *testing.T) {
	for _, tc := range []struct {
		pattern            string
		subject            Subject
		included, excluded bool
	}{
		{"queue:a.#", Subject{Queue, "a.b"}, true, true},
		{"queue:#", Subject{Topics, "a"}, false, false},
		{"queue:#", Subject{Exchange, "a"}, false, false},
		{"topic:#", Subject{Queue, "a"}, false, false},
		{"topic:a.#", Subject{Topics, "a.*"}, true, true},
		{"topic:a.b", Subject{Topics, "a.*"}, false, true},
		{"topic:a.b", Subject{SomeTopic, "a.*"}, true, false},
		{"a", Subject{Topics, "a"}, false, false},
		{"amq.*", Subject{Topics, "a"}, true, true},
	} {
		list := []string{tc.pattern}
		if in, ex := (Policy{Include: list}).permits(tc.subject), !(Policy{Exclude: list}).permits(tc.subject); in != tc.included || ex != tc.excluded {
			t.Errorf("%q includes %+v: %t, and excludes it: %t", tc.pattern, tc.subject, in, ex)
		}
	}
}
