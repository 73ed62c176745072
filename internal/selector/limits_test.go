package selector

import (
	"strings"
	"testing"

	"github.com/weftmq/weft/internal/message"
)

func TestTooLongAJoinedStringIsUnknown(t *testing.T) {
	m := with(message.Table{"s": strings.Repeat("x", maxJoinedBytes-1)})
	for text, want := range map[string]truth{"s + 'y' <> ''": yes, "s + 'yy' <> ''": unknown} {
		if got := truthIn(t, text, m); got != want {
			t.Errorf("%s is %d, want %d", text, got, want)
		}
	}
}
