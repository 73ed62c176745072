package artemis

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/config/javaconf"
)

// node is an element, an attribute or a URL's option, and remembers what has
// been read of it. Its methods accept nil, as not written.
type node struct {
	t        *translator
	file     string
	line     int
	name     string
	raw      string  // Its text.
	children []*node // Attributes too: no name means one thing as an attribute and another as an element.
	option   bool    // It is a URL's, and its variables have been replaced.
	read     bool    // Its children still need reading.
	valued   bool    // Its text has been read.
	settled  bool    // Nothing inside it needs a finding.
}

// all returns the children that the names lead to.
func (n *node) all(names ...string) (found []*node) {
	if n == nil {
		return nil
	}
	for _, child := range n.children {
		if child.name != names[0] {
			continue
		}
		if child.read = true; len(names) == 1 {
			found = append(found, child)
		} else {
			found = append(found, child.all(names[1:]...)...)
		}
	}
	return found
}

// one returns the child that may be written only once, or nil.
func (n *node) one(name string) *node {
	found := n.all(name)
	if len(found) == 0 {
		return nil
	}
	for _, again := range found[1:] {
		if again.settled = true; !again.option || again.raw != found[0].raw {
			again.refuse("is written twice, first on line %d; keep one", found[0].line)
		}
	}
	return found[0]
}

// adopt adds a child that is written inside the node's text, or in another kind of file.
func (n *node) adopt(name, text string) *node {
	child := &node{t: n.t, file: n.file, line: n.line, name: name, raw: text}
	n.children = append(n.children, child)
	return child
}

func (n *node) require(name string) *node {
	child := n.one(name)
	if child == nil {
		n.report(config.Refused, "needs %s", name)
	}
	return child
}

func (n *node) report(verdict config.Verdict, format string, args ...any) {
	if n != nil && verdict != "" {
		n.t.add(n.file, n.line, n.name, verdict, fmt.Sprintf(format, args...))
	}
}

// dismiss speaks for all that is inside the node too.
func (n *node) dismiss(verdict config.Verdict, format string, args ...any) {
	if n != nil {
		n.settled = true
		n.report(verdict, format, args...)
	}
}

func (n *node) refuse(format string, args ...any) { n.dismiss(config.Refused, format, args...) }

// text has its variables replaced, and no spaces around it.
func (n *node) text() string {
	if n == nil {
		return ""
	}
	if n.valued = true; n.option {
		return strings.TrimSpace(n.raw)
	}
	return strings.TrimSpace(n.expand())
}

// checked returns text that is not empty and that check accepts, or else "".
func (n *node) checked(check func(string) error) string {
	text := n.text()
	if text == "" {
		n.refuse("must not be empty")
	} else if err := check(text); err != nil {
		n.refuse("%v", err)
		return ""
	}
	return text
}

func (n *node) list() []string { return javaconf.SplitList(n.text()) }

// choice returns one of choices, which are in upper case, or "".
func (n *node) choice(choices ...string) string {
	return strings.ToUpper(n.checked(func(text string) error {
		if !slices.Contains(choices, strings.ToUpper(text)) {
			return fmt.Errorf("%.40q is not one of: %s", text, strings.Join(choices, ", "))
		}
		return nil
	}))
}

// flag refuses 1 and 0: the schema allows them, and Artemis then reads both as false.
func (n *node) flag(fallback bool) bool {
	switch text := n.text(); strings.ToLower(text) {
	case "true":
		return true
	case "false":
		return false
	default:
		n.refuse("%.40q is neither true nor false", text)
	}
	return fallback
}

func (n *node) between(least, most, fallback int64) int64 {
	number, err := strconv.ParseInt(n.text(), 10, 64)
	if err != nil || number < least || number > most {
		n.refuse("%.40q is not a whole number from %d to %d", n.text(), least, most)
		return fallback
	}
	return number
}

// millis returns 0 if there is no time. One that is shorter than Weft allows becomes the shortest.
func (n *node) millis() time.Duration {
	d := time.Duration(n.between(1, config.MostDuration.Milliseconds(), 0)) * time.Millisecond
	if d > 0 && d < config.LeastDuration {
		n.report(config.Translated, "Weft takes %v, the shortest that it allows", config.LeastDuration)
		return config.LeastDuration
	}
	return d
}

const mostBytes = 1 << 50

var sizePattern = regexp.MustCompile(`^(-1|\d+)\s*(?:([kmg])i?)?b?$`)

// size reads "10M", "100Mb" and the like, in which Artemis counts in 1024s. -1 is no limit.
func (n *node) size(fallback int64) int64 {
	if parts := sizePattern.FindStringSubmatch(strings.ToLower(n.text())); parts != nil {
		shift := map[string]int{"k": 10, "m": 20, "g": 30}[parts[2]]
		if number, err := strconv.ParseInt(parts[1], 10, 64); err == nil && number <= mostBytes>>shift {
			return max(number<<shift, -1)
		}
	}
	n.refuse("%.40q is not a size; write a whole number with K, M or G, like 100M, or -1", n.text())
	return fallback
}
