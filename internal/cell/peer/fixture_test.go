package peer

import (
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weftmq/weft/internal/testkit"
)

const (
	secret   = "the cell's secret"
	patience = time.Minute
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var must = testkit.Must

// arrival is a connection that a listener has served.
type arrival struct {
	net.Conn
	from string
	kind byte
}

// node is an endpoint that listens on loopback, and keeps its log.
type node struct {
	*Endpoint
	listener *Listener
	address  string
	arrivals chan arrival
	log      testkit.Log
}

func start(t testing.TB, opts Options) *node { return startAt(t, "127.0.0.1:0", opts) }

func startAt(t testing.TB, address string, opts Options) *node {
	t.Helper()
	n := &node{arrivals: make(chan arrival, 1000)}
	opts.Logger = slog.New(slog.NewTextHandler(&n.log, nil))
	var err error
	n.Endpoint, err = New(opts)
	must(t, err)
	n.listener, err = n.Listen(address, func(conn net.Conn, from string, kind byte) { n.arrivals <- arrival{conn, from, kind} })
	must(t, err)
	n.address = n.listener.Addr().String()
	t.Cleanup(func() {
		must(t, n.listener.Close())
		for len(n.arrivals) > 0 {
			_ = (<-n.arrivals).Close()
		}
	})
	return n
}

func member(t testing.TB, name string) *node { return start(t, Options{Name: name, Secret: secret}) }

func (n *node) awaitLog(t *testing.T, text string) {
	t.Helper()
	for deadline := time.Now().Add(patience); !strings.Contains(n.log.String(), text); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s has not logged %q, but:\n%s", n.name, text, n.log.String())
		}
	}
}

// try dials, and closes what it gets.
func (n *node) try(t testing.TB, name, address string) error {
	conn, err := n.Dial(t.Context(), name, address, 0)
	if err == nil {
		_ = conn.Close()
	}
	return err
}

// forget drops a dialler's passes and pauses.
func (n *node) forget() { clear(n.targets) }

// answerWith runs something other than a node on a loopback port.
func answerWith(t *testing.T, answer func(net.Conn)) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var running sync.WaitGroup
	running.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			running.Go(func() {
				defer func() { _ = conn.Close() }()
				answer(conn)
			})
		}
	})
	t.Cleanup(func() { _ = listener.Close(); running.Wait() })
	return listener.Addr().String()
}

func connect(t *testing.T, address string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	must(t, err)
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func hearOut(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }
