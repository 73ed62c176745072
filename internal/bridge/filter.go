package bridge

import (
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/network/routing"
)

// filter is a link's lists of patterns. See [routing.ValidatePattern].
type filter struct{ Include, Exclude []string }

// Permits reports whether a queue or a topic may cross. A wildcard may if some
// of what it stands for might, and each message is then asked about.
func (f filter) Permits(a message.Address) bool {
	if len(f.Include)+len(f.Exclude) == 0 {
		return true
	}
	wildcard := destination.IsWildcard(a)
	fitsAny := func(patterns []string, doubt bool) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			name := a.Name
			if words, found := strings.CutPrefix(pattern, routing.QueuePrefix); found {
				if pattern = words; a.Kind != message.Queue {
					return false
				}
			} else if words, found := strings.CutPrefix(pattern, routing.TopicPrefix); found {
				if pattern = words; a.Kind != message.Topic {
					return false
				}
			} else if a.Kind == message.Topic { // As on a link between Wefts.
				return fits(pattern, message.TopicExchange)
			}
			if wildcard {
				return doubt || pattern == "#"
			}
			return fits(pattern, name)
		})
	}
	return (len(f.Include) == 0 || fitsAny(f.Include, true)) && !fitsAny(f.Exclude, false)
}

// fits takes time in proportion to the product of the two lengths.
func fits(pattern, name string) bool {
	words := strings.Split(name, ".")
	reached := make([]bool, len(words)+1) // Whether the pattern so far can end before each word.
	reached[0] = true
	for level := range strings.SplitSeq(pattern, ".") {
		if level == "#" {
			for i := range words {
				reached[i+1] = reached[i+1] || reached[i]
			}
			continue
		}
		for i, word := range slices.Backward(words) {
			reached[i+1] = reached[i] && (level == "*" || level == word)
		}
		reached[0] = false
	}
	return reached[len(words)]
}
