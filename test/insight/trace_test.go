package insight_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/insight"
	"github.com/weftmq/weft/test/harness"
)

type steps struct {
	t      *testing.T
	events *json.Decoder
	stop   func() error
}

// trace returns once every broker watches.
func (s site) trace(vhost, request string) steps {
	s.t.Helper()
	response := s.request("POST insight/trace/" + url.PathEscape(vhost) + " " + request)
	s.t.Cleanup(func() { _ = response.Body.Close() })
	all := steps{s.t, json.NewDecoder(response.Body), response.Body.Close}
	all.until(insight.TraceStarted)
	return all
}

// until returns the events up to and with the first of a kind.
func (s steps) until(kind string) (events []insight.Event) {
	s.t.Helper()
	for len(events) == 0 || events[len(events)-1].Event != kind {
		var e insight.Event
		if err := s.events.Decode(&e); err != nil {
			s.t.Fatalf("no %s after %+v: %v", kind, events, err)
		} else if e.Event != insight.TraceWaiting {
			events = append(events, e)
		}
	}
	return events
}

// traceFlood returns the steps and the count of lost ones, from a trace that outlasted the
// flood. prepare does what it can beforehand, and returns what sets the flood off.
func (s site) traceFlood(destination string, prepare func() (release func())) (events []insight.Event, lost int) {
	s.t.Helper()
	for seconds := 2; ; seconds *= 4 {
		release, began := prepare(), time.Now()
		trace := s.trace("/", fmt.Sprintf(`{"destination":%q,"limit":100000,"seconds":%d}`, destination, seconds))
		release()
		fitted := time.Since(began) < time.Duration(seconds)*time.Second*3/4
		if events = trace.until(insight.TraceEnded); fitted {
			return events[:len(events)-1], *events[len(events)-1].Lost
		}
	}
}

func expectStory(t *testing.T, events []insight.Event, want ...string) {
	t.Helper()
	var got []string
	for _, e := range events {
		got = append(got, strings.TrimSpace(e.Broker+" "+e.Event+" "+e.Queue))
	}
	if !slices.Equal(got, want) || !slices.IsSortedFunc(events, func(a, b insight.Event) int { return a.Time.Compare(b.Time) }) {
		t.Errorf("the steps are\n%q, want\n%q, in the order of their times: %+v", got, want, events)
	}
}

func TestTrace(t *testing.T) {
	t.Parallel()
	a, b := serve(t, "a", ""), serveSTOMP(t, "b", "")
	hub := serve(t, "hub", linkTo(a)+linkTo(b))
	awaitBrokers(3, a, hub, b)
	declare := func(t *testing.T, queue string, args amqp.Table) client {
		c := b.in(t).connectTo("/", "worker").declare(queue, args)
		a.in(t).awaitQueue(queue, func(insight.Queue) bool { return true })
		return c
	}

	t.Run("group", func(t *testing.T) {
		t.Run("by id, to its acknowledgement", func(t *testing.T) {
			t.Parallel()
			deliveries := declare(t, "orders", nil).consume("orders", 1)
			trace := hub.in(t).trace("/", `{"id":"wanted"}`)
			a.in(t).connectTo("/", "shop").publish("", "orders", amqp.Publishing{MessageId: "other"}, amqp.Publishing{MessageId: "wanted", DeliveryMode: amqp.Persistent})
			must(t, next(t, deliveries).Ack(false))
			must(t, next(t, deliveries).Nack(false, true))
			must(t, next(t, deliveries).Ack(false))
			events := trace.until("acknowledged")
			expectStory(t, events, "a accepted", "a routed orders", "a handed_over orders", "b received orders",
				"b delivered orders", "b requeued orders", "b delivered orders", "b acknowledged orders")
			var details string
			for _, e := range events {
				details += e.Message + ": " + e.Detail + "\n"
			}
			expectText(t, details, "wanted: from shop at ", "wanted: into an outbox", "wanted: to b\n", "wanted: from a\n", "wanted: to worker at ")
		})

		t.Run("by queue, through its deaths", func(t *testing.T) {
			t.Parallel()
			declare(t, "last", amqp.Table{"x-message-ttl": int32(1)})
			deliveries := declare(t, "jobs", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "last"}).consume("jobs", 1)
			trace := hub.in(t).trace("/", `{"destination":"jobs"}`)
			b.in(t).connect().send("jobs", 1)
			must(t, next(t, deliveries).Reject(false))
			events := trace.until("dropped")
			expectStory(t, events, "b accepted", "b routed jobs", "b delivered jobs", "b rejected jobs", "b dead_lettered jobs", "b routed last", "b expired last", "b dropped last")
			if before, after := events[0].Message, events[len(events)-1].Message; before != after {
				expectText(t, events[4].Detail, "rejected, to last, as "+after)
			}
		})

		t.Run("by topic and header, from AMQP to STOMP", func(t *testing.T) {
			t.Parallel()
			subscribeSTOMP(t, b.Address("stomp"), "destination:/topic/price.eu")
			await(a.in(t), "GET insight/destinations?kind=topic", func(l insight.List[insight.Destination]) bool { return l.Total == 1 })
			cmd := hub.in(t).command("trace", "topic://price.*", "--header", "traceparent=00-4bf9*", "--limit", "6")
			var out strings.Builder
			cmd.Stdout = &out
			notes, err := cmd.StderrPipe()
			must(t, err)
			must(t, cmd.Start())
			first, err := bufio.NewReader(notes).ReadString('\n')
			must(t, err)
			expectText(t, first, "Tracing on hub, a, b.")
			c, traced := a.in(t).connect(), amqp.Publishing{MessageId: "p\x1b[2J", Headers: amqp.Table{"traceparent": "00-4bf92f-01"}}
			c.publish("amq.topic", "price.eu", amqp.Publishing{Headers: amqp.Table{"traceparent": "00-ffff-01"}})
			c.publish("amq.topic", "news.eu", traced)
			c.publish("amq.topic", "price.us", traced)
			c.publish("amq.topic", "price.eu", traced)
			_, _ = io.Copy(io.Discard, notes)
			must(t, cmd.Wait())
			expectText(t, out.String(), "unroutable", `for amq.topic with key "price.us"`, "accepted", "handed over", "received", "delivered", "over STOMP 1.2")
			if strings.Count(out.String(), " p [2J ") != 6 {
				t.Errorf("the trace is not of 6 steps of the chosen messages, with no escapes:\n%s", &out)
			}
		})
	})

	t.Run("a flood is counted, and not kept", func(t *testing.T) {
		const count = 10_000
		declare(t, "flood", nil)
		conn, err := amqp.Dial(b.URL())
		must(t, err)
		defer func() { _ = conn.Close() }()
		burst, err := conn.Channel()
		must(t, err)
		must(t, burst.Tx())
		events, lost := hub.in(t).traceFlood("flood", func() func() {
			for range count {
				must(t, burst.Publish("", "flood", false, false, amqp.Publishing{}))
			}
			return func() { must(t, burst.TxCommit()) }
		})
		if lost == 0 || len(events)+lost > 2*count {
			t.Errorf("of at most %d steps, %d were shown and %d lost", 2*count, len(events), lost)
		}
	})

	harness.Eventually(t, "every tap to go", func() bool {
		return strings.Contains(a.metrics(), "weft_taps 0")
	})
	trace := hub.trace("/", `{}`)
	expectText(t, a.metrics(), "weft_taps 1")
	b.Kill()
	expectStory(t, trace.until(insight.TraceUnheard), "b unheard")
	must(t, trace.stop())
	harness.Eventually(t, "the tap to go with its client", func() bool { return strings.Contains(a.metrics(), "weft_taps 0") })
}
