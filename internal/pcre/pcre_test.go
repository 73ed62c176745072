package pcre

import (
	"strings"
	"testing"
)

func TestAPatternIsBoundedInSize(t *testing.T) {
	longest := strings.Repeat("a", maxPatternBytes)
	if p, err := Compile(longest); err != nil || !p.Matches(longest) {
		t.Errorf("the longest pattern does not match itself: %v", err)
	}
	if _, err := Compile(longest + "a"); err == nil || !strings.Contains(err.Error(), "the limit is 4096") {
		t.Errorf("got %v, want a refusal that names the limit", err)
	}
}
