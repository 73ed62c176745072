package destination

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/message"
)

// The limits on names.
const (
	MaxNameBytes = 1024 // Of a destination, a client id or a subscription.
	MaxComposite = 256  // Destinations in one list.
)

const (
	anyLevel  = "*"
	anyLevels = ">" // As the last level: the rest, which may be nothing.
	// scheme is in the name of each queue that the broker keeps for itself.
	scheme = "://"
)

// Split returns the destinations in a name such as "a,b,topic://c", each once.
// One with no prefix has a's kind.
func Split(a message.Address) ([]message.Address, error) {
	var list []message.Address
	for item := range strings.SplitSeq(a.Name, ",") {
		item = strings.TrimSpace(item)
		one := message.ParseAddress(item)
		if name, found := strings.CutPrefix(item, "queue://"); found {
			one.Name = name
		} else if one.Kind == message.Queue {
			one.Kind = a.Kind
		}
		if item == "" || slices.Contains(list, one) {
			continue
		}
		if err := checkName(one); err != nil {
			return nil, err
		}
		if list = append(list, one); len(list) > MaxComposite {
			return nil, fmt.Errorf("%w: more than the limit of %d in one list", ErrInvalid, MaxComposite)
		}
	}
	if list == nil {
		return nil, checkName(message.Address{})
	}
	return list, nil
}

func checkName(a message.Address) error {
	switch {
	case a.Name == "":
		return fmt.Errorf("%w: it has no name", ErrInvalid)
	case len(a.Name) > MaxNameBytes:
		return fmt.Errorf("%w: a name of %d bytes, limit %d", ErrInvalid, len(a.Name), MaxNameBytes)
	case a.Kind == message.Queue && strings.Contains(a.Name, scheme):
		return fmt.Errorf("%w: queue names with %s, such as %q, are the broker's own", ErrInvalid, scheme, a.Name)
	}
	return nil
}

// checkPattern is checkName for a topic that is to be bound, where # would match
// more than the subscriber asked for, or may read.
func checkPattern(a message.Address) error {
	if a.Kind == message.Topic && slices.Contains(levelsOf(a.Name), "#") {
		return fmt.Errorf("%w: a level of # in topic %q; the wildcards are * and >", ErrUnsupported, a.Name)
	}
	return checkName(a)
}

// checkTarget is checkName for where a message is to go.
func checkTarget(a message.Address) error {
	if IsWildcard(a) {
		return fmt.Errorf("%w: sending to the wildcard %q", ErrUnsupported, a)
	}
	return checkName(a)
}

func checkTargets(a message.Address) error {
	list, err := Split(a)
	for i := 0; i < len(list) && err == nil; i++ {
		err = checkTarget(list[i])
	}
	return err
}

func isTemporary(a message.Address) bool {
	return a.Kind == message.TempQueue || a.Kind == message.TempTopic
}

func isTopic(a message.Address) bool {
	return a.Kind == message.Topic || a.Kind == message.TempTopic
}

// IsWildcard reports whether a stands for many destinations.
func IsWildcard(a message.Address) bool {
	if isTemporary(a) || !strings.ContainsAny(a.Name, anyLevel+anyLevels) {
		return false
	}
	levels := levelsOf(a.Name)
	return levels[len(levels)-1] == anyLevels || slices.Contains(levels, anyLevel)
}

// Matches reports whether every destination that a stands for is one that pattern does.
func Matches(pattern, a message.Address) bool {
	if pattern.Kind != a.Kind {
		return false
	}
	both, ok := intersect(pattern.Name, a.Name)
	return ok && both == strings.Join(levelsOf(a.Name), ".")
}

// levelsOf splits a name. "a.>.>" means the same as "a.>".
func levelsOf(name string) []string {
	levels := strings.Split(name, ".")
	for n := len(levels); n > 1 && levels[n-1] == anyLevels && levels[n-2] == anyLevels; n-- {
		levels = levels[:n-1]
	}
	return levels
}

// intersect returns the pattern for the names that both a and b match.
func intersect(a, b string) (both string, ok bool) {
	x, y := levelsOf(a), levelsOf(b)
	var levels []string
	for ; ; x, y = x[1:], y[1:] {
		switch {
		case len(x) == 1 && x[0] == anyLevels:
			return strings.Join(append(levels, y...), "."), true
		case len(y) == 1 && y[0] == anyLevels:
			return strings.Join(append(levels, x...), "."), true
		case len(x) == 0 || len(y) == 0:
			return strings.Join(levels, "."), len(x) == len(y)
		case x[0] == anyLevel:
			levels = append(levels, y[0])
		case y[0] == anyLevel || x[0] == y[0]:
			levels = append(levels, x[0])
		default:
			return "", false
		}
	}
}

// WithLastLevel replaces a name's last level, if that is from. It turns JMS's > into AMQP's #, and back.
func WithLastLevel(name, from, to string) string {
	if name == from || strings.HasSuffix(name, "."+from) {
		return name[:len(name)-len(from)] + to
	}
	return name
}

// bindingKey returns the key that binds a queue to a topic or a pattern of them.
func bindingKey(topic string) string {
	levels := levelsOf(topic)
	if last := len(levels) - 1; levels[last] == anyLevels {
		levels[last] = "#"
	}
	return strings.Join(levels, ".")
}

// topicOfKey undoes bindingKey. A # before the end makes the result wider than the key.
func topicOfKey(key string) string {
	if !strings.Contains(key, "#") {
		return key
	}
	levels := strings.Split(key, ".")
	if i := slices.Index(levels, "#"); i >= 0 {
		levels = append(levels[:i], anyLevels)
	}
	return strings.Join(levels, ".")
}
