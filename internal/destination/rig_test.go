package destination

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/selector"
	"github.com/weftmq/weft/internal/store"
	"github.com/weftmq/weft/internal/store/vfs/faultfs"
)

// A test message is its own id, which selectors see as JMSMessageID.
const testFormat message.Format = 200

type testView struct{}

func init() { message.Register(testFormat, testView{}) }

func (testView) Read(*message.Message) (message.Neutral, error) { return message.Neutral{}, nil }
func (testView) Header(*message.Message, string) (any, bool)    { return nil, false }
func (testView) Standard(m *message.Message) message.Standard {
	return message.Standard{ID: string(m.Raw)}
}

func named(id string) *message.Message {
	return &message.Message{Format: testFormat, Raw: []byte(id), Durable: true, Mourned: true, Time: time.Now().UnixMilli()}
}

// at reads "a,b" as queues and "topic://a" as a topic.
func at(name string) message.Address {
	if strings.Contains(name, ",") {
		return message.Address{Name: name}
	}
	return message.ParseAddress(name)
}

// rig is a real broker and store on a fake clock, where synctest.Wait finishes all that is under way.
type rig struct {
	*testing.T
	dir     string
	disk    *faultfs.FS
	store   *store.Store
	broker  *broker.Broker
	host    *Host
	clients []*client
}

func run(t *testing.T, rules Rules, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, dir: t.TempDir(), disk: faultfs.New()}
		r.start(rules)
		defer r.stop()
		test(r)
	})
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) refuses(err, want error) {
	r.Helper()
	if !errors.Is(err, want) {
		r.Errorf("got error %v, want %v", err, want)
	}
}

func (r *rig) start(rules Rules) {
	var err error
	r.store, err = store.Open(store.Options{Dir: r.dir, FS: r.disk, SegmentBytes: 256 << 10})
	r.must(err)
	r.broker, err = broker.Open(broker.Options{Store: r.store, SpillDir: r.TempDir(), VHosts: []string{DefaultVHost}, Policy: rules.Policy()})
	r.must(err)
	r.broker.Start()
	r.host, err = Open(r.broker, rules, nil)
	r.must(err)
}

func (r *rig) stop() {
	for _, c := range r.clients {
		c.Suspend()
	}
	r.clients = nil
	r.host.Close()
	r.broker.Close()
	r.must(r.store.Close())
}

func (r *rig) restart(rules Rules) {
	r.stop()
	r.start(rules)
}

// holds checks a queue's ready messages.
func (r *rig) holds(queue string, want ...string) {
	r.Helper()
	synctest.Wait()
	b, err := r.connect().Browse(at(queue), nil)
	r.must(err)
	var got []string
	for found := b.Next(10); len(found) > 0; found = b.Next(10) {
		got = append(got, ids(found)...)
	}
	if !slices.Equal(got, want) {
		r.Errorf("%s holds %q, want %q", queue, got, want)
	}
}

func ids(list []broker.Delivery) (ids []string) {
	for _, d := range list {
		ids = append(ids, string(d.Message.Raw))
	}
	return ids
}

// client is a connection with one session, whose handler it is.
type client struct {
	*Conn
	rig     *rig
	session *broker.Session

	mu        sync.Mutex
	delivered []broker.Delivery
	confirms  []string
}

func (r *rig) connect() *client { return r.connectWith(nil) }

func (r *rig) login(spec auth.UserSpec) *client {
	spec.Name, spec.Password = "u", "p"
	users, err := auth.New([]auth.UserSpec{spec})
	r.must(err)
	user, err := users.Login("u", "p", nil)
	r.must(err)
	return r.connectWith(user)
}

func (r *rig) connectWith(user *auth.User) *client {
	conn, err := r.host.Connect(DefaultVHost, user)
	r.must(err)
	c := &client{Conn: conn, rig: r}
	c.session = conn.Client().OpenSession(c)
	r.must(c.session.SelectConfirms())
	r.clients = append(r.clients, c)
	return c
}

func (r *rig) connectAs(clientID string) *client {
	c := r.connect()
	r.must(c.SetClientID(clientID))
	return c
}

func (c *client) Full() bool                 { return false }
func (c *client) Return(*message.Message)    {}
func (c *client) Cancelled(*broker.Consumer) {}
func (c *client) Flush()                     {}

func (c *client) Deliver(_ *broker.Consumer, d broker.Delivery) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.delivered = append(c.delivered, d)
}

func (c *client) Confirm(number uint64, _, accepted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.confirms = append(c.confirms, fmt.Sprint(number, accepted))
}

func (c *client) trySend(to string, m *message.Message) error {
	p, err := c.Producer(at(to))
	if err == nil {
		err = p.Send(c.session, m)
	}
	c.Client().Drain()
	return err
}

func (c *client) send(to string, ids ...string) *client {
	c.rig.Helper()
	for _, id := range ids {
		c.rig.must(c.trySend(to, named(id)))
	}
	return c
}

func (c *client) trySubscribe(to string, r Request) (*Subscription, error) {
	if r.Address = at(to); r.Window == 0 {
		r.Window = 100
	}
	return c.Subscribe(c.session, r)
}

func (c *client) subscribe(to string, r Request) *Subscription {
	c.rig.Helper()
	sub, err := c.trySubscribe(to, r)
	c.rig.must(err)
	return sub
}

// gets checks, in any order, all that has been delivered since it was last called.
func (c *client) gets(want ...string) []broker.Delivery {
	c.rig.Helper()
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	got := c.delivered
	c.delivered = nil
	if !slices.Equal(slices.Sorted(slices.Values(ids(got))), slices.Sorted(slices.Values(want))) {
		c.rig.Fatalf("got %q, want %q", ids(got), want)
	}
	return got
}

func (c *client) ack(list ...broker.Delivery) {
	for _, d := range list {
		c.rig.must(c.session.Ack(d.Tag, false))
	}
	c.Client().Flush()
}

func (r *rig) selecting(text string) *selector.Selector {
	s, err := selector.Parse(text)
	r.must(err)
	return s
}

func allSeen(uint64) bool { return true }

func failure[T any](_ T, err error) error { return err }

func isDenied(err error) bool {
	refusal, ok := errors.AsType[*broker.Error](err)
	return ok && refusal.Fault == broker.AccessRefused
}
