package openwire

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
)

// AdvisoryPrefix starts the name of every advisory topic.
const AdvisoryPrefix = "ActiveMQ.Advisory."

var destinationTopics = map[wire.Type]string{
	wire.Queue: AdvisoryPrefix + "Queue", wire.Topic: AdvisoryPrefix + "Topic",
	wire.TempQueue: AdvisoryPrefix + "TempQueue", wire.TempTopic: AdvisoryPrefix + "TempTopic",
}

// advisories tells clients what exists: destinations and consumers anywhere in the
// network, and this server's producers and connections.
//
// An advisory is not a queued message. Each says that a fact has begun or ended,
// and a watcher that falls behind never hears of a fact that did both meanwhile.
// So a stalled one costs no more than what exists, and delays nobody.
type advisories struct {
	server   *Server
	producer wire.ProducerID

	starting sync.Mutex
	feed     atomic.Pointer[destination.Conn]
	unwatch  func()

	mu        sync.Mutex
	facts     map[wire.Object]*fact // By the id of what each is about.
	serial    int64
	consumers map[message.Address]audience
	watchers  map[*watcher]struct{}
}

// fact is something that exists.
type fact struct {
	about   wire.Object
	serial  int64
	topic   string
	info    wire.Command
	counter string // The property that says how many of its kind the topic has, if any.
}

// audience is one destination's consumers. Other brokers tell only their number, so ids are made up.
type audience struct {
	session int64
	count   int
}

func newAdvisories(s *Server) *advisories {
	return &advisories{
		server: s, facts: map[wire.Object]*fact{}, consumers: map[message.Address]audience{}, watchers: map[*watcher]struct{}{},
		producer: wire.ProducerID{ConnectionID: "ID:" + s.brokerID.Value + "-" + strconv.FormatInt(time.Now().UnixMicro(), 36)},
	}
}

// start runs at each login, so a broker that no JMS client uses pays nothing. It
// starts afresh in a virtual host that has been deleted and made again.
func (a *advisories) start() error {
	a.starting.Lock()
	defer a.starting.Unlock()
	old := a.feed.Load()
	if old != nil && !old.Client().VHost().Deleted() {
		return nil
	}
	feed, err := a.server.opts.Destinations.Connect(destination.DefaultVHost, nil)
	if err != nil {
		return err
	}
	if old != nil {
		a.unwatch()
		a.forgetDestinations()
	}
	a.feed.Store(feed)
	a.unwatch = feed.Watch(a.observe)
	return nil
}

func (a *advisories) forgetDestinations() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for address := range a.consumers {
		a.count(address, 0)
	}
	for about := range a.facts {
		if _, ok := about.(wire.Destination); ok {
			a.end(about)
		}
	}
}

// enabled is false if the operator has turned advisories off. Those of temporary
// destinations stay, since a client that misses one refuses to send there.
func (a *advisories) enabled() bool { return a.server.opts.Destinations.Advisories() }

func (a *advisories) observe(e destination.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch d := DestinationOf(e.Address); {
	case !a.enabled() && (!d.Temporary() || e.Kind == destination.ConsumersChanged):
	case e.Kind == destination.Created:
		a.begin(destinationFact(d))
	case e.Kind == destination.Removed:
		a.end(d)
	case e.Kind == destination.ConsumersChanged:
		a.count(e.Address, e.Consumers)
	}
}

func destinationFact(d wire.Destination) *fact {
	return &fact{about: d, topic: destinationTopics[d.Kind], info: &wire.DestinationInfo{Destination: d}}
}

func (a *advisories) count(address message.Address, want int) {
	now, known := a.consumers[address]
	if !known {
		a.serial++
		now.session = a.serial
	}
	id := func() wire.ConsumerID {
		return wire.ConsumerID{ConnectionID: a.producer.ConnectionID, SessionID: now.session, Value: int64(now.count)}
	}
	for d := DestinationOf(address); now.count < want; {
		now.count++
		a.begin(&fact{about: id(), topic: topicAbout("Consumer", d), info: &wire.ConsumerInfo{ConsumerID: id(), Destination: d}, counter: "consumerCount"})
	}
	for ; now.count > want; now.count-- {
		a.end(id())
	}
	if a.consumers[address] = now; want == 0 {
		delete(a.consumers, address)
	}
}

func topicAbout(role string, d wire.Destination) string {
	kind := ".Queue."
	if isTopic(d) {
		kind = ".Topic."
	}
	return AdvisoryPrefix + role + kind + strings.ReplaceAll(d.Name, ",", "&sbquo;")
}

func (a *advisories) producing(info *wire.ProducerInfo, started bool) {
	if info.Destination.Kind == 0 || !a.enabled() {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if started {
		told := *info
		told.Header = wire.Header{}
		a.begin(&fact{about: info.ProducerID, topic: topicAbout("Producer", info.Destination), info: &told, counter: "producerCount"})
	} else {
		a.end(info.ProducerID)
	}
}

func (a *advisories) connected(info *wire.ConnectionInfo, from net.Addr) {
	if !a.enabled() {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.begin(&fact{about: info.ConnectionID, topic: AdvisoryPrefix + "Connection", info: &wire.ConnectionInfo{ // Never the password.
		ConnectionID: info.ConnectionID, ClientID: info.ClientID, UserName: info.UserName, ClientIP: "tcp://" + from.String(),
		FaultTolerant: info.FaultTolerant, FailoverReconnect: info.FailoverReconnect,
	}})
}

func (a *advisories) disconnected(id wire.ConnectionID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.end(id)
}

// begin and the two after it need the lock.
func (a *advisories) begin(f *fact) {
	if a.facts[f.about] != nil {
		return
	}
	a.serial++
	f.serial, a.facts[f.about] = a.serial, f
	for w := range a.watchers {
		w.began(f)
	}
}

func (a *advisories) end(about wire.Object) {
	if f := a.facts[about]; f != nil {
		delete(a.facts, about)
		for w := range a.watchers {
			w.ended(f)
		}
	}
}

// enrol tells a new watcher what exists, oldest first.
func (a *advisories) enrol(w *watcher) {
	wanted := slices.DeleteFunc(slices.Collect(maps.Values(a.facts)), func(f *fact) bool { return !w.wants(f) })
	slices.SortFunc(wanted, func(f, g *fact) int { return cmp.Compare(f.serial, g.serial) })
	for _, f := range wanted {
		w.began(f)
	}
	a.watchers[w] = struct{}{}
}

// message returns the advisory that a fact has begun or ended. It needs the lock.
func (a *advisories) message(f *fact, ended bool, count int) *wire.Message {
	a.serial++
	properties := message.Table{"originBrokerId": a.server.brokerID.Value, "originBrokerName": a.server.opts.BrokerName}
	if f.counter != "" {
		properties[f.counter] = int32(count)
	}
	w := &wire.Message{
		Kind: wire.PlainMessage, JMSType: "Advisory", Destination: wire.Destination{Kind: wire.Topic, Name: f.topic},
		ProducerID: a.producer, MessageID: wire.MessageID{ProducerID: a.producer, ProducerSequenceID: a.serial},
		Properties: wire.NewMap(properties), DataStructure: f.info,
	}
	if d, ok := f.about.(wire.Destination); ok && ended {
		w.DataStructure = &wire.DestinationInfo{Destination: d, Operation: wire.RemoveDestination}
	} else if ended {
		w.DataStructure = &wire.RemoveInfo{ObjectID: f.about}
	}
	return w
}
