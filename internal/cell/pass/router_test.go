package pass

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/cell"
)

var errNoMajority = errors.New("no majority")

// fakeCell has another node lead, whose broker is admit.
type fakeCell struct {
	connect func() (ours, theirs net.Conn)
	admit   Admit

	mu      sync.Mutex
	route   cell.Route
	changed chan struct{}
}

func newFakeCell(t *testing.T, leader string, admit Admit) (*fakeCell, *Router) {
	c := &fakeCell{connect: net.Pipe, admit: admit, changed: make(chan struct{})}
	c.elect(leader)
	r := NewRouter(c, admit)
	t.Cleanup(r.Close)
	return c, r
}

func (c *fakeCell) elect(leader string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.changed)
	c.changed = make(chan struct{})
	if c.route = (cell.Route{Leader: leader, Local: leader == "self", Changed: c.changed}); leader == "" {
		c.route.Err = errNoMajority
	}
}

func (c *fakeCell) Route() cell.Route {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.route
}

func (c *fakeCell) Dial(_ context.Context, node string) (net.Conn, error) {
	if node == "dead" {
		return nil, errors.New("dial 192.0.2.9:7000: refused")
	}
	ours, theirs := c.connect()
	if node != "frozen" {
		go func() { _ = Take(theirs, c.admit) }()
	}
	return ours, nil
}

func always(serve func(net.Conn)) Admit {
	return func(Client) (func(net.Conn), error) {
		return func(conn net.Conn) {
			defer func() { _ = conn.Close() }()
			serve(conn)
		}, nil
	}
}

func TestHowLongAClientWaits(t *testing.T) {
	for _, tc := range []struct {
		name, leader, next string
		arrives, elected   time.Duration
		refusal            error
		waits              time.Duration
		want               string
	}{
		{name: "for an election", next: "b", elected: time.Second, waits: time.Second},
		{name: "for its own node's reign", next: "self", elected: time.Second, waits: time.Second},
		{name: "for the successor of a dead leader", leader: "dead", next: "b", elected: time.Second, waits: time.Second},
		{name: "for the successor of a frozen leader", leader: "frozen", next: "b", elected: time.Second, waits: time.Second},
		{name: "in vain", arrives: Hopeless - time.Nanosecond, waits: Patience, want: "no majority"},
		{name: "not at all once it is hopeless", arrives: Hopeless, want: "no majority"},
		{name: "in vain for a dead leader", leader: "dead", waits: Patience, want: "this node cannot reach the cell's leader, dead"},
		{name: "in vain for a frozen leader", leader: "frozen", waits: offerTimeout, want: "this node cannot reach the cell's leader, frozen"},
		{name: "in vain for a leader with no broker", leader: "b", refusal: ErrNotLeading, waits: Patience, want: ErrNotLeading.Error()},
		{name: "not after a refusal", leader: "b", refusal: errors.New("full"), want: "full"},
		{name: "not after its own node's refusal", leader: "self", refusal: errors.New("full"), want: "full"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, r := newFakeCell(t, tc.leader, func(Client) (func(net.Conn), error) {
					return func(conn net.Conn) { _ = conn.Close() }, tc.refusal
				})
				if time.Sleep(tc.arrives); tc.next != "" {
					time.AfterFunc(tc.elected, func() { c.elect(tc.next) })
				}
				conn, _ := net.Pipe()
				began, got := time.Now(), ""
				if err := r.Serve(t.Context(), conn, plainClient); err != nil {
					got = err.Error()
				}
				if waited := time.Since(began); got != tc.want || waited != tc.waits {
					t.Errorf("got %q after %v, want %q after %v", got, waited, tc.want, tc.waits)
				}
			})
		})
	}
}

func TestAConnectionEndsAGraceAfterItsRoute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, r := newFakeCell(t, "b", always(func(conn net.Conn) {
			time.Sleep(time.Hour + Grace - time.Nanosecond)
			_, _ = io.WriteString(conn, "last words")
			_, _ = io.Copy(io.Discard, conn)
		}))
		ours, client := net.Pipe()
		go func() { _ = r.Serve(t.Context(), ours, plainClient) }()
		time.Sleep(time.Hour)
		c.elect("")
		began := time.Now()
		if got, _ := io.ReadAll(client); string(got) != "last words" || time.Since(began) != Grace {
			t.Errorf("read %q, and the end after %v", got, time.Since(began))
		}
	})
}

func TestAClosedRouterTurnsAwayThoseWhoWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, r := newFakeCell(t, "", nil)
		time.AfterFunc(time.Second, r.Close)
		if err := r.Serve(t.Context(), nil, plainClient); err == nil || !strings.Contains(err.Error(), "stopping") {
			t.Errorf("got %v", err)
		}
	})
}
