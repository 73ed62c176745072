package mqtt

import (
	"bytes"
	"strings"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker/few"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/mqtt/wire"
)

// subscription is one filter of a session.
type subscription struct {
	filter  string
	id      uint32
	options wire.Options
	denied  bool  // Its user has lost the right to read it.
	askedAt int64 // When it was last sent the retained messages, in Unix nanoseconds.
}

func (sub *subscription) shared() bool { return strings.HasPrefix(sub.filter, wire.SharePrefix) }

// topics returns the filter without the name of a share.
func (sub *subscription) topics() string {
	topics, _, _ := wire.SplitFilter(sub.filter)
	return topics
}

// filters finds a session's subscriptions that match a topic, in time that does not
// depend on how many there are.
type filters struct {
	subs   few.Map[string, *subscription]
	shapes *shape // Of the filters that have a wildcard.
	rights uint64 // The generation by which they were allowed.

	// Until they are mixed, none has ended or been denied, and all that are not shared
	// treat a message as the first does. It then does not matter which of them match.
	first [1]*subscription
	mixed bool

	// The last search. A message's key seldom differs from that of the one before.
	key     string
	topic   []byte
	matched []*subscription
	fresh   bool // matched is of topic.
	path    []byte
}

func (fs *filters) add(sub *subscription) {
	fs.subs.Put(sub.filter, sub)
	fs.compare(sub)
	fs.count(sub, 1)
}

// compare notes whether a new or changed subscription is like the others.
func (fs *filters) compare(sub *subscription) {
	if sub.shared() {
		return
	} else if fs.first[0] == nil {
		fs.first[0] = sub
	}
	fs.mixed = fs.mixed || sub.denied || sub.id != 0 || sub.options != fs.first[0].options
}

func (fs *filters) remove(sub *subscription) {
	fs.subs.Delete(sub.filter)
	fs.mixed = fs.mixed || !sub.shared()
	fs.count(sub, -1)
}

// shape is a level of a trie of filters in which all literal levels are alike. Many
// filters have few shapes, so a topic is looked up once for each of those, and not at each level.
type shape struct {
	next        [2]*shape // After a literal, and after a +.
	ends, rests int32     // The filters that end here, without a # and with one.
}

// count adds a filter that has a wildcard, or takes it away if n is -1. It returns
// what takes the place of s, which like s may be nil.
func (s *shape) count(filter string, ended bool, n int32) *shape {
	if s == nil {
		s = new(shape)
	}
	switch level, rest, more := strings.Cut(filter, "/"); {
	case ended:
		s.ends += n
	case level == "#":
		s.rests += n
	case level == "+":
		s.next[1] = s.next[1].count(rest, !more, n)
	default:
		s.next[0] = s.next[0].count(rest, !more, n)
	}
	if *s == (shape{}) {
		return nil
	}
	return s
}

func (fs *filters) count(sub *subscription, n int32) {
	if fs.fresh = false; !sub.shared() && strings.ContainsAny(sub.filter, "+#") {
		fs.shapes = fs.shapes.count(sub.filter, false, n)
	}
}

// match appends the subscriptions that match a topic and are not shared.
func (fs *filters) match(dst []*subscription, topic []byte) []*subscription {
	if dst = fs.appendNamed(dst, topic); fs.shapes == nil {
		return dst
	}
	if room := 2*len(topic) + 3; cap(fs.path) < room {
		fs.path = make([]byte, 0, room)
	}
	return fs.walk(dst, fs.shapes, fs.path, topic)
}

func matches(filter string, topic []byte) bool {
	var one filters
	one.add(&subscription{filter: filter})
	return len(one.match(nil, topic)) > 0
}

// walk spells out each filter that the rest of a topic could match, after its start so far.
func (fs *filters) walk(dst []*subscription, at *shape, start, rest []byte) []*subscription {
	level, rest, more := bytes.Cut(rest, []byte("/"))
	ways := [][]byte{level, []byte("+")}
	if len(start) == 0 && bytes.HasPrefix(level, []byte("$")) {
		ways = ways[:1]
	} else if at.rests > 0 {
		dst = fs.appendNamed(dst, append(start, '#'))
	}
	for i, way := range ways {
		switch next, path := at.next[i], append(start, way...); {
		case next == nil:
		case more:
			dst = fs.walk(dst, next, append(path, '/'), rest)
		default:
			if next.ends > 0 {
				dst = fs.appendNamed(dst, path)
			}
			if next.rests > 0 {
				dst = fs.appendNamed(dst, append(path, "/#"...))
			}
		}
	}
	return dst
}

func (fs *filters) appendNamed(dst []*subscription, filter []byte) []*subscription {
	if sub := few.GetBytes(&fs.subs, filter); sub != nil && !sub.shared() {
		return append(dst, sub)
	}
	return dst
}

// subscribersOf sets c.topic, and returns the subscriptions that match it. Those are the
// shared one whose queue m is from, or else the session's own. The bindings have matched
// already, but they know nothing of $, and a subscription may have ended since.
func (c *conn) subscribersOf(m *message.Message, shared *subscription) []*subscription {
	c.turnTo(m.Key)
	if shared != nil {
		if c.topic[0] == '$' && strings.ContainsAny(shared.topics()[:1], "+#") {
			return nil
		}
		c.matched, c.fresh = append(c.matched[:0], shared), false
		return c.matched
	}
	if c.trustsBindings(m) {
		return c.first[:]
	}
	if !c.fresh {
		c.matched, c.fresh = c.match(c.matched[:0], c.topic), true
	}
	if len(c.matched) > 0 || m.Extra == nil {
		return c.matched
	}
	for _, key := range m.Extra.CC {
		if c.turnTo(key); len(c.match(nil, c.topic)) > 0 {
			return c.subscribersOf(&message.Message{Key: key}, nil)
		}
	}
	return nil
}

// trustsBindings reports whether m, whose topic is c.topic, can be in the session's queue
// only because a subscription matches it. Nobody else can bind an exclusive queue.
func (c *conn) trustsBindings(m *message.Message) bool {
	return !c.mixed && c.first[0] != nil && !c.durable && c.server.paths == destination.Dotted &&
		m.Exchange == message.TopicExchange && c.topic[0] != '$' && (m.Extra == nil || len(m.Extra.CC)+len(m.Extra.BCC) == 0)
}

func (c *conn) turnTo(key string) {
	if key != c.key || c.topic == nil {
		c.key, c.topic, c.fresh = key, c.server.paths.AppendPath(c.topic[:0], key), false
	}
}

func (c *conn) mayRead(filter string) bool {
	return c.client.May(auth.Read, c.server.paths.Pattern(filter)) == nil
}

// followRights silences the subscriptions that the user may no longer have.
func (c *conn) followRights() {
	if rights := c.client.RightsGeneration(); rights != c.rights {
		c.rights = rights
		for sub := range c.subs.Values() {
			sub.denied = !c.mayRead(sub.topics())
			c.compare(sub)
		}
	}
}
