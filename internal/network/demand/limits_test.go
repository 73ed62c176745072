package demand

import (
	"strings"
	"testing"
)

func TestAPartWithTooManySelectorsSaysThatItTakesEverything(t *testing.T) {
	sides, n := newSides(2), Name{"/", "q"}
	sides[0].declare(n, true, 1)
	half := strings.Repeat("s", MaxSelectorBytes/2)
	for _, tc := range []struct {
		selectors []string
		heard     int
	}{{[]string{half}, 1}, {[]string{half, half + "s"}, 0}} {
		sides[0].SetConsumers(n, Consumers{Count: 2, Selectors: tc.selectors})
		sides[0].settle()
		if got := sides[1].consumersOf(sides[0].Self, n); got.Count != 2 || len(got.Selectors) != tc.heard {
			t.Errorf("the other broker hears of %d consumers and %d selectors, want 2 and %d", got.Count, len(got.Selectors), tc.heard)
		}
	}
}
