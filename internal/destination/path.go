package destination

import (
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weftmq/weft/internal/message"
)

// Paths names topics as MQTT does: levels between slashes, with the wildcards + and #.
//
// The slash and the broker's own delimiter trade places, and so do the levels "*"
// and "+". So every path has a topic of its own, and comes back from it unchanged.
type Paths struct {
	model     *model // Nil unless its words are not parted by dots.
	delimiter rune
}

// Dotted is the Paths of every broker but one whose broker.xml sets another delimiter.
var Dotted = Paths{delimiter: '.'}

// Paths returns the broker's names for paths.
func (h *Host) Paths() Paths {
	if h.model == nil || h.model.syntax.Delimiter == "." {
		return Dotted
	}
	delimiter, _ := utf8.DecodeRuneInString(h.model.syntax.Delimiter)
	return Paths{h.model, delimiter}
}

func (p Paths) trade(r rune) rune {
	switch r {
	case '/':
		return p.delimiter
	case p.delimiter:
		return '/'
	}
	return r
}

// Topic returns the topic of a path that has no wildcard.
func (p Paths) Topic(path string) string {
	if strings.Contains(path, anyLevel) {
		return p.join(path, "", "")
	}
	return strings.Map(p.trade, path)
}

// join translates a path level by level, with the given wildcards.
func (p Paths) join(path, one, many string) string {
	levels := strings.Split(path, "/")
	for i, level := range levels {
		switch {
		case level == "+":
			levels[i] = one
		case level == "#":
			levels[i] = many
		case level == anyLevel && p.model == nil:
			levels[i] = "+"
		default:
			levels[i] = strings.Map(p.trade, level)
		}
	}
	return strings.Join(levels, string(p.delimiter))
}

// Pattern returns what a user must be allowed to read, to subscribe to a path with wildcards.
func (p Paths) Pattern(filter string) message.Address {
	if p.model != nil {
		return message.Address{Kind: message.Topic, Name: p.join(filter, p.model.syntax.SingleWord, p.model.syntax.AnyWords)}
	}
	return message.Address{Kind: message.Topic, Name: p.join(filter, anyLevel, anyLevels)}
}

// BindingKey returns the key that binds a queue to all that a filter matches, and perhaps to more.
func (p Paths) BindingKey(filter string) string {
	if p.model != nil {
		return p.model.levels(p.Pattern(filter).Name)
	}
	return p.join(filter, anyLevel, "#")
}

// Address sends m to a topic as it is, past the rules that a Producer follows.
func (p Paths) Address(m *message.Message, topic string) {
	if m.Exchange, m.Key = message.TopicExchange, topic; p.model != nil {
		m.Extra = &message.Extra{BCC: p.model.wordsKey(topic)}
	}
}

// AppendPath appends the path of a topic. Other protocols' topics can hold what no
// path may, and each such byte becomes %XX. The topic with no name becomes "/".
func (p Paths) AppendPath(dst []byte, topic string) []byte {
	if topic == "" {
		return append(dst, '/')
	}
	for i, r := range topic {
		switch {
		case r == '+' && p.model == nil && (i == 0 || topic[i-1] == '.') && (i+1 == len(topic) || topic[i+1] == '.'):
			dst = append(dst, anyLevel...)
		case r == '+', r == '#', r == utf8.RuneError && !strings.HasPrefix(topic[i:], string(utf8.RuneError)):
			dst = fmt.Appendf(dst, "%%%02X", topic[i])
		case r < ' ' || r > '~' && unicode.In(r, unicode.Cc, unicode.Noncharacter_Code_Point):
			dst = append(dst, url.PathEscape(string(r))...)
		default:
			dst = utf8.AppendRune(dst, p.trade(r))
		}
	}
	return dst
}

// Ruled reports whether a message for a topic needs a Producer, because rules may
// send it elsewhere or change it. None applies to a name that JMS could not send to.
func (h *Host) Ruled(topic string) bool {
	a := message.Address{Kind: message.Topic, Name: topic}
	if h.model == nil && h.composites.best(a) == nil || h.model != nil && (h.model.isWildcard(topic) || addressPart(topic) != topic) {
		return false
	}
	list, err := Split(a)
	return err == nil && len(list) == 1 && list[0] == a && !IsWildcard(a)
}
