package link

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/network/routing"
	"github.com/weftmq/weft/internal/testkit"
	"github.com/weftmq/weft/internal/transport"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const password = "correct horse"

// broker is an endpoint whose callbacks and log a test can wait on.
type broker struct {
	*Endpoint
	opened chan *session
	failed chan string
	log    testkit.Log
}

// session is one link as its owner sees it.
type session struct {
	*Conn
	batch   [][]byte // Not copied until the end of the read, as Handler allows.
	batches chan [][]byte
	closed  chan error
}

func (s *session) Frame(payload []byte) error {
	if string(payload) == "nonsense" {
		return errors.New("that frame makes no sense")
	}
	s.batch = append(s.batch, payload)
	return nil
}

func (s *session) EndOfRead() {
	for i, payload := range s.batch {
		s.batch[i] = bytes.Clone(payload)
	}
	s.batches <- s.batch
	s.batch = nil
}

func (s *session) Closed(reason error) { s.closed <- reason }

func (s *session) send(payload string) {
	s.Send([]byte(payload))
	s.Flush()
}

func (s *session) expect(t *testing.T, payload string) {
	t.Helper()
	if got := await(t, s.batches); len(got) != 1 || string(got[0]) != payload {
		t.Fatalf("got %.40q, want %.40q", got, payload)
	}
}

func newBroker(t testing.TB, id routing.BrokerID, edits ...func(*Options)) *broker {
	users, err := auth.New([]auth.UserSpec{
		{Name: "hub", Password: password, Tags: []string{auth.TagLink}},
		{Name: "app", Password: password},
	})
	must(t, err)
	b := &broker{opened: make(chan *session, 1000), failed: make(chan string, 1000)}
	opts := Options{
		ID: id, Name: "broker " + string(rune('0'+id)), Users: users,
		Logger: slog.New(slog.NewTextHandler(&b.log, nil)),
		Open: func(c *Conn) (Handler, error) {
			s := &session{Conn: c, batches: make(chan [][]byte, 10_000), closed: make(chan error, 1)}
			b.opened <- s
			return s, nil
		},
		DialFailed: func(_, reason string) { b.failed <- reason },
	}
	for _, edit := range edits {
		edit(&opts)
	}
	b.Endpoint = NewEndpoint(opts)
	t.Cleanup(b.Close)
	return b
}

// listen serves on a loopback port, and returns a target for it.
func listen(t *testing.T, opts transport.Options) Target {
	l, err := transport.Listen("127.0.0.1:0", opts)
	must(t, err)
	t.Cleanup(func() { must(t, l.Close()) })
	return Target{Address: l.Addr().String(), User: "hub", Password: password}
}

func (b *broker) listen(t *testing.T) Target {
	return listen(t, transport.Options{Protocols: []transport.Protocol{b.Protocol()}})
}

// linked returns both ends of a link over loopback.
func linked(t *testing.T) (near, far *session) {
	a, b := newBroker(t, 1), newBroker(t, 2)
	a.SetTargets([]Target{b.listen(t)})
	return await(t, a.opened), await(t, b.opened)
}

// pipeTarget is dialled through overPipe, which a fake clock can drive.
var pipeTarget = Target{Address: "peer:5672", User: "hub", Password: password}

func overPipe(peer func(net.Conn)) func(*Options) {
	return func(o *Options) {
		o.Dial = func(context.Context, string) (net.Conn, error) {
			near, far := net.Pipe()
			go func() {
				defer abort(far)
				peer(far)
			}()
			return near, nil
		}
	}
}

func (b *broker) servePipe(socket net.Conn) {
	var opening transport.Opening
	if _, err := io.ReadFull(socket, opening[:]); err == nil {
		b.serve(context.Background(), socket, opening)
	}
}

// afterHandshake is a peer that completes the handshake and then follows a script.
func afterHandshake(script func(net.Conn)) func(net.Conn) {
	return func(socket net.Conn) {
		_, _ = io.CopyN(io.Discard, socket, int64(len(transport.Opening{})))
		_, _ = socket.Write(ownOpening())
		_ = readHandshake(socket, new(hello))
		if writeHandshake(socket, answer{identity: identity{Broker: 2}}) == nil {
			script(socket)
		}
	}
}

func onlyRead(socket net.Conn) { _, _ = io.Copy(io.Discard, socket) }

func await[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(time.Minute):
		t.Fatal("nothing happened")
		panic("unreachable")
	}
}

var must = testkit.Must

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %q, want %q in it", got, want)
	}
}
