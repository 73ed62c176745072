package network

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/network/balance"
	"github.com/weftmq/weft/internal/protocol/amqp091"
	"github.com/weftmq/weft/internal/store"
	"github.com/weftmq/weft/internal/testkit"
	"github.com/weftmq/weft/internal/transport"
)

// patience is only ever used up by a test that fails.
const patience = 30 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// site is a whole broker on loopback. Links to it do not survive its restart,
// since it then has another port; its own links do.
type site struct {
	t      *testing.T
	name   string
	dir    string
	vhosts []string
	users  []auth.UserSpec
	links  []Link
	policy broker.Policy
	doubt  time.Duration
	rules  balance.Rules

	*Network
	broker  *broker.Broker
	address string
	stop    func()
}

var must = testkit.Must

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func newSite(t *testing.T, name string, dials ...*site) *site {
	s := &site{t: t, name: name, dir: t.TempDir(), vhosts: []string{"/"}, users: []auth.UserSpec{auth.Guest()}}
	for _, to := range dials {
		s.links = append(s.links, to.link())
	}
	return s
}

func (s *site) link() Link { return Link{Address: s.address, User: "guest", Password: "guest"} }

// star starts a hub and two spokes that dial it, and waits until they see each other.
func star(t *testing.T) (a, hub, b *site) {
	t.Parallel()
	hub = newSite(t, "hub").start()
	a, b = newSite(t, "a", hub).start(), newSite(t, "b", hub).start()
	a.awaitReach("b", true)
	b.awaitReach("a", true)
	return a, hub, b
}

func (s *site) start() *site {
	t := s.t
	t.Helper()
	logger := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})).With("site", s.name)
	users, err := auth.New(s.users)
	must(t, err)
	st, err := store.Open(store.Options{Dir: s.dir, Logger: logger})
	must(t, err)
	s.broker, err = broker.Open(broker.Options{Store: st, SpillDir: filepath.Join(s.dir, "spill"), VHosts: s.vhosts, Policy: s.policy, Logger: logger})
	must(t, err)
	s.Network, err = Start(Options{Name: s.name, Broker: s.broker, Store: st, Users: users, Logger: logger, InDoubtTimeout: s.doubt, Rules: s.rules})
	must(t, err)
	s.broker.Start()
	server := amqp091.NewServer(amqp091.Options{Broker: s.broker, Users: users, Logger: logger})
	listener, err := transport.Listen("127.0.0.1:0", transport.Options{
		Protocols: []transport.Protocol{s.Protocol(), server.Protocol()}, Logger: logger,
	})
	must(t, err)
	s.address = listener.Addr().String()
	s.SetLinks(s.links)
	network, b := s.Network, s.broker
	s.stop = sync.OnceFunc(func() {
		must(t, listener.Close())
		network.Close()
		b.Close()
		must(t, st.Close())
	})
	t.Cleanup(s.stop)
	return s
}

// inspect asks a question on the loop.
func (s *site) inspect(holds func(*host) bool) func() bool {
	return func() (ok bool) {
		s.host.loop.call(func(done func()) {
			ok = holds(s.host)
			done()
		})
		return ok
	}
}

func (s *site) awaitReach(name string, reachable bool) {
	s.t.Helper()
	eventually(s.t, fmt.Sprintf("%s reaches %s: %t", s.name, name, reachable), func() bool {
		return reachable == slices.ContainsFunc(s.Status().Brokers, func(b BrokerStatus) bool { return b.Name == name && b.Reachable })
	})
}

// awaitNews waits until s has acted on all that other has published.
func (s *site) awaitNews(other *site) {
	s.t.Helper()
	var version uint64
	for range 2 { // The first call flushes.
		other.inspect(func(h *host) bool { version = h.member.Routing.Version(h.self); return true })()
	}
	eventually(s.t, s.name+" hears from "+other.name, s.inspect(func(h *host) bool {
		return h.member.Routing.Version(other.host.self) >= version
	}))
}

func (s *site) ready(queue string) int {
	if q := s.broker.VHost("/").Queue(queue); q != nil {
		return q.Ready()
	}
	return -1
}

func (s *site) awaitReady(queue string, n int) {
	s.t.Helper()
	eventually(s.t, fmt.Sprintf("%s has %d messages in %s", s.name, n, queue), func() bool { return s.ready(queue) == n })
}

// client is an AMQP channel with confirms, on a connection of its own.
type client struct {
	*amqp.Channel
	t    *testing.T
	conn *amqp.Connection
}

func (s *site) client() client { return s.clientOf("/") }

func (s *site) clientOf(vhost string) client {
	s.t.Helper()
	conn, err := amqp.DialConfig("amqp://guest:guest@"+s.address, amqp.Config{Vhost: vhost})
	must(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() }) // Its broker may have stopped first.
	ch, err := conn.Channel()
	must(s.t, err)
	must(s.t, ch.Confirm(false))
	return client{ch, s.t, conn}
}

func (c client) declare(name string, args amqp.Table) client {
	c.t.Helper()
	_, err := c.QueueDeclare(name, true, false, false, false, args)
	must(c.t, err)
	return c
}

func (c client) publish(exchange, key string, bodies ...string) {
	c.t.Helper()
	var confirms []*amqp.DeferredConfirmation
	for _, body := range bodies {
		confirm, err := c.PublishWithDeferredConfirm(exchange, key, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(body)})
		must(c.t, err)
		confirms = append(confirms, confirm)
	}
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	for _, confirm := range confirms {
		if acked, err := confirm.WaitContext(ctx); !acked {
			c.t.Fatalf("a publish to %q was not confirmed: %v", key, err)
		}
	}
}

func (c client) consume(queue string) <-chan amqp.Delivery {
	c.t.Helper()
	deliveries, err := c.Consume(queue, "", true, false, false, false, nil)
	must(c.t, err)
	return deliveries
}

func next(t *testing.T, deliveries <-chan amqp.Delivery) amqp.Delivery {
	t.Helper()
	select {
	case d, open := <-deliveries:
		if !open {
			t.Fatal("the consumer was cancelled")
		}
		return d
	case <-time.After(patience):
		t.Fatal("no delivery came")
		return amqp.Delivery{}
	}
}

func expect(t *testing.T, deliveries <-chan amqp.Delivery, bodies ...string) {
	t.Helper()
	for i, want := range bodies {
		if got := string(next(t, deliveries).Body); got != want {
			t.Fatalf("delivery %d is %.40q, want %.40q", i, got, want)
		}
	}
}

func numbers(from, to int) (bodies []string) {
	for n := from; n < to; n++ {
		bodies = append(bodies, strconv.Itoa(n))
	}
	return bodies
}
