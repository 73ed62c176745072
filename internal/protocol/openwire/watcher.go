package openwire

import (
	"container/list"
	"slices"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
	"github.com/weftmq/weft/internal/selector"
)

const (
	// maxWatchers bounds a connection's consumers of advisories, each of which may have a backlog.
	maxWatchers = 1024
	// hearsayPeriod is how soon a destination that only a message vouched for is checked.
	hearsayPeriod = time.Second
)

// watchers is one client's.
type watchers struct{ watching []*watcher }

// watcher is a consumer of advisory topics. Its state is under the advisories' lock.
type watcher struct {
	client      *client
	hub         *advisories
	id          wire.ConsumerID
	destination wire.Destination
	topics      []string
	patterns    []message.Address
	selector    *selector.Selector

	window
	backlog list.List                     // Of news.
	untold  map[wire.Object]*list.Element // The beginnings in the backlog.
	counts  map[string]int                // What it has been told, by topic.
	// hearsay is the temporary destinations that it was told of before the feed was.
	hearsay map[wire.Destination]struct{}
	checker *time.Timer
	puller  *time.Timer
	paused  bool
}

type news struct {
	*fact
	ended bool
}

// advisoryTopics returns the topics that a names, if all of them are advisory topics.
func advisoryTopics(a message.Address) []message.Address {
	if !strings.Contains(a.Name, AdvisoryPrefix) {
		return nil
	}
	list, _ := destination.Split(a)
	if slices.ContainsFunc(list, func(one message.Address) bool {
		return one.Kind != message.Topic || !strings.HasPrefix(one.Name, AdvisoryPrefix)
	}) {
		return nil
	}
	return list
}

func (c *client) watch(info *wire.ConsumerInfo, topics []message.Address, sel *selector.Selector) (*watcher, error) {
	a := c.server.advisories
	w := &watcher{
		client: c, hub: a, id: info.ConsumerID, destination: info.Destination, selector: sel, window: window{prefetch: int(info.PrefetchSize)},
		untold: map[wire.Object]*list.Element{}, counts: map[string]int{}, hearsay: map[wire.Destination]struct{}{},
	}
	if info.SubscriptionName != "" {
		return nil, refuse(jmsException, "a durable subscription to advisories is not supported: a new consumer is told all that exists")
	}
	for _, topic := range topics {
		if err := c.broker.May(auth.Read, topic); err != nil {
			return nil, err
		}
		if destination.IsWildcard(topic) {
			w.patterns = append(w.patterns, topic)
		} else {
			w.topics = append(w.topics, topic.Name)
		}
	}
	c.destinations.Sync()
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(c.watching) >= maxWatchers {
		return nil, refuse(resourceException, "more than the limit of %d consumers of advisories on a connection", maxWatchers)
	}
	c.watching = append(c.watching, w)
	a.enrol(w)
	return w, nil
}

func (w *watcher) wants(f *fact) bool {
	return slices.Contains(w.topics, f.topic) || slices.ContainsFunc(w.patterns, func(pattern message.Address) bool {
		return destination.Matches(pattern, message.Address{Kind: message.Topic, Name: f.topic})
	})
}

func (w *watcher) began(f *fact) {
	if !w.wants(f) {
		return
	}
	if d, ok := f.about.(wire.Destination); ok {
		if _, told := w.hearsay[d]; told {
			delete(w.hearsay, d)
			return
		}
	}
	w.untold[f.about] = w.backlog.PushBack(news{fact: f})
	w.pump()
}

func (w *watcher) ended(f *fact) {
	if e := w.untold[f.about]; e != nil {
		w.backlog.Remove(e)
		delete(w.untold, f.about)
	} else if w.wants(f) {
		w.backlog.PushBack(news{f, true})
		w.pump()
	}
}

func (w *watcher) pump() {
	for w.backlog.Len() > 0 && w.room() > 0 && !w.client.conn.Full() {
		w.tellOf(w.backlog.Front())
	}
	w.client.conn.Flush()
}

func (w *watcher) tellOf(e *list.Element) {
	n, _ := w.backlog.Remove(e).(news)
	if !n.ended {
		delete(w.untold, n.about)
	}
	w.tell(n)
}

func (w *watcher) tell(n news) {
	if n.counter != "" {
		if w.counts[n.topic]++; n.ended {
			w.counts[n.topic] -= 2
		}
	}
	m := w.hub.message(n.fact, n.ended, w.counts[n.topic])
	if w.counts[n.topic] == 0 {
		delete(w.counts, n.topic)
	}
	if w.selector != nil {
		if stored, err := FromWire(m, 0, nil); err != nil || !w.selector.Matches(stored) {
			return
		}
	}
	m.MessageID.BrokerSequenceID = w.take()
	w.client.mu.Lock()
	defer w.client.mu.Unlock()
	w.client.deliver(w.id, m)
}

// introduce makes sure that c has heard of a temporary destination, whatever its
// window. A Java client refuses to answer to one that it has not heard of.
func (a *advisories) introduce(c *client, d wire.Destination) {
	a.mu.Lock()
	defer a.mu.Unlock()
	unsure := a.facts[d] == nil && a.feed.Load().Behind() // If the feed is not behind, it has gone.
	for _, w := range c.watching {
		if e := w.untold[d]; e != nil {
			w.tellAhead(e, d)
		} else if _, told := w.hearsay[d]; !told && unsure && w.wants(&fact{topic: destinationTopics[d.Kind]}) {
			w.vouch(wire.Destination{Kind: d.Kind, Name: strings.Clone(d.Name)})
		}
	}
}

// tellAhead sends news of d out of turn.
func (w *watcher) tellAhead(e *list.Element, d wire.Destination) {
	w.dropEnd(d)
	w.tellOf(e)
}

// dropEnd forgets that an earlier destination of the same name ended, which would now come too late.
func (w *watcher) dropEnd(d wire.Destination) {
	for e := w.backlog.Front(); e != nil; e = e.Next() {
		if n, _ := e.Value.(news); n.ended && n.about == d {
			w.backlog.Remove(e)
			return
		}
	}
}

// vouch announces a destination that the feed may not have reached yet.
func (w *watcher) vouch(d wire.Destination) {
	w.dropEnd(d)
	w.hearsay[d] = struct{}{}
	w.tell(news{fact: destinationFact(d)})
	if w.checker == nil {
		w.checker = time.AfterFunc(hearsayPeriod, w.check)
	}
}

// check takes back the hearsay that the feed does not bear out.
func (w *watcher) check() {
	a := w.hub
	a.mu.Lock()
	var doubted []wire.Destination
	for d := range w.hearsay {
		doubted = append(doubted, d)
	}
	w.checker = nil
	a.mu.Unlock()
	a.feed.Load().Sync()
	w.change(func() {
		for _, d := range doubted {
			if _, still := w.hearsay[d]; still {
				delete(w.hearsay, d)
				w.backlog.PushBack(news{destinationFact(d), true})
			}
		}
	})
}

// resume goes on after a client's connection was full.
func (a *advisories) resume(c *client) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, w := range c.watching {
		w.pump()
	}
}

func (w *watcher) change(f func()) {
	w.hub.mu.Lock()
	defer w.hub.mu.Unlock()
	if !w.paused {
		f()
		w.pump()
	}
}

func (w *watcher) setPrefetch(n int) { w.change(func() { w.prefetch = n }) }

func (w *watcher) acknowledge(ack *wire.MessageAck) error {
	w.change(func() { w.window.acknowledge(ack) })
	return nil
}

func (w *watcher) pull(timeoutMillis int64) {
	w.change(func() {
		if w.puller != nil {
			w.puller.Stop()
		}
		if w.credit, w.puller = 1, nil; timeoutMillis == 0 {
			return
		}
		var timer *time.Timer
		timer = time.AfterFunc(time.Duration(min(timeoutMillis, broker.MaxMillis))*time.Millisecond, func() {
			w.change(func() {
				if w.puller == timer && w.credit > 0 {
					w.credit = 0
					w.client.conn.Send(&wire.MessageDispatch{ConsumerID: w.id, Destination: w.destination})
				}
			})
		})
		w.puller = timer
	})
}

func (w *watcher) pause() {
	w.hub.mu.Lock()
	defer w.hub.mu.Unlock()
	w.paused = true
	delete(w.hub.watchers, w)
	w.client.watching = slices.DeleteFunc(w.client.watching, func(other *watcher) bool { return other == w })
	for _, timer := range []*time.Timer{w.checker, w.puller} {
		if timer != nil {
			timer.Stop()
		}
	}
}

func (w *watcher) stop(func(uint64) bool) {}
