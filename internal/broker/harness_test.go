package broker_test

import (
	"cmp"
	"encoding/binary"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/store"
	"github.com/weftmq/weft/internal/store/vfs/faultfs"
	"github.com/weftmq/weft/internal/testkit"
)

type failer = testkit.Failer

var must = testkit.Must

func want[T comparable](t failer, what string, got, expected T) {
	t.Helper()
	if got != expected {
		t.Fatalf("%s: got %v, want %v", what, got, expected)
	}
}

func wantIDs(t failer, got []broker.Delivery, expected ...int) {
	t.Helper()
	var ids []int
	for _, d := range got {
		ids = append(ids, idOf(d.Message))
	}
	if !slices.Equal(ids, expected) {
		t.Fatalf("got messages %v, want %v", ids, expected)
	}
}

// rig is a broker on a real store, whose journal is on a disk in memory.
type rig struct {
	*broker.Broker
	t     failer
	dir   string
	disk  *faultfs.FS // Nil for the real one.
	opts  broker.Options
	store *store.Store
	peers []*peer
}

// inBubble runs a test on a fake clock, where synctest.Wait waits for the store.
func inBubble(t *testing.T, opts broker.Options, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, dir: t.TempDir(), disk: faultfs.New(), opts: opts}
		r.open()
		defer r.close()
		r.Start()
		synctest.Wait() // Or a fault that the test sets could hit the store's first checkpoint.
		test(t, r)
	})
}

func (r *rig) storeOptions() store.Options {
	const segmentBytes = 256 << 10
	opts := store.Options{Dir: r.dir, SegmentBytes: segmentBytes, MinFreeBytes: 3 * segmentBytes}
	if r.disk != nil {
		opts.FS = r.disk
	}
	return opts
}

func (r *rig) spillDir() string { return filepath.Join(r.dir, "spill") }

func (r *rig) open() {
	var err error
	r.store, err = store.Open(r.storeOptions())
	must(r.t, err)
	r.opts.Store, r.opts.SpillDir, r.opts.VHosts = r.store, r.spillDir(), []string{"/"}
	r.Broker, err = broker.Open(r.opts)
	must(r.t, err)
}

func (r *rig) close() {
	for _, p := range r.peers {
		p.client.Suspend()
	}
	r.peers = nil
	r.Close()
	must(r.t, r.store.Close())
}

func (r *rig) restart() {
	r.close()
	r.open()
	r.Start()
}

func (r *rig) wantNothingHeld() {
	r.t.Helper()
	synctest.Wait()
	s := r.Stats()
	want(r.t, "ready, unacknowledged, outboxed and memory", [...]int64{s.Ready, s.Unacknowledged, s.Outboxed, s.MemoryBytes}, [4]int64{})
}

// peer is a client with one session in confirm or transaction mode, which records what it is told.
type peer struct {
	*broker.Session
	client *broker.Client
	t      failer

	mu         sync.Mutex
	deliveries []broker.Delivery
	answers    []bool // To publishes, in order.
}

func (r *rig) login() *broker.Client {
	users, err := auth.New([]auth.UserSpec{{Name: "test", Password: "test", Unrestricted: true}})
	must(r.t, err)
	user, err := users.Login("test", "test", &net.UnixAddr{Net: "unix"})
	must(r.t, err)
	client, err := r.Connect("/", user)
	must(r.t, err)
	return client
}

func (r *rig) connectWith(mode func(*broker.Session) error) *peer {
	p := &peer{client: r.login(), t: r.t}
	p.Session = p.client.OpenSession(p)
	must(r.t, mode(p.Session))
	r.peers = append(r.peers, p)
	return p
}

func (r *rig) connect() *peer { return r.connectWith((*broker.Session).SelectConfirms) }

func (*peer) Full() bool                 { return false }
func (*peer) Return(*message.Message)    {}
func (*peer) Cancelled(*broker.Consumer) {}
func (*peer) Flush()                     {}

func (p *peer) Deliver(_ *broker.Consumer, d broker.Delivery) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.deliveries = append(p.deliveries, d)
}

func (p *peer) Confirm(number uint64, _, accepted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for uint64(len(p.answers)) < number {
		p.answers = append(p.answers, accepted)
	}
}

// received returns the deliveries since the last call, once the broker is at rest.
func (p *peer) received() (deliveries []broker.Delivery) {
	p.client.Drain()
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	deliveries, p.deliveries = p.deliveries, nil
	return deliveries
}

func (p *peer) declare(name string, args message.Table) {
	p.t.Helper()
	_, err := p.client.DeclareQueue(broker.QueueSpec{Name: name, Durable: true, Args: args})
	must(p.t, err)
}

// send publishes messages as one batch, and returns how many were accepted.
func (p *peer) send(messages ...*message.Message) (accepted int) {
	p.t.Helper()
	for _, m := range messages {
		must(p.t, p.Publish(m, false))
	}
	p.client.Drain()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, ok := range p.answers[len(p.answers)-len(messages):] {
		if ok {
			accepted++
		}
	}
	return accepted
}

func (p *peer) consume(queue string, prefetch int) {
	p.t.Helper()
	p.SetPrefetch(prefetch, false)
	must(p.t, p.Consume(queue, queue, broker.ConsumerOptions{}, func() {}))
}

func (p *peer) get(queue string, noAck bool) (got broker.Delivery, found bool) {
	p.t.Helper()
	p.client.Drain()
	found, err := p.Get(queue, noAck, func(d broker.Delivery, _ int) { got = d })
	must(p.t, err)
	return got, found
}

func (p *peer) empty(queue string) (all []broker.Delivery) {
	p.t.Helper()
	for d, found := p.get(queue, true); found; d, found = p.get(queue, true) {
		all = append(all, d)
	}
	return all
}

// durable returns a message whose body starts with its id.
func durable(queue string, id, bodyBytes int) *message.Message {
	body := make([]byte, cmp.Or(bodyBytes, 16))
	binary.BigEndian.PutUint32(body, uint32(id))
	return &message.Message{Key: queue, Raw: body, Time: time.Now().UnixMilli(), Durable: true}
}

func transient(queue string, id, bodyBytes int) *message.Message {
	m := durable(queue, id, bodyBytes)
	m.Durable = false
	return m
}

func idOf(m *message.Message) int { return int(binary.BigEndian.Uint32(m.Body())) }

func deadLettersTo(queue string, args message.Table) message.Table {
	args["x-dead-letter-exchange"], args["x-dead-letter-routing-key"] = "", queue
	return args
}
