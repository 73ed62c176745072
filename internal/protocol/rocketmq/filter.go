package rocketmq

import (
	"strings"

	"github.com/weftmq/weft/internal/broker/stream"
	"github.com/weftmq/weft/internal/broker/stream/records"
	"github.com/weftmq/weft/internal/protocol/rocketmq/wire"
	"github.com/weftmq/weft/internal/selector"
)

// filter is a subscription that has been parsed. It is immutable.
type filter struct {
	wire.Subscription
	tags    map[string]bool // Nil takes any.
	sql     *selector.Selector
	invalid error // Go's client does not check its own, so its pulls are told.
}

func newFilter(s wire.Subscription) *filter {
	f := &filter{Subscription: s}
	switch {
	case s.ByClass:
		f.invalid = refuse(wire.BadFilter, "filtering by a Java class is not supported; use SQL92")
	case len(s.Expression) > selector.MaxBytes:
		f.invalid = refuse(wire.BadFilter, "the filter has %d bytes, and the limit is %d", len(s.Expression), selector.MaxBytes)
	case s.Type == wire.BySQL:
		var err error
		if f.sql, err = selector.Parse(selector.ConvertStrings + s.Expression); err != nil { // Every property is text.
			f.invalid = refuse(wire.BadFilter, "%v", err)
		}
	case s.Type != wire.ByTag && s.Type != "":
		f.invalid = refuse(wire.BadFilter, "the type of filter %.40q is neither %s nor %s", s.Type, wire.ByTag, wire.BySQL)
	case s.Expression != "*":
		for tag := range strings.SplitSeq(s.Expression, "||") {
			if tag = strings.TrimSpace(tag); tag != "" {
				if f.tags == nil {
					f.tags = map[string]bool{}
				}
				f.tags[tag] = true
			}
		}
	}
	return f
}

func (f *filter) takes(p *stream.Partition, e *stream.Entry) bool {
	switch {
	case f.tags != nil:
		tag, _ := e.Headers.Last(tagProperty)
		return f.tags[string(tag)]
	case f.sql == nil:
		return true
	}
	seen := records.Record{Timestamp: e.Timestamp, Headers: e.Headers}
	if _, keyed := e.Headers.Last(keysProperty); !keyed && e.Key != nil {
		seen = amended(seen, property{keysProperty, e.Key})
	}
	return f.sql.Matches(p.Message(seen))
}

func (s *session) checkFilter(r *wire.Command) error {
	var body struct {
		Subscription wire.Subscription `json:"subscriptionData"`
	}
	if err := r.Decode(&body); err != nil {
		return err
	} else if err := newFilter(body.Subscription).invalid; err != nil {
		return err
	}
	return s.succeed(r, nil)
}

// filterOf returns what a pull asks for: the subscription that it carries, or else the one of the last heartbeat.
func (s *session) filterOf(r *wire.Command, sysFlag int64, group, topic string) (*filter, error) {
	f, own := s.server.clients.subscription(s, group, topic)
	if sysFlag&wire.PullByClass != 0 {
		f = newFilter(wire.Subscription{ByClass: true})
	} else if sysFlag&wire.PullSubscribes != 0 {
		// Go's client calls every expression a tag's here, and gives the true type in its heartbeat.
		if expression := r.TextOr("subscription", ""); !own || f.Expression != expression {
			f = newFilter(wire.Subscription{Expression: expression, Type: r.TextOr("expressionType", "")})
		}
	} else if s.server.clients.recall(s, group); f == nil {
		return nil, refuse(wire.NoSubscription, "no heartbeat has subscribed group %s to topic %s", group, topic)
	} else if f.Version < r.IntOr("subVersion", 0) {
		return nil, refuse(wire.OldFilter, "no heartbeat has brought this version of group %s's subscription", group)
	}
	return f, f.invalid
}
