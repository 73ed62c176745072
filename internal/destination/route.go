package destination

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/selector"
	"github.com/weftmq/weft/internal/wildcard"
)

// route is what becomes of a message that is sent to one address, under Artemis's model.
type route struct {
	settings *settings
	diverts  []diversion
	queues   []choice // One of them gets it.
	turn     *atomic.Uint64
	topic    *leg
	words    []string // The topic's other routing key, if it has one. See model.wordsKey.
	// buriesIn is set if a message is a dead letter when the topic has no queue.
	buriesIn *space
}

type choice struct {
	leg
	filter *selector.Selector
}

type diversion struct {
	*divertRule
	to []*route
}

// sides is an address, and which of its sides are meant.
type sides struct {
	name               string
	anycast, multicast bool
}

// sidesOf gathers the two sides of an address into one entry, so that a divert sees a message once.
func sidesOf(list []message.Address) (all []sides) {
	for _, a := range list {
		i := slices.IndexFunc(all, func(s sides) bool { return s.name == a.Name })
		if i < 0 {
			i, all = len(all), append(all, sides{name: a.Name})
		}
		all[i].anycast, all[i].multicast = all[i].anycast || a.Kind == message.Queue, all[i].multicast || a.Kind == message.Topic
	}
	return all
}

// planRoutes checks the sender's rights, makes the queues and follows the diverts.
func (p *Producer) planRoutes() error {
	c, budget := p.conn, MaxForwards
	var lasting []message.Address
	var routes []*route
	for i := range p.legs {
		l := &p.legs[i]
		a, _, err := c.space.host.model.locate(l.address)
		if err = cmp.Or(err, c.maySend(a)); err == nil && isTemporary(a) {
			routes, err = append(routes, &route{settings: &defaultSettings, topic: l}), c.checkExists(a)
		} else {
			lasting = append(lasting, l.address)
		}
		if err != nil {
			return err
		}
	}
	for _, to := range sidesOf(lasting) {
		r, err := c.planRoute(c.client, to, nil, &budget)
		if err != nil {
			return err
		}
		routes = append(routes, r)
	}
	if p.routes, p.plain = routes, nil; len(routes) == 1 {
		p.plain = routes[0].only()
	}
	p.direct = p.plain != nil && !isTopic(p.plain.address) && !isTopic(p.legs[0].address)
	return nil
}

// only returns the one place to which the route takes every message unchanged, if it does.
func (r *route) only() *leg {
	s := r.settings
	switch {
	case len(r.diverts) > 0 || r.buriesIn != nil || r.words != nil || s.noExpiry || s.expiryMillis >= 0 || s.minExpiryMillis > 0 || s.maxExpiryMillis > 0:
		return nil
	case len(r.queues) == 0:
		return r.topic
	case len(r.queues) == 1 && r.queues[0].filter == nil && r.topic == nil:
		return &r.queues[0].leg
	}
	return nil
}

func legTo(a message.Address) (l leg) {
	l.address = a
	l.exchange, l.key = a.Route()
	return l
}

// planRoute does not follow a divert that is already on the path.
func (c *Conn) planRoute(by *broker.Client, to sides, path []*divertRule, budget *int) (*route, error) {
	m, address := c.space.host.model, addressPart(to.name)
	if *budget--; *budget < 0 {
		return nil, fmt.Errorf("%w: diverts lead to more than the limit of %d addresses", ErrInvalid, MaxForwards)
	} else if m.isWildcard(address) {
		return nil, fmt.Errorf("%w: sending to the wildcard %q", ErrUnsupported, address)
	}
	r := &route{settings: m.settingsOf(address)}
	if err := c.planSides(by, r, to); err != nil || strings.Contains(to.name, wildcard.QueueSeparator) {
		return r, err // Who names one queue passes the address's diverts by.
	}
	for i := range m.diverts {
		rule := &m.diverts[i]
		if !rule.from.Matches(address) || slices.Contains(path, rule) {
			continue
		}
		d := diversion{divertRule: rule}
		for _, name := range rule.To {
			target := sides{name, to.anycast, to.multicast}
			if !rule.KeepsRouting {
				list, _ := Split(c.space.resolve(name, rule.Routing, true)) // Open has checked the name.
				target = sidesOf(list)[0]
			}
			next, err := c.planRoute(c.space.own, target, append(path, rule), budget) // Diverting is the operator's act.
			if err != nil {
				return nil, fmt.Errorf("divert %q: %w", rule.Name, err)
			}
			d.to = append(d.to, next)
		}
		r.diverts = append(r.diverts, d)
	}
	if r.settings.buriesUnrouted && len(r.diverts)+len(r.queues) == 0 {
		r.buriesIn = c.space
	}
	return r, nil
}

func (c *Conn) planSides(by *broker.Client, r *route, to sides) error {
	m := c.space.host.model
	a := message.Address{Name: to.name}
	if !to.anycast {
		a.Kind = message.Topic
	}
	located, multicast, err := m.locate(a)
	if err != nil {
		return err
	}
	names := []string{located.Name}
	if !strings.Contains(to.name, wildcard.QueueSeparator) {
		if to.multicast {
			r.topic, r.words = new(legTo(message.Address{Kind: message.Topic, Name: to.name})), m.wordsKey(to.name)
			if err := c.space.checkAddress(to.name, r.settings); err != nil {
				return err
			}
		}
		if !to.anycast {
			return nil
		} else if members := c.space.anycastQueues(to.name); len(members) > 0 {
			names = members
		}
	}
	for _, name := range names {
		if err := c.ensureAddressed(by, namedQueue{name, multicast}); err != nil {
			return err
		}
		next := choice{leg: legTo(message.Address{Name: name})}
		if q := m.declared(name); q != nil {
			next.filter = q.filter
		}
		r.queues = append(r.queues, next)
	}
	if len(names) > 1 {
		r.turn = c.space.members.turn(to.name)
	}
	return nil
}

// anycastQueues returns the queues that take an address's messages in turn.
func (s *space) anycastQueues(address string) []string {
	names := s.members.of(address)
	if a := s.host.model.addresses[address]; a != nil {
		for i := range a.Queues {
			if !a.Queues[i].Multicast {
				names = append(names, a.QueueName(&a.Queues[i]))
			}
		}
	}
	if s.own.QueueExists(address) {
		names = append(names, address)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (r *route) appendCopies(dst []*message.Message, m *message.Message) []*message.Message {
	m = r.settings.limitLife(m)
	for _, exclusive := range [...]bool{true, false} {
		diverted := false
		for _, d := range r.diverts {
			if d.Exclusive == exclusive && d.filter.Matches(m) {
				diverted = true
				for _, to := range d.to {
					dst = to.appendCopies(dst, m)
				}
			}
		}
		if diverted && exclusive {
			return dst
		}
	}
	if q := r.choose(m); q != nil {
		dst = append(dst, q.copy(m))
	}
	if r.topic != nil {
		sent := r.topic.copy(m)
		if r.words != nil {
			sent.Extra = new(*cmp.Or(sent.Extra, &message.Extra{}))
			sent.Extra.BCC = r.words
		}
		if r.buriesIn != nil {
			sent = r.buriesIn.orDeadLetter(sent)
		}
		dst = append(dst, sent)
	}
	return dst
}

// orDeadLetter returns what is sent to a topic, or its dead letter if the topic has no queue.
// As in Artemis, a queue counts even if its filter turns the message down.
func (s *space) orDeadLetter(m *message.Message) *message.Message {
	bound := s.own.VHost().Routes(m)
	if !bound {
		s.catalog.do(func() {
			r := s.catalog.destinations[message.Address{Kind: message.Topic, Name: m.Key}]
			bound = r != nil && r.bindings > 0
		})
	}
	if bound {
		return m
	}
	dead := m.DeadLetter("", message.Unroutable, "", new(""), m.Time)
	grave := message.ParseAddress(s.host.model.graveOf(m.Key, dead))
	if grave.Name == "" || grave.Kind == message.Queue && s.own.EnsureQueue(grave.Name) != nil { // That fails only as the publish will.
		return m
	}
	dead.Exchange, dead.Key = grave.Route()
	return dead
}

// choose returns the next queue whose filter takes m, or nil.
func (r *route) choose(m *message.Message) *choice {
	var first uint64
	if r.turn != nil {
		first = r.turn.Add(1) - 1
		if group := m.Group(); group != "" { // A group keeps to one queue, as it does to one consumer.
			first = uint64(crc32.ChecksumIEEE([]byte(group)))
		}
	}
	for i := range uint64(len(r.queues)) {
		if q := &r.queues[(first+i)%uint64(len(r.queues))]; q.filter.Matches(m) {
			if i > 0 {
				r.turn.Add(i)
			}
			return q
		}
	}
	return nil
}

// limitLife returns m with the time to live that the settings leave it.
func (s *settings) limitLife(m *message.Message) *message.Message {
	ttl, expires := m.TTL, m.Expires
	switch {
	case s.noExpiry:
		ttl, expires = 0, false
	case s.expiryMillis >= 0:
		if !expires {
			ttl, expires = s.expiryMillis, true
		}
	case s.maxExpiryMillis > 0 && (!expires || ttl > s.maxExpiryMillis):
		ttl, expires = s.maxExpiryMillis, true
	case s.minExpiryMillis > 0 && expires:
		ttl = max(ttl, s.minExpiryMillis)
	}
	if ttl == m.TTL && expires == m.Expires {
		return m
	}
	changed := *m
	changed.TTL, changed.Expires = ttl, expires
	return &changed
}
