package insight

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return humanize.Comma(int64(n)) + " " + noun + "s"
}

// messages returns a number of messages and the form of a verb that goes with it.
func messages(n int, one, several string) string {
	if n == 1 {
		return "1 message " + one
	}
	return plural(n, "message") + " " + several
}

// some joins the first few items as a sentence would.
func some(items []string) string {
	const shown = 4
	switch n := len(items); {
	case n > shown+1:
		return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), n-shown)
	case n > 1:
		return strings.Join(items[:n-1], ", ") + " and " + items[n-1]
	}
	return strings.Join(items, "")
}

// lasting gives a time to the second. Another broker's clock may make it negative.
func lasting(d time.Duration) string { return max(0, d).Round(time.Second).String() }

func clip(text string, chars int) string {
	if len(text) <= chars {
		return text
	}
	return fmt.Sprintf("%.*s", chars, text)
}

// timeOf reads Unix milliseconds, of which zero is no time.
func timeOf(millis int64) time.Time {
	const lastMillis = 253402300799000 // JSON has no year after 9999.
	if millis <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(min(millis, lastMillis)).UTC()
}
