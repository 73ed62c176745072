// Package mqtt_test tests MQTT on real `weft serve` processes, through Paho's
// clients and, where a client must misbehave or withhold an answer, packet by packet.
package mqtt_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/weftmq/weft/internal/testkit"
	"github.com/weftmq/weft/test/harness"
	"github.com/weftmq/weft/test/mqtt/raw"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

var must = testkit.Must

func options(name, config string) harness.Options {
	return harness.Options{Name: name, Config: config, Listen: []string{"mqtt", "websocket"}}
}

func unique() string { return rand.Text()[:12] }

// together runs cases in parallel, such as on a broker that they share.
func together[T any](t *testing.T, shared T, cases map[string]func(*testing.T, T)) {
	for name, run := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, shared)
		})
	}
}

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	t.Cleanup(cancel)
	return ctx
}

func receive[T any](t *testing.T, from <-chan T) (got T) {
	t.Helper()
	select {
	case got = <-from:
	case <-time.After(harness.Patience):
		t.Fatalf("no %T came", got)
	}
	return got
}

// shown returns what the HTTP API has at a path.
func shown(t *testing.T, w *harness.Weft, path string) string {
	t.Helper()
	var answer json.RawMessage
	w.API(t, "GET", path, "", &answer)
	return string(answer)
}

func hasQueue(t *testing.T, w *harness.Weft, name string) bool {
	return strings.Contains(shown(t, w, "queues?columns=name"), fmt.Sprintf("%q", name))
}

// client is paho.golang's, which speaks MQTT 5.
type client struct {
	*paho.Client
	t     *testing.T
	ack   *paho.Connack
	inbox chan *paho.Publish
}

func connect(t *testing.T, address string, hello paho.Connect) *client {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	must(t, err)
	c, err := connectOver(t, socket, hello)
	must(t, err)
	return c
}

func connectOver(t *testing.T, socket net.Conn, hello paho.Connect) (c *client, err error) {
	t.Cleanup(func() { _ = socket.Close() })
	c = &client{t: t, inbox: make(chan *paho.Publish, 10_000)}
	keep := func(got paho.PublishReceived) (bool, error) {
		c.inbox <- got.Packet
		return true, nil
	}
	c.Client = paho.NewClient(paho.ClientConfig{Conn: packets.NewThreadSafeConn(socket), OnPublishReceived: []func(paho.PublishReceived) (bool, error){keep}})
	c.ack, err = c.Connect(patiently(t), &hello)
	return c, err
}

func lasting(id string) paho.Connect {
	return paho.Connect{ClientID: id, Properties: &paho.ConnectProperties{SessionExpiryInterval: new(uint32(600))}}
}

func (c *client) subscribe(filter string, qos byte) *client {
	c.t.Helper()
	_, err := c.Subscribe(patiently(c.t), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: filter, QoS: qos}}})
	must(c.t, err)
	return c
}

// send returns the reason code of the answer.
func (c *client) send(p paho.Publish) byte {
	c.t.Helper()
	answer, err := c.Publish(patiently(c.t), &p)
	if answer == nil {
		must(c.t, err)
		return 0
	}
	return answer.ReasonCode
}

func (c *client) publish(topic, payload string) {
	c.put(paho.Publish{Topic: topic, Payload: []byte(payload)})
}

func (c *client) retain(topic, payload string) {
	c.put(paho.Publish{Topic: topic, Payload: []byte(payload), Retain: true})
}

func (c *client) put(p paho.Publish) {
	c.t.Helper()
	if p.QoS = 1; c.send(p) >= 0x80 {
		c.t.Fatalf("the message to %q was refused", p.Topic)
	}
}

func (c *client) expect(payloads ...string) (last *paho.Publish) {
	c.t.Helper()
	for _, want := range payloads {
		if last = receive(c.t, c.inbox); string(last.Payload) != want {
			c.t.Fatalf("got %q on %q, want %q", last.Payload, last.Topic, want)
		}
	}
	return last
}

// drain returns the messages that come before one that the client sends to itself.
func (c *client) drain() (got []*paho.Publish) {
	c.t.Helper()
	end := "$end/" + unique()
	c.subscribe(end, 1).publish(end, "")
	for m := receive(c.t, c.inbox); m.Topic != end; m = receive(c.t, c.inbox) {
		got = append(got, m)
	}
	return got
}

func (c *client) expectNothing() {
	c.t.Helper()
	for _, m := range c.drain() {
		c.t.Errorf("got %q on %q, want nothing", m.Payload, m.Topic)
	}
}

func (c *client) leave() { must(c.t, c.Disconnect(&paho.Disconnect{})) }

// retainedAt returns what a new subscriber finds.
func retainedAt(t *testing.T, address, filter string) map[string]string {
	t.Helper()
	c, found := connect(t, address, paho.Connect{}).subscribe(filter, 1), map[string]string{}
	defer c.leave()
	for _, m := range c.drain() {
		if m.Retain {
			found[m.Topic] = string(m.Payload)
		}
	}
	return found
}

// peer speaks packet by packet.
type peer struct {
	*raw.Conn
	t          *testing.T
	properties string // An empty list of them in MQTT 5, and otherwise nothing.
}

func dial(t *testing.T, address string) *peer {
	t.Helper()
	c, err := raw.Dial(address, 4096)
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	must(t, c.SetDeadline(time.Now().Add(harness.Patience)))
	return &peer{Conn: c, t: t}
}

// greet connects, and checks whether the session was there.
func greet(t *testing.T, address string, hello raw.Hello, present bool) *peer {
	t.Helper()
	p := dial(t, address)
	answer, err := p.Ask(hello.Packet(), raw.ConnAck)
	if must(t, err); answer[1] != 0 || answer[0] == 1 != present {
		t.Fatalf("CONNACK is %q, want success and session present = %v", answer, present)
	}
	if hello.Level == 5 {
		p.properties = "\x00"
	}
	return p
}

func (p *peer) say(packets ...string) *peer {
	p.t.Helper()
	must(p.t, p.Send(packets...))
	return p
}

func (p *peer) next() string {
	p.t.Helper()
	first, body, err := p.Next()
	must(p.t, err)
	return raw.Packet(first, string(body))
}

func (p *peer) hear(packets ...string) *peer {
	p.t.Helper()
	for _, want := range packets {
		if got := p.next(); got != want {
			p.t.Fatalf("got the packet %q, want %q", got, want)
		}
	}
	return p
}

// ping shows that nothing else has come, and that all before it has been read.
func (p *peer) ping() *peer {
	p.t.Helper()
	return p.say(raw.Packet(raw.PingReq)).hear(raw.Packet(raw.PingResp))
}

func (p *peer) subscribe(filter string, qos byte) *peer {
	p.t.Helper()
	granted := string([]byte{qos})
	return p.say(raw.Packet(raw.Subscribe, raw.Number(1), p.properties, raw.Text(filter), granted)).
		hear(raw.Packet(raw.SubAck, raw.Number(1), p.properties, granted))
}

// message returns a PUBLISH, which has an identifier unless that is 0.
func (p *peer) message(flags byte, topic string, id int, payload string) string {
	if id == 0 {
		return raw.Packet(raw.Publish|flags, raw.Text(topic), p.properties, payload)
	}
	return raw.Packet(raw.Publish|flags, raw.Text(topic), raw.Number(id), p.properties, payload)
}

func ack(first byte, id int) string { return raw.Packet(first, raw.Number(id)) }

// closes returns the packets that come before the broker hangs up.
func (p *peer) closes() (last []string) {
	p.t.Helper()
	for {
		first, body, err := p.Next()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			p.t.Fatalf("the connection stays open, after %q", last)
		} else if err != nil {
			return last
		}
		last = append(last, string(append([]byte{first}, body...)))
	}
}

func (p *peer) leave() { p.say(raw.Packet(raw.Disconnect)).closes() }

// dismissed checks the reason of the broker's DISCONNECT.
func (p *peer) dismissed(reason byte) {
	p.t.Helper()
	if last := p.closes(); len(last) != 1 || !strings.HasPrefix(last[0], string([]byte{raw.Disconnect, reason})) {
		p.t.Fatalf("the last packets are %q, want a DISCONNECT with %#x", last, reason)
	}
}

// Properties of MQTT 5.
const lastsTenMinutes = "\x11\x00\x00\x02\x58"

func will(properties, topic, payload string) string {
	return raw.Properties(properties) + raw.Text(topic) + raw.Text(payload)
}
