package rocketmq

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/stream"
	"github.com/weftmq/weft/internal/protocol/rocketmq/wire"
)

// clients knows who is in which group. None of it is stored: the clients divide the
// queues among themselves, and say again with each heartbeat where they belong.
type clients struct {
	mu        sync.Mutex
	consumers map[string]*group
	producers map[string]map[*session]struct{}
	byID      map[string]*session
	inherited map[string]bool // The groups that had offsets when the server started.
}

// standing is where one session is registered.
type standing struct {
	id        string
	consuming map[string]*member
	producing map[string]struct{}
	recalled  map[string]bool
}

type group struct {
	members map[*session]*member
	starts  map[string]start // By topic.
}

// member is immutable.
type member struct {
	clientID string
	filters  map[string]*filter // By topic.
}

func (cs *clients) open(v *broker.VHost) {
	cs.consumers, cs.producers = map[string]*group{}, map[string]map[*session]struct{}{}
	cs.byID, cs.inherited = map[string]*session{}, map[string]bool{}
	if v == nil {
		return
	}
	for _, id := range v.Space().GroupIDs() {
		if id == groupID(id.Name) {
			cs.inherited[id.Name] = true
		}
	}
}

// register replaces a session's groups.
func (cs *clients) register(s *session, consuming map[string]*member, producing []string) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for name := range s.consuming {
		if consuming[name] == nil {
			cs.part(s, name)
		}
	}
	for name, m := range consuming {
		cs.join(s, name, m)
	}
	for name := range s.producing {
		cs.retire(s, name)
	}
	for _, name := range producing {
		cs.employ(s, name)
	}
	s.consuming = maps.Clone(consuming)
}

func (cs *clients) unregister(s *session, consumerGroup, producerGroup string) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.retire(s, producerGroup); s.consuming[consumerGroup] != nil {
		cs.part(s, consumerGroup)
	}
}

func (cs *clients) remove(s *session) {
	cs.register(s, nil, nil)
	cs.name(s, "")
}

func (cs *clients) join(s *session, name string, m *member) {
	g := cs.consumers[name]
	if g == nil {
		g = &group{members: map[*session]*member{}, starts: map[string]start{}}
		cs.consumers[name] = g
	}
	was := g.members[s]
	if g.members[s] = m; was != nil && was.clientID == m.clientID && sameTopics(was, m) {
		return
	}
	delete(s.recalled, name)
	_ = s.space().Attend(groupID(name), func() stream.Membership { return cs.membership(name) }) // There was room a moment ago.
	g.changed(name)
}

func sameTopics(a, b *member) bool {
	return maps.EqualFunc(a.filters, b.filters, func(_, _ *filter) bool { return true })
}

func (cs *clients) part(s *session, name string) {
	g := cs.consumers[name]
	delete(s.consuming, name)
	if delete(g.members, s); len(g.members) == 0 {
		delete(cs.consumers, name)
		_ = s.space().Attend(groupID(name), nil) // It fails only for a group that is not there.
	}
	g.changed(name)
}

func (g *group) changed(name string) {
	topics := g.topics()
	maps.DeleteFunc(g.starts, func(topic string, _ start) bool { return !topics[topic] })
	for s := range g.members {
		s.rebalance(name)
	}
}

func (g *group) topics() map[string]bool {
	topics := map[string]bool{}
	for _, m := range g.members {
		for topic := range m.filters {
			topics[topic] = true
		}
	}
	return topics
}

// rebalance spares a client that does not read, which does so every 20 s by itself.
func (s *session) rebalance(group string) {
	if !s.Out.Full() {
		s.tell(wire.MembersChanged, nil, func(w *wire.Writer) { w.Text("consumerGroup", group) })
	}
}

// recall hurries a consumer that has outlived the last broker, and whose next heartbeat may be 30 s
// away. Told to rebalance, it finds that it is no member, and sends one as it gives up its queues.
func (cs *clients) recall(s *session, name string) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if !cs.inherited[name] || s.consuming != nil || s.recalled[name] {
		return
	} else if s.recalled == nil {
		s.recalled = map[string]bool{}
	}
	s.recalled[name] = true
	s.rebalance(name)
}

// consumerIDs returns a group's, in order.
func (cs *clients) consumerIDs(asker *session, name string) (ids []string) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if g := cs.consumers[name]; g != nil {
		for _, m := range g.members {
			ids = append(ids, m.clientID)
		}
	} else if asker.recalled[name] { // Java's client takes an empty list for a failure, and keeps its queues.
		ids = append(ids, "nobody")
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (cs *clients) membership(name string) stream.Membership {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	all := stream.Membership{State: "Empty"}
	if g := cs.consumers[name]; g != nil {
		all.State = "Stable"
		for s, m := range g.members {
			all.Members = append(all.Members, stream.Member{ID: m.clientID, ClientID: m.clientID, Host: s.peer.Addr().String()})
		}
	}
	slices.SortFunc(all.Members, func(a, b stream.Member) int { return strings.Compare(a.ID, b.ID) })
	return all
}

func (cs *clients) isMember(s *session, name string) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return s.consuming[name] != nil
}

func (cs *clients) consumes(s *session) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return len(s.consuming) > 0
}

func (cs *clients) topicsOf(name string) []string {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if g := cs.consumers[name]; g != nil {
		return slices.Collect(maps.Keys(g.topics()))
	}
	return nil
}

// subscription returns a session's own to a topic, or if it is no member, the group's latest. That may be nil.
func (cs *clients) subscription(s *session, name, topic string) (latest *filter, own bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if m := s.consuming[name]; m != nil {
		return m.filters[topic], m.filters[topic] != nil
	} else if g := cs.consumers[name]; g != nil {
		for _, m := range g.members {
			if f := m.filters[topic]; f != nil && (latest == nil || f.Version > latest.Version) {
				latest = f
			}
		}
	}
	return latest, false
}

// setStart reports whether the group had none in the topic. The caller is a member.
func (cs *clients) setStart(name, topic string, at start) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	starts := cs.consumers[name].starts
	_, had := starts[topic]
	if !had {
		starts[topic] = at
	}
	return !had
}

func (cs *clients) hasStart(name, topic string) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	_, found := cs.consumers[name].starts[topic]
	return found
}

func (cs *clients) startOf(name string, p *stream.Partition) (offset int64, found bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if g := cs.consumers[name]; g != nil {
		var at start
		if at, found = g.starts[p.Stream().Name()]; at.topic == p.Stream() && int(p.Index()) < len(at.ends) {
			offset = at.ends[p.Index()]
		}
	}
	return offset, found
}
