//go:build interop

package jms

import (
	"testing"
	"time"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/test/harness"
)

// broker is a weft process that runs an activemq.xml.
type broker struct {
	*harness.Weft
	t   *testing.T
	url string // For the Java client.
	// The addresses of its other connectors. auto is the one that takes AMQP 0-9-1.
	auto, stomp, webSocket string
}

// configure writes a broker's files, with a connector of each kind. Its addresses join the others.
func configure(t *testing.T, dir string, x harness.XML, addresses harness.Addresses) broker {
	t.Helper()
	for _, scheme := range []string{"", "auto", "stomp", "ws"} {
		name := x.Name + scheme
		if addresses[name] == "" {
			addresses[name] = freeAddress(t)
		}
		if scheme != "" {
			x.Connectors = append(x.Connectors, scheme+"://${"+name+"}")
		}
	}
	w, err := x.Weft(harness.Binary(t), dir, addresses)
	must(t, err)
	t.Cleanup(func() {
		w.Kill()
		if t.Failed() {
			t.Logf("the log of %s ends:\n%s", x.Name, w.LogTail())
		}
	})
	return broker{w, t, "tcp://" + addresses[x.Name], addresses[x.Name+"auto"], addresses[x.Name+"stomp"], addresses[x.Name+"ws"]}
}

func freeAddress(t *testing.T) string {
	t.Helper()
	address, err := harness.FreeAddress()
	must(t, err)
	return address
}

// serve starts one broker with the scheduler on, and with these elements in its <broker>.
func serve(t *testing.T, elements string) broker {
	t.Helper()
	return configure(t, t.TempDir(), harness.XML{Name: "single", Attributes: `schedulerSupport="true"`, Elements: elements}, harness.Addresses{}).start()
}

// anyLinks makes serveNetwork return without waiting.
const anyLinks = -1

// serveNetwork starts the brokers, and waits until each sees this many links up.
func serveNetwork(t *testing.T, links int, files ...harness.XML) (brokers []broker) {
	t.Helper()
	addresses := harness.Addresses{}
	for _, x := range files {
		addresses[x.Name] = freeAddress(t)
	}
	for _, x := range files {
		brokers = append(brokers, configure(t, t.TempDir(), x, addresses).start())
	}
	if links != anyLinks {
		awaitLinks(links, brokers...)
	}
	return brokers
}

// pair returns two brokers, of which the first dials the second.
func pair(t *testing.T) (a, b broker) {
	t.Helper()
	brokers := serveNetwork(t, 1, harness.XML{Name: "b"}, harness.XML{Name: "a", Elements: harness.Dials("b")})
	return brokers[1], brokers[0]
}

// chain returns two spokes, joined by a hub that dials both.
func chain(t *testing.T) (a, hub, b broker) {
	t.Helper()
	brokers := serveNetwork(t, 2, harness.XML{Name: "a"}, harness.XML{Name: "b"}, harness.XML{Name: "hub", Elements: harness.Dials("a", "b")})
	return brokers[0], brokers[2], brokers[1]
}

func (b broker) start() broker {
	b.t.Helper()
	must(b.t, b.Start())
	return b
}

// crash kills the broker as kill -9 does, and starts it again.
func (b broker) crash() {
	b.t.Helper()
	b.Kill()
	b.start()
}

func (b broker) connect(mode int, options ...string) session {
	b.t.Helper()
	return connect(b.t, b.url, mode, options...)
}

func (b broker) admin() *admin.Client {
	b.t.Helper()
	client, err := admin.NewClient(b.HTTP)
	must(b.t, err)
	return client
}

func (b broker) metric(name string) int {
	b.t.Helper()
	value, err := b.admin().Metric(b.t.Context(), name)
	must(b.t, err)
	return int(value)
}

func (b broker) links() []network.LinkStatus {
	b.t.Helper()
	status, err := b.admin().Network(b.t.Context())
	must(b.t, err)
	return status.Links
}

func (b broker) linksUp() (up int) {
	b.t.Helper()
	for _, link := range b.links() {
		if link.Up {
			up++
		}
	}
	return up
}

func awaitLinks(links int, brokers ...broker) {
	for _, b := range brokers {
		b.t.Helper()
		harness.Eventually(b.t, "the links", func() bool { return b.linksUp() == links })
	}
}

// held counts the messages that the broker keeps, for anyone.
func (b broker) held() int {
	b.t.Helper()
	return b.metric("weft_messages_ready") + b.metric("weft_messages_unacknowledged") + b.metric("weft_messages_outboxed")
}

func awaitEmpty(brokers ...broker) {
	for _, b := range brokers {
		b.t.Helper()
		harness.Eventually(b.t, "the broker at "+b.url+" to hold no message", func() bool { return b.held() == 0 })
	}
}

// spread waits until the others have heard all that origin has done so far. A
// broker's news travels in order, so they have once a newer subscription gets messages.
func spread(origin broker, others ...broker) {
	origin.t.Helper()
	for _, b := range others {
		topic, here, there := unique("topic://marker"), origin.connect(autoAck), b.connect(autoAck)
		markers := here.consume(topic)
		harness.Eventually(b.t, "the news to spread", func() bool {
			there.send(topic, "marker")
			_, came := markers.poll(20 * time.Millisecond)
			return came
		})
		here.disconnect()
		there.disconnect()
	}
}
