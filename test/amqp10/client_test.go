package amqp10

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"

	amqp "github.com/Azure/go-amqp"
	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/testkit"
	"github.com/weftmq/weft/test/harness"
)

const users = `
[[user]]
name = "guest"
password = "guest"
permissions = "all"
tags = ["administrator"]

[[user]]
name = "clerk"
password = "secret"
permissions."/" = { configure = '^open\.', write = '^open\.', read = '^open\.' }
`

var (
	sharedDir  string
	sharedOnce sync.Once
	sharedWeft *harness.Weft
	errShared  error
)

func TestMain(m *testing.M) {
	if sharedDir, errShared = os.MkdirTemp("", "weft-amqp10-"); errShared != nil {
		fmt.Fprintln(os.Stderr, errShared)
		os.Exit(1)
	}
	status := harness.Main(m)
	if sharedWeft != nil {
		sharedWeft.Kill()
	}
	_ = os.RemoveAll(sharedDir)
	os.Exit(status)
}

// shared returns the broker of the tests that neither configure one nor kill it, and makes t parallel.
func shared(t *testing.T) *harness.Weft {
	t.Helper()
	t.Parallel()
	sharedOnce.Do(func() {
		if sharedWeft, errShared = harness.NewWeft(harness.Binary(t), sharedDir, harness.Options{VHosts: []string{"/", "shop"}, Config: users}); errShared == nil {
			errShared = sharedWeft.Start()
		}
	})
	must(t, errShared)
	return sharedWeft
}

// serveArtemis runs a broker.xml with the queue "work".
func serveArtemis(t *testing.T) *harness.Weft {
	t.Helper()
	return harness.ServeArtemis(t, map[string]string{"broker.xml": `<core>
		<security-enabled>false</security-enabled>
		<acceptors><acceptor name="amqp">tcp://${address}?protocols=AMQP</acceptor></acceptors>
		<addresses><address name="work"><anycast><queue name="work"/></anycast></address></addresses>
	</core>`})
}

var must = testkit.Must

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func refused(t *testing.T, err error, want amqp.ErrCond) {
	t.Helper()
	if fault, ok := errors.AsType[*amqp.Error](err); !ok || fault.Condition != want {
		t.Fatalf("got %v, want %s", err, want)
	}
}

func newName() string { return "n" + rand.Text() }

// client is a go-amqp connection with one session.
type client struct {
	t       *testing.T
	ctx     context.Context
	conn    *amqp.Conn
	session *amqp.Session
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	t.Cleanup(cancel)
	return ctx
}

func dial(t *testing.T, w *harness.Weft, o amqp.ConnOptions) (*client, error) {
	ctx := patient(t)
	conn, err := amqp.Dial(ctx, "amqp://"+w.AMQP, &o)
	if err != nil {
		return nil, err
	}
	return clientOf(ctx, t, conn)
}

func clientOf(ctx context.Context, t *testing.T, conn *amqp.Conn) (*client, error) {
	t.Cleanup(func() { _ = conn.Close() })
	session, err := conn.NewSession(ctx, nil)
	return &client{t, ctx, conn, session}, err
}

func connectWith(t *testing.T, w *harness.Weft, o amqp.ConnOptions) *client {
	t.Helper()
	if o.SASLType == nil {
		o.SASLType = amqp.SASLTypePlain("guest", "guest")
	}
	c, err := dial(t, w, o)
	must(t, err)
	return c
}

func connect(t *testing.T, w *harness.Weft) *client {
	t.Helper()
	return connectWith(t, w, amqp.ConnOptions{})
}

// channel opens an AMQP 0-9-1 connection.
func channel(t *testing.T, w *harness.Weft) *amqp091.Channel {
	t.Helper()
	conn, err := amqp091.Dial(w.URL())
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel()
	must(t, err)
	return ch
}

func declare(t *testing.T, ch *amqp091.Channel, args amqp091.Table) string {
	t.Helper()
	q, err := ch.QueueDeclare(newName(), true, false, false, false, args)
	must(t, err)
	return q.Name
}

func durable(body string) *amqp.Message {
	return &amqp.Message{Header: &amqp.MessageHeader{Durable: true, Priority: 4}, Data: [][]byte{[]byte(body)}}
}

func (c *client) sender(address string) *amqp.Sender {
	c.t.Helper()
	s, err := c.session.NewSender(c.ctx, address, nil)
	must(c.t, err)
	return s
}

func (c *client) sendMessages(address string, messages ...*amqp.Message) {
	c.t.Helper()
	s := c.sender(address)
	for _, m := range messages {
		must(c.t, s.Send(c.ctx, m, nil))
	}
	must(c.t, s.Close(c.ctx))
}

func (c *client) send(address string, bodies ...string) {
	c.t.Helper()
	var messages []*amqp.Message
	for _, body := range bodies {
		messages = append(messages, durable(body))
	}
	c.sendMessages(address, messages...)
}

// inbox is a receiver that asks for one message at a time.
type inbox struct {
	*client
	*amqp.Receiver
}

func (c *client) receiver(address string, o amqp.ReceiverOptions) inbox {
	c.t.Helper()
	o.Credit = -1
	r, err := c.session.NewReceiver(c.ctx, address, &o)
	must(c.t, err)
	return inbox{c, r}
}

func (c *client) from(address string) inbox {
	c.t.Helper()
	return c.receiver(address, amqp.ReceiverOptions{})
}

// hold returns the next message, unsettled.
func (in inbox) hold() *amqp.Message {
	in.t.Helper()
	must(in.t, in.IssueCredit(1))
	m, err := in.Receive(in.ctx, nil)
	must(in.t, err)
	return m
}

func (in inbox) next() *amqp.Message {
	in.t.Helper()
	m := in.hold()
	must(in.t, in.AcceptMessage(in.ctx, m))
	return m
}

func (in inbox) expect(bodies ...string) {
	in.t.Helper()
	var got []string
	for range bodies {
		got = append(got, string(in.next().GetData()))
	}
	if !slices.Equal(got, bodies) {
		in.t.Fatalf("received %.80q, want %.80q", got, bodies)
	}
}

// expectOnly also shows that nothing else waits, by sending a marker to address.
func (in inbox) expectOnly(address string, bodies ...string) {
	in.t.Helper()
	in.send(address, "marker")
	in.expect(append(bodies, "marker")...)
}
