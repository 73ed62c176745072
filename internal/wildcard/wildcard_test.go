package wildcard

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMatches(t *testing.T) {
	slashes := Syntax{Delimiter: "/", SingleWord: "+"}
	for _, tc := range []struct {
		syntax           Syntax
		pattern, yes, no string
	}{
		{pattern: "#", yes: "a a.b"},
		{pattern: "a.#", yes: "a a.b a.b.c", no: "ab b.a"},
		{pattern: "a#", yes: "a a.b", no: "ab"},
		{pattern: "a.*", yes: "a.b", no: "a a.b.c"},
		{pattern: "a*.c", yes: "ab.c", no: "a.c a.b.c"},
		{pattern: "a.#.z", yes: "a.z a.b.c.z", no: "a.b"},
		{pattern: "#.z", yes: "z a.b.z", no: "az"},
		{pattern: "(a)+.*", yes: "(a)+.b", no: "aa.b"},
		{syntax: slashes, pattern: "a/+/#", yes: "a/b.c a/b/c", no: "a a.b"},
	} {
		p := tc.syntax.Compile(tc.pattern)
		for want, names := range map[bool]string{true: tc.yes, false: tc.no} {
			for name := range strings.FieldsSeq(names) {
				if p.Matches(name) != want {
					t.Errorf("%q matches %q = %v", tc.pattern, name, !want)
				}
			}
		}
	}
}

func TestTheMoreSpecificPatternSortsFirst(t *testing.T) {
	want := []string{"a.b.c", "a.b.*", "a.*.c", "*.b.c", "a.b.#", "a.#", "#"}
	got := slices.Clone(want)
	slices.Reverse(got)
	if slices.SortFunc(got, Syntax{}.Compare); !slices.Equal(got, want) {
		t.Errorf("sorted as %q", got)
	}
}

func TestRelateErrsOnTheSafeSide(t *testing.T) {
	s := Syntax{}.Filled()
	rapid.Check(t, func(t *rapid.T) {
		draw := func(words ...string) string {
			return strings.Join(rapid.SliceOfN(rapid.SampledFrom(words), 1, 3).Draw(t, "words"), ".")
		}
		wide, narrow, name := draw("a", "b", "*", "#"), draw("a", "b", "*", "#"), draw("a", "b")
		overlaps, covers := s.Relate(s.Words(wide), s.Words(narrow))
		if inWide := s.Compile(wide).Matches(name); s.Compile(narrow).Matches(name) && (inWide && !overlaps || !inWide && covers) {
			t.Fatalf("Relate(%q, %q) = %v, %v, which %q disproves", wide, narrow, overlaps, covers, name)
		}
	})
}
