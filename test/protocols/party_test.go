package protocols

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/testkit"
	"github.com/weftmq/weft/test/harness"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "14") // The cases mostly wait.
	os.Exit(harness.Main(m))
}

// note is a message as every client can make and read it.
type note struct {
	Body          []byte
	Text          bool // It is sent, or has arrived, in the protocol's way of saying so.
	ContentType   string
	CorrelationID string
	ReplyTo       string // As the client itself writes an address.
	Headers       map[string]string
	Numbers       map[string]int32 // The headers that have this type.
	TTL           int64            // In milliseconds. On arrival, what is left or what it began with.
}

func newNote() note { return note{Headers: map[string]string{}, Numbers: map[string]int32{}} }

// statedType is for the protocols that can mark text only by its content type.
func (n note) statedType() string {
	if n.ContentType == "" && n.Text {
		return "text/plain"
	}
	return n.ContentType
}

func isTextual(contentType string) bool {
	return strings.HasPrefix(contentType, "text/") || strings.HasSuffix(contentType, "json")
}

func (n note) typedHeaders() map[string]any {
	headers := map[string]any{}
	for name, text := range n.Headers {
		headers[name] = text
	}
	for name, number := range n.Numbers {
		headers[name] = number
	}
	return headers
}

func (n note) textHeaders() map[string]string {
	headers := map[string]string{}
	maps.Copy(headers, n.Headers)
	for name, number := range n.Numbers {
		headers[name] = strconv.Itoa(int(number))
	}
	return headers
}

func (n note) addTyped(headers map[string]any) {
	for name, value := range headers {
		if number, ok := value.(int32); ok {
			n.Numbers[name] = number
		} else {
			n.Headers[name] = fmt.Sprintf("%s", value)
		}
	}
}

func millisUntil(at time.Time) int64 { return max(time.Until(at).Milliseconds(), 1) }

// client is one connection. A send returns when the broker has confirmed or refused it.
type client interface {
	subscribe(topic string) error
	publish(topic string, n note) error
	// listen returns the address at which the client takes replies.
	listen() (string, error)
	// reply sends to the ReplyTo of a note that this client has received.
	reply(to string, n note) error
}

// protocol is a client, and what its protocol can say.
type protocol struct {
	name string
	// dial returns a client that is closed with the test, and puts all that it receives into arrivals.
	dial func(t *testing.T, w *harness.Weft, arrivals chan<- note) (client, error)

	typed    bool // Its headers have types.
	rawBytes bool // It can send headers that are not UTF-8.
	lacksNUL bool // Its headers cannot hold one.

	sends, takes int // The most bytes in a header.
}

const unbounded = math.MaxInt

var protocols = []protocol{
	{name: "amqp091", dial: dialAMQP091, typed: true, rawBytes: true, sends: 120 << 10, takes: 120 << 10},
	{name: "amqp10", dial: dialAMQP10, typed: true, sends: 128 << 10, takes: unbounded},
	{name: "mqtt", dial: dialMQTT, lacksNUL: true, sends: math.MaxUint16, takes: math.MaxUint16},
	{name: "xmpp", dial: dialXMPP, lacksNUL: true, sends: 256 << 10, takes: unbounded},
	{name: "kafka", dial: dialKafka, rawBytes: true, sends: unbounded, takes: unbounded},
	{name: "rocketmq", dial: dialRocketMQ, sends: 32_000, takes: 32_000},
}

// helpers start the processes that some clients live in.
var helpers []func(*testing.T)

// party is a client in a test.
type party struct {
	client
	protocol
	t        *testing.T
	arrivals chan note
}

func join(t *testing.T, p protocol, w *harness.Weft) party {
	t.Helper()
	arrivals := make(chan note, 64)
	c, err := p.dial(t, w, arrivals)
	must(t, err)
	return party{c, p, t, arrivals}
}

func (p party) next() note {
	p.t.Helper()
	select {
	case n := <-p.arrivals:
		return n
	case <-time.After(harness.Patience):
		p.t.Fatalf("nothing came over %s", p.name)
		return note{}
	}
}

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 3*harness.Patience)
	t.Cleanup(cancel)
	return ctx
}

var lastName atomic.Int32

func unique(prefix string) string { return fmt.Sprint(prefix, lastName.Add(1)) }

var must = testkit.Must
