package protocols

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

const (
	traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	tracestate  = "congo=t61rcWkgMzE,rojo=00f067aa0ba902b7"
	// framing would add a header or end the frame, in one protocol or another, if it were not escaped.
	framing = "a:b\ninjected:1\r\n\nSEND\\n\t</header><header name='injected'>]]>&amp;\"溫"
)

func traced(more ...string) map[string]string {
	headers := map[string]string{"traceparent": traceparent, "tracestate": tracestate}
	for i := 0; i < len(more); i += 2 {
		headers[more[i]] = more[i+1]
	}
	return headers
}

// notes is what each protocol sends to each, and what each sends back.
var notes = []struct {
	name string
	note
}{
	{"text", note{Text: true, Body: []byte(" <b>&amp; ]]> 'q'\r\n溫度 🙂\n"), Headers: traced("region", "eu"), Numbers: map[string]int32{"count": -7}, CorrelationID: "c-1"}},
	{"every byte", note{Body: everyByte(1), Headers: traced(), CorrelationID: "ID:c-2", TTL: 600_000}},
	{"a large body", note{Body: everyByte(400), ContentType: "image/png", Headers: traced()}},
	{"JSON", note{Text: true, Body: []byte(`{"t":"<21>"}`), ContentType: "application/json", Headers: traced()}},
	{"markup in the content type", note{Body: []byte{0}, ContentType: `a:b;c="'/><d>&amp;`, Headers: traced()}},
	{"empty text", note{Text: true, Headers: traced("empty", "")}},
	{"framing in headers", note{Text: true, Body: []byte("x"), Headers: traced("trap", framing), CorrelationID: framing}},
}

func everyByte(times int) (body []byte) {
	for b := range 256 {
		body = append(body, byte(b))
	}
	return bytes.Repeat(body, times)
}

// additions are the headers that Weft or RocketMQ's client adds on some paths.
var additions = strings.Fields(`xmpp-from JMSXUserID x-stream-offset x-stream-key
	UNIQ_KEY KEYS CLUSTER MIN_OFFSET MAX_OFFSET rocketmq-born`)

// check compares what arrived with what was sent.
func check(from, to party, what string, got, sent note) {
	to.t.Helper()
	want := newNote()
	want.Body, want.Text, want.CorrelationID, want.ContentType = sent.Body, sent.Text, sent.CorrelationID, sent.statedType()
	if maps.Copy(want.Headers, sent.Headers); from.typed && to.typed {
		maps.Copy(want.Numbers, sent.Numbers)
	} else {
		want.Headers = sent.textHeaders()
	}
	if !bytes.Equal(got.Body, want.Body) {
		to.t.Errorf("%s: the body is %.200q, want %.200q", what, got.Body, want.Body)
	}
	const slack = 60_000
	if (got.TTL == 0) != (sent.TTL == 0) || got.TTL > sent.TTL+1000 || got.TTL < sent.TTL-slack {
		to.t.Errorf("%s: it has %d ms to live, want %d", what, got.TTL, sent.TTL)
	}
	if got.ContentType = got.statedType(); !sent.Text && sent.ContentType == "" && got.ContentType == "application/octet-stream" {
		got.ContentType = ""
	}
	for _, name := range additions {
		delete(got.Headers, name)
	}
	if got.Body, want.Body, got.TTL, got.ReplyTo = nil, nil, 0, ""; !reflect.DeepEqual(got, want) {
		to.t.Errorf("%s, from %s to %s:\n got %#v\nwant %#v", what, from.name, to.name, got, want)
	}
}

// converse sends each note to a topic, and has it sent back to its reply address.
func converse(sender, receiver party, topic string) {
	t := sender.t
	replyTo, err := sender.listen()
	must(t, err)
	for _, tc := range notes {
		request := tc.note
		request.ReplyTo = replyTo
		must(t, sender.publish(topic, request))
	}
	for _, tc := range notes {
		got := receiver.next()
		check(sender, receiver, tc.name, got, tc.note)
		if err := receiver.reply(got.ReplyTo, tc.note); err != nil {
			t.Fatalf("replying to %q: %v", got.ReplyTo, err)
		}
	}
	for _, tc := range notes {
		check(receiver, sender, tc.name+" as a reply", sender.next(), tc.note)
	}
}

// sendOddHeaders sends what some protocols cannot hold as it is.
func sendOddHeaders(sender, receiver party, topic string) {
	t := sender.t
	exchange := func(headers ...string) map[string]string {
		t.Helper()
		must(t, sender.publish(topic, note{Text: true, Body: []byte("x"), Headers: traced(headers...)}))
		got := receiver.next()
		if _, injected := got.Headers["injected"]; injected || string(got.Body) != "x" || got.Headers["traceparent"] != traceparent {
			t.Errorf("with the headers %.80q came %.400v", headers, got)
		}
		return got.Headers
	}
	if sender.name != "stomp" { // These would steer its own frame, and stomp.py does not escape names.
		exchange("content-length", "0", "destination", "/queue/injected", "subscription", "9")
		if got := exchange(framing, "v"); got[framing] != "v" {
			t.Errorf("framing in a name: got %q", got)
		}
	}
	if sender.name != "openwire" && sender.name != "stomp" { // They cannot write this name, nor AMQP 0-9-1 the next.
		exchange("", "nameless")
	}
	if sender.name != "amqp091" {
		exchange(strings.Repeat("name", 100), "v")
	}
	if sender.name != "mqtt" { // Its content type holds no control character.
		want := framing
		if receiver.name == "mqtt" {
			want = strings.NewReplacer("\n", "\uFFFD", "\r", "\uFFFD", "\t", "\uFFFD").Replace(want)
		}
		must(t, sender.publish(topic, note{Body: []byte{0}, ContentType: framing, Headers: traced()}))
		check(sender, receiver, "framing in the content type", receiver.next(), note{Body: []byte{0}, ContentType: want, Headers: traced()})
	}
	for _, size := range []int{30_000, 60_000, 180_000} {
		if size > sender.sends {
			continue
		}
		want := strings.Repeat("long ", size/5)
		got := exchange("long", want)["long"]
		if size > receiver.takes {
			want = ""
		}
		if got != want {
			t.Errorf("a header of %d bytes came with %d, want %d", size, len(got), len(want))
		}
	}
	const separators = "a\x02injected\x011" // RocketMQ's, which its own client does not escape. XML cannot hold them.
	if sender.name != "rocketmq" && sender.name != "xmpp" {
		want := separators
		if receiver.name == "rocketmq" {
			want = ""
		} else if receiver.name == "xmpp" {
			want = "a\uFFFDinjected\uFFFD1"
		}
		if got := exchange("control", separators)["control"]; got != want {
			t.Errorf("a header with control characters came as %q, want %q", got, want)
		}
	}
	if sender.rawBytes {
		got := exchange("raw", "a\xffb")["raw"]
		if keeps := receiver.rawBytes || receiver.name == "amqp10" || receiver.name == "rocketmq"; keeps && got != "a\xffb" || !keeps && got != "a\uFFFDb" && got != "Yf9i" {
			t.Errorf("a header that is not UTF-8 came as %q", got)
		}
	}
	const withNUL = "a\x00\nSEND\ninjected:1"
	if !sender.lacksNUL {
		want := withNUL
		if receiver.lacksNUL {
			want = strings.Replace(want, "\x00", "\uFFFD", 1)
		} else if sender.name == "openwire" && receiver.name == "openwire" { // The Java client misreads its own two bytes for it.
			want = strings.Replace(want, "\x00", "\uFFFD\uFFFD", 1)
		}
		if got := exchange("nul", withNUL)["nul"]; got != want {
			t.Errorf("a header with a NUL came as %q, want %q", got, want)
		}
	} else if err := sender.publish(topic, note{Body: []byte("x"), Headers: traced("nul", withNUL)}); err == nil || errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a header with a NUL was not refused: %v", err)
	}
}

// awaitRoute sends one empty message to a topic, as soon as the broker knows of a subscriber.
func awaitRoute(t *testing.T, probe *amqp091Client, topic string) {
	returns := probe.ch.NotifyReturn(make(chan amqp.Return, 1))
	harness.Eventually(t, "a route to "+topic, func() bool {
		must(t, probe.send("amq.topic", topic, true, note{Body: []byte("probe")}))
		select {
		case <-returns:
			return false
		default:
			return true
		}
	})
}

func TestEveryProtocolToEveryOther(t *testing.T) {
	for _, start := range helpers {
		start(t)
	}
	listen := []string{"openwire", "stomp", "mqtt", "xmpp", "kafka", "rocketmq"}
	near := harness.Serve(t, harness.Options{Name: "near", Listen: listen})
	far := harness.Serve(t, harness.Options{Name: "far", Listen: listen, Config: harness.LinkTo(near)})
	for place, there := range map[string]*harness.Weft{"one broker": near, "across a link": far} {
		for _, from := range protocols {
			t.Run(fmt.Sprintf("%s/%s/expiry", place, from.name), func(t *testing.T) {
				t.Parallel()
				expire(join(t, from, near), near, there)
			})
			for _, to := range protocols {
				t.Run(fmt.Sprintf("%s/%s/%s", place, from.name, to.name), func(t *testing.T) {
					t.Parallel()
					topic, sender, receiver := unique("news.n"), join(t, from, near), join(t, to, there)
					must(t, receiver.subscribe(topic))
					probe := join(t, protocols[0], near).client.(*amqp091Client)
					awaitRoute(t, probe, topic)
					receiver.next()
					converse(sender, receiver, topic)
					if c, ok := sender.client.(*xmppClient); ok {
						must(t, c.publishItem(topic, `<json xmlns='urn:xmpp:json:0'>{"t":21}</json>`))
						if got := receiver.next(); string(got.Body) != `{"t":21}` || !got.Text {
							t.Errorf("a node's item came as %.400v", got)
						}
					}
					sendOddHeaders(sender, receiver, topic)
					must(t, probe.publish(topic, note{Body: []byte("last")}))
					if got := receiver.next(); string(got.Body) != "last" {
						t.Errorf("one more message came: %.400v", got)
					}
				})
			}
		}
	}
}

// expire checks that a sender's time to live ends in a queue, and that the dead letter keeps its trace.
func expire(sender party, near, there *harness.Weft) {
	t, topic := sender.t, unique("held.n")
	mourner := join(t, protocols[0], there)
	dead, err := mourner.listen()
	must(t, err)
	ch := mourner.client.(*amqp091Client).ch
	held, err := ch.QueueDeclare("", false, false, true, false, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead})
	must(t, err)
	must(t, ch.QueueBind(held.Name, topic, "amq.topic", false, nil))
	awaitRoute(t, join(t, protocols[0], near).client.(*amqp091Client), topic)
	harness.Eventually(t, "the probe", func() bool {
		_, found, err := ch.Get(held.Name, true)
		must(t, err)
		return found
	})
	began := time.Now()
	must(t, sender.publish(topic, note{Body: []byte("brief"), Headers: traced(), TTL: 1000}))
	got := mourner.next()
	if lived := time.Since(began); lived < 990*time.Millisecond || got.Headers["x-first-death-reason"] != "expired" || got.Headers["traceparent"] != traceparent {
		t.Errorf("after %v came %.600v", lived, got)
	}
}
