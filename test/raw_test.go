package test

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
	"github.com/weftmq/weft/test/harness"
)

const rawFrameMax = 128 << 10

// rawClient writes frames by hand, for what a client library would not send or would hide.
type rawClient struct {
	t      *testing.T
	socket net.Conn
	unread []byte
}

func dialRaw(t *testing.T, address string) *rawClient {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	if err := socket.SetDeadline(time.Now().Add(3 * harness.Patience)); err != nil {
		t.Fatal(err)
	}
	return &rawClient{t: t, socket: socket}
}

// openRaw logs in and opens channel 1.
func openRaw(t *testing.T, address string, heartbeatSeconds uint16) *rawClient {
	t.Helper()
	r := dialRaw(t, address)
	r.write([]byte(wire.ProtocolHeader))
	expect[*wire.ConnectionStart](r)
	r.send(0, &wire.ConnectionStartOk{
		Mechanism: "PLAIN", Response: "\x00guest\x00guest", Locale: "en_US",
		ClientProperties: message.Table{"capabilities": message.Table{"basic.nack": true}},
	})
	tune := expect[*wire.ConnectionTune](r)
	r.send(0, &wire.ConnectionTuneOk{ChannelMax: tune.ChannelMax, FrameMax: rawFrameMax, Heartbeat: heartbeatSeconds})
	r.send(0, &wire.ConnectionOpen{VirtualHost: "/"})
	expect[*wire.ConnectionOpenOk](r)
	r.send(1, &wire.ChannelOpen{})
	expect[*wire.ChannelOpenOk](r)
	return r
}

func (r *rawClient) write(b []byte) {
	r.t.Helper()
	if _, err := r.socket.Write(b); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rawClient) send(channel uint16, m wire.Method) {
	r.t.Helper()
	r.write(wire.AppendMethod(nil, channel, m))
}

func (r *rawClient) frame() (wire.Frame, error) {
	for {
		f, n, err := wire.NextFrame(r.unread, rawFrameMax)
		if n > 0 || err != nil {
			r.unread = r.unread[n:]
			return f, err
		}
		chunk := make([]byte, 4096)
		if n, err = r.socket.Read(chunk); err != nil {
			return wire.Frame{}, err
		}
		r.unread = append(r.unread, chunk[:n]...)
	}
}

// expect reads the next method, which must be an M. It skips content and heartbeats.
func expect[M wire.Method](r *rawClient) (want M) {
	r.t.Helper()
	for {
		f, err := r.frame()
		if err != nil {
			r.t.Fatalf("waiting for %T: %v", want, err)
		}
		if f.Type != wire.FrameMethod {
			continue
		}
		m, err := wire.DecodeMethod(f.Payload)
		got, ok := m.(M)
		if !ok {
			r.t.Fatalf("got %T %+v (%v), want %T", m, m, err, want)
		}
		return got
	}
}

// expectHangUp returns all that the broker still sends before it closes the socket.
func (r *rawClient) expectHangUp() []byte {
	r.t.Helper()
	rest, err := io.ReadAll(r.socket)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		r.t.Fatal("the broker kept the connection open")
	}
	return append(r.unread, rest...)
}

func rawMessage(exchange, key string, mandatory bool, body []byte) []byte {
	return wire.AppendContent(wire.AppendPublish(nil, 1, exchange, key, mandatory), 1, nil, body, rawFrameMax)
}
