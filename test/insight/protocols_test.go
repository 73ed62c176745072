package insight_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/insight"
)

const traceID = "00-4bf92f3577b34da6a3ce929d0e0e4736-"

// Each protocol publishes on one spoke, and all subscribe on the other.
func TestAMessageIsTracedAndKeepsItsTraceparentBetweenAnyTwoProtocols(t *testing.T) {
	t.Parallel()
	a, b := servePolyglot(t, "a"), servePolyglot(t, "b")
	hub := serve(t, "hub", linkTo(a)+linkTo(b))
	heard := make([]chan string, len(speakers))
	for i, speaker := range speakers {
		heard[i] = make(chan string, 100)
		speaker.listen(b, heard[i])
	}
	b.connect().declare("last", nil)
	awaitBrokers(3, a, hub, b)
	await(a, "GET insight/destinations?name=last", func(l insight.List[insight.Destination]) bool { return l.Total == 1 }) // So a knows of the bindings.

	trace := hub.trace("/", `{"header":"traceparent","value":"`+traceID+`*"}`)
	for i, from := range speakers {
		traceparent := fmt.Sprintf("%s%016x-01", traceID, i+1)
		from.say(a, traceparent)
		for j, to := range speakers {
			if got := next(t, heard[j]); got != traceparent {
				t.Errorf("from %s to %s, %s became %s", from.protocol, to.protocol, traceparent, got)
			}
		}
	}

	var names []string
	stories := map[string]string{}
	for range len(speakers) * len(speakers) {
		for _, e := range trace.until("delivered") {
			if stories[e.Message] == "" {
				names = append(names, e.Message)
			}
			_, over, _ := strings.Cut(e.Detail, " over ")
			stories[e.Message] += fmt.Sprintln(e.Broker, e.Event, over)
		}
	}
	if len(names) != len(speakers) {
		t.Fatalf("%d messages go by %d names: %q", len(speakers), len(names), stories)
	}
	for i, from := range speakers {
		expectText(t, stories[names[i]], "a accepted "+from.protocol, "a routed", "a handed_over", "b received")
		for _, to := range speakers {
			expectText(t, stories[names[i]], "b delivered "+to.protocol)
		}
	}
	expectText(t, stories[names[0]], "b acknowledged")
	expectText(t, stories[names[len(names)-1]], "a republished")

	var consumers string
	for _, s := range read[insight.List[insight.Subscription]](hub, "GET insight/subscriptions").Items {
		consumers += hub.do("GET " + queuePath(s.Name))
	}
	for _, s := range speakers[:len(speakers)-1] { // Kafka's have groups.
		expectText(t, consumers, `"protocol":"`+s.protocol)
	}

	type connection struct{ Protocol string }
	connections, metrics := read[[]connection](b, "GET connections"), b.metrics()
	for _, s := range speakers {
		if !slices.ContainsFunc(connections, func(c connection) bool { return strings.HasPrefix(c.Protocol, s.protocol) }) {
			t.Errorf("no connection over %s is among %v", s.protocol, connections)
		}
		expectText(t, metrics, `weft_protocol_connections{protocol="`+s.protocol)
	}
}

func TestChatThatPassesNoQueueIsTraced(t *testing.T) {
	t.Parallel()
	s := servePolyglot(t, "a")
	trace := s.trace("/", `{"id":"note"}`)
	s.askXMPP("<message to='guest@localhost/desk' type='chat' id='note'><body>x</body></message>")
	events := trace.until("delivered")
	inbox := events[0].Queue
	expectStory(t, events, "a accepted "+inbox, "a delivered "+inbox)
	expectText(t, inbox, "guest@localhost")
	expectText(t, events[len(events)-1].Detail, "to guest@localhost/desk at ", "over XMPP")
}

func TestTraceparentSurvivesDeathAShovelAndFederation(t *testing.T) {
	t.Parallel()
	const traceparent = traceID + "00f067aa0ba902b7-01"
	up, down := servePolyglot(t, "up"), serve(t, "down", "")
	c := up.connect().declare("dead", nil).declare("out", nil).
		declare("brief", amqp.Table{"x-message-ttl": int32(1), "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
	must(t, c.QueueBind("brief", "news", "amq.topic", false, nil))
	up.do(`PUT parameters/shovel/%2F/s {"value":{"src-uri":"amqp://","src-queue":"dead","dest-uri":"amqp://","dest-queue":"out"}}`)
	down.do(`PUT parameters/federation-upstream/%2F/up {"value":{"uri":"`+up.URL()+`%2F"}}`,
		`PUT policies/%2F/federate {"pattern":"^out$","definition":{"federation-upstream":"up"}}`)
	deliveries := down.connect().declare("out", nil).consume("out", 0)
	for _, from := range speakers {
		from.say(up, traceparent)
		if got := next(t, deliveries).Headers["traceparent"]; got != traceparent {
			t.Errorf("from %s it became %v", from.protocol, got)
		}
	}
}
