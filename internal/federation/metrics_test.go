package federation

import (
	"slices"
	"testing"
)

func TestPastTheLimitALinkThatIsDownStillHasMetrics(t *testing.T) {
	links := make([]int, maxListed+10)
	for i := range links {
		links[i] = i
	}
	const down = maxListed + 5
	if got := listed(links, func(i int) bool { return i != down }); len(got) != maxListed || !slices.Contains(got, down) {
		t.Errorf("%d links are listed, from %v", len(got), got[:3])
	}
}
