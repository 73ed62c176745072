package main

import (
	"strings"
	"testing"
)

func TestTableJudgesEachTarget(t *testing.T) {
	for _, tc := range []struct {
		name string
		line line
		want string
	}{
		{"a ratio on its limit", line{weft: 4, other: 40, target: ratioAtMost(1, 10)}, "4.00 u | 40.0 u | 1/10.0 | ratio at most 1/10 | yes |"},
		{"a ratio past its limit", line{weft: 4.1, other: 40, target: ratioAtMost(1, 10)}, "1/9.76 | ratio at most 1/10 | **no** |"},
		{"a rate that falls short", line{weft: 44449, other: 15000, target: ratioAtLeast(3, 1)}, "44,400 u | 15,000 u | 2.96 | ratio at least 3 | **no** |"},
		{"a limit that needs no peer", line{weft: 149, target: under(150, "u")}, "149 u | under 150 u | yes |"},
		{"nothing measured", line{other: 40, target: ratioAtMost(1, 10)}, "| **no** |"},
		{"no target", line{weft: 1, other: 1}, "| 1.00 |  |  |"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			tc.line.unit = "u"
			if got := table([]line{tc.line}); !strings.HasSuffix(got, tc.want+"\n") {
				t.Errorf("got\n%swant the ending %s", got, tc.want)
			}
		})
	}
}

func TestMedian(t *testing.T) {
	if odd, even := median([]float64{9, 1, 2}), median([]float64{9, 1, 2, 4}); odd != 2 || even != 3 {
		t.Errorf("medians are %v and %v, want 2 and 3", odd, even)
	}
}
