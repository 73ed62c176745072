package network

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/selector"
)

// testFormat has one line for a colour and one for a reply address, and then the body.
const testFormat message.Format = 200

type testView struct{}

func init() { message.Register(testFormat, testView{}) }

func lineOf(m *message.Message, n int) string {
	return strings.Split(string(m.Raw[:m.BodyAt]), "\n")[n]
}

func (testView) Header(m *message.Message, name string) (any, bool) {
	return lineOf(m, 0), name == "colour"
}

func (testView) Standard(m *message.Message) message.Standard {
	return message.Standard{ReplyTo: lineOf(m, 1)}
}

func (testView) Read(m *message.Message) (message.Neutral, error) {
	return message.Neutral{Body: m.Body()}, nil
}

// letter describes a message. To is an address as message.ParseAddress reads it.
type letter struct{ to, colour, group, replyTo string }

func (l letter) with(body string) *message.Message {
	head := l.colour + "\n" + l.replyTo + "\n"
	m := &message.Message{
		Format: testFormat, Durable: true, Replies: l.replyTo != "", Time: time.Now().UnixMilli(),
		BodyAt: uint32(len(head)), Raw: []byte(head + body),
	}
	if m.Exchange, m.Key = message.ParseAddress(l.to).Route(); l.group != "" {
		m.Extra = &message.Extra{Group: l.group}
	}
	return m
}

// app uses a broker as the JMS adapters do.
type app struct {
	*broker.Client
	t          *testing.T
	session    *broker.Session
	onDelivery func(*message.Message)

	mu      sync.Mutex
	inbox   []broker.Delivery
	refused int
}

func (s *site) app() *app {
	s.t.Helper()
	c, err := s.broker.ConnectInternal("/")
	must(s.t, err)
	a := &app{Client: c, t: s.t}
	a.session = c.OpenSession(a)
	must(s.t, a.session.SelectConfirms())
	return a
}

func (*app) Full() bool                 { return false }
func (*app) Return(*message.Message)    {}
func (*app) Cancelled(*broker.Consumer) {}
func (*app) Flush()                     {}

func (a *app) Deliver(_ *broker.Consumer, d broker.Delivery) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.onDelivery != nil {
		a.onDelivery(d.Message)
	}
	a.inbox = append(a.inbox, d)
}

func (a *app) Confirm(_ uint64, _, accepted bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !accepted {
		a.refused++
	}
}

func (a *app) send(l letter, bodies ...string) {
	a.t.Helper()
	for _, body := range bodies {
		must(a.t, a.session.PublishTrusted(l.with(body)))
	}
	a.Client.Flush()
	a.Drain()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.refused > 0 {
		a.t.Fatalf("a publish to %s was refused", l.to)
	}
}

func (a *app) use(queue string) *app {
	a.t.Helper()
	must(a.t, a.EnsureQueue(queue))
	return a
}

func parsed(t *testing.T, colour string) *selector.Selector {
	t.Helper()
	if colour == "" {
		return nil
	}
	s, err := selector.Parse(selectorOf(colour))
	must(t, err)
	return s
}

func selectorOf(colour string) string { return fmt.Sprintf("colour = '%s'", colour) }

// subscribe gives the consumer a window of 10, unless it has a flow.
func (a *app) subscribe(sub broker.Subscription) *broker.Consumer {
	a.t.Helper()
	sub.Tag, sub.Flow = "tag", cmp.Or(sub.Flow, a.session.NewFlow(10))
	c, err := a.session.Subscribe(sub)
	must(a.t, err)
	return c
}

func (a *app) listen(queue, colour string) *app {
	a.t.Helper()
	a.use(queue).subscribe(broker.Subscription{Queue: queue, Selector: parsed(a.t, colour)})
	return a
}

func (a *app) listenTo(spec broker.QueueSpec, bindings ...broker.Binding) *app {
	a.t.Helper()
	name, err := a.DeclareSubscription(spec, bindings)
	must(a.t, err)
	a.subscribe(broker.Subscription{Queue: name})
	return a
}

func topic(pattern string) broker.Binding {
	return broker.Binding{Source: message.TopicExchange, Key: pattern}
}

func durable(name string) broker.QueueSpec {
	return broker.QueueSpec{Name: "durable://" + name, Durable: true, Args: message.Table{broker.OneHomeArgument: true}}
}

var exclusive = broker.QueueSpec{Exclusive: true}

// poll acknowledges and returns the next delivery's message, if there is one.
func (a *app) poll() *message.Message {
	a.t.Helper()
	a.mu.Lock()
	if len(a.inbox) == 0 {
		a.mu.Unlock()
		return nil
	}
	d := a.inbox[0]
	a.inbox = a.inbox[1:]
	a.mu.Unlock()
	must(a.t, a.session.Ack(d.Tag, false))
	a.Client.Flush()
	return d.Message
}

func (a *app) receive() (m *message.Message) {
	a.t.Helper()
	eventually(a.t, "a message comes", func() bool { m = a.poll(); return m != nil })
	return m
}

func (a *app) bodies(n int) (bodies []string) {
	a.t.Helper()
	for range n {
		bodies = append(bodies, string(a.receive().Body()))
	}
	return bodies
}

func (a *app) expect(bodies ...string) {
	a.t.Helper()
	if got := a.bodies(len(bodies)); !slices.Equal(got, bodies) {
		a.t.Fatalf("got %.20q, want %.20q", got, bodies)
	}
}

func (a *app) expectInAnyOrder(bodies ...string) {
	a.t.Helper()
	if got := slices.Sorted(slices.Values(a.bodies(len(bodies)))); !slices.Equal(got, slices.Sorted(slices.Values(bodies))) {
		a.t.Fatalf("got %.20q, want %.20q in any order", got, bodies)
	}
}

// agree waits until every site has heard all that the others have said.
func agree(sites ...*site) {
	for _, s := range sites {
		for _, other := range sites {
			s.awaitNews(other)
		}
	}
}
