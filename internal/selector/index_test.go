package selector

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weftmq/weft/internal/message"
)

func TestAnIndexMissesNothingThatMatches(t *testing.T) {
	name := rapid.SampledFrom([]string{"a", "b", "JMSCorrelationID", "JMSPriority"})
	literal := rapid.SampledFrom([]string{"'x'", "''", "'4'", "'4.0'", "'+4'", "'nan'", "'inf'", "'true'", "4", "4.0", "0", "-0.0", "2000", "TRUE", "b"})
	header := rapid.SampledFrom([]any{
		nil, "x", "", "4", "4.0", "-0", "NaN", "Infinity", "true", 4, 4.0, 0, math.Copysign(0, -1), math.NaN(), math.Inf(1),
		true, false, []byte("x"), message.Decimal{Scale: 1, Value: 40}, time.Unix(2, 0),
	})
	var condition func(t *rapid.T, depth int) string
	condition = func(t *rapid.T, depth int) string {
		switch form := rapid.IntRange(0, 3+3*min(depth, 1)).Draw(t, "form"); form {
		case 0, 1:
			return name.Draw(t, "name") + " = " + literal.Draw(t, "literal")
		case 2:
			return "'4' = " + name.Draw(t, "name")
		case 3:
			return name.Draw(t, "name") + " IN ('x', '4', '4.0')"
		default:
			return "(" + condition(t, depth-1) + []string{" AND ", " OR ", " AND NOT "}[form-4] + condition(t, depth-1) + ")"
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		var index Index[*Selector]
		var all []*Selector
		for range 40 {
			s, err := Parse(rapid.SampledFrom([]string{"", ConvertStrings}).Draw(t, "prefix") + condition(t, 2))
			if err != nil {
				t.Fatal(err)
			}
			index.Add(s, s.Needs())
			all = append(all, s)
		}
		for len(all) > 0 {
			m := with(message.Table{"a": header.Draw(t, "a"), "b": header.Draw(t, "b"), "std.correlation": header.Draw(t, "id")})
			found := map[*Selector]bool{}
			index.Candidates(m, func(s *Selector) bool { found[s] = true; return true })
			for _, s := range all {
				if s.Matches(m) && !found[s] {
					t.Fatalf("%s matches, and is no candidate", s)
				}
				delete(found, s)
			}
			if len(found) > 0 {
				t.Fatalf("%v were removed, and are candidates", found)
			}
			index.Remove(all[0])
			all = all[1:]
		}
		if left := index.Len() + len(index.shelves) + len(index.others); left != 0 {
			t.Fatalf("an emptied index holds %d things", left)
		}
	})
}

func TestAnIndexFilesBySomethingThatTellsSelectorsApart(t *testing.T) {
	for _, form := range []string{"id = '%d'", "id = %d", "app = 'shop' AND id = %d AND total > 0", "id IN ('%d')", "id = %[1]d OR alias = %[1]d"} {
		var index Index[int]
		for i := range 1000 {
			s, err := Parse(fmt.Sprintf(form, i))
			if err != nil {
				t.Fatal(err)
			}
			index.Add(i, s.Needs())
		}
		candidates := 0
		index.Candidates(with(message.Table{"app": "shop", "id": 500}), func(int) bool { candidates++; return true })
		if candidates < 1 || candidates > 2 {
			t.Errorf("%s: %d candidates among 1,000, want 1 or 2", form, candidates)
		}
	}
}

func TestALongSelectorIsACandidateOnlyOnce(t *testing.T) {
	for _, branch := range []string{"(a = 1 AND b > %d)", "flag = '%d'", "h%d = 1"} {
		branches, headers := []string{}, message.Table{"a": 1, "flag": true}
		for i := range 50 {
			branches, headers[fmt.Sprint("h", i)] = append(branches, fmt.Sprintf(branch, i)), 1
		}
		s, err := Parse(strings.Join(branches, " OR "))
		if err != nil {
			t.Fatal(err)
		}
		var index Index[*Selector]
		index.Add(s, s.Needs())
		candidates := 0
		index.Candidates(with(headers), func(*Selector) bool { candidates++; return true })
		if candidates != 1 {
			t.Errorf("50 of %s: a candidate %d times", branch, candidates)
		}
	}
}
