package adapter

import (
	"context"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/transport"
)

// CloseTimeout is how long a client has to read our last words.
const CloseTimeout = time.Second

// Line is a connection with a login, heartbeats and last words, to which the broker
// writes unasked. Its reader calls, in this order:
//
//	Open, StartReading, Fill..., Admit, Fill..., StopReading, HangUp, Release
type Line struct {
	ends
	Pulse *transport.Pulse
	Debt  *transport.Debt
	User  *auth.User // Nil before the login.

	opts        LineOptions
	shutdown    context.Context
	consuming   atomic.Pointer[broker.Client]
	keep        func() bool
	interrupted chan struct{}
}

// LineOptions is what sets one protocol's lines apart.
type LineOptions struct {
	Warnings *Warnings
	Beat     []byte // What the protocol writes to say nothing.
	// Room, if not nil, runs on the writer's goroutine when a full buffer has drained or failed.
	Room func()
}

// Open prepares a zero Line. shutdown ends when the broker stops.
func (l *Line) Open(shutdown context.Context, socket net.Conn, opts LineOptions) {
	l.opts, l.shutdown = opts, shutdown
	l.Ctx, l.Abort = context.WithCancelCause(shutdown)
	l.Switch(socket)
}

// Switch goes on over a socket that wraps the first, as after STARTTLS, and drops what
// has been read. It must come before Admit, with nothing left to write.
func (l *Line) Switch(socket net.Conn) {
	l.In.Release()
	l.Socket, l.In = socket, transport.Inbound{}
	var out *transport.Outbound
	var debt *transport.Debt
	out = transport.NewOutbound(socket, func() {
		debt.Drained()
		if client := l.consuming.Load(); client != nil && out.Err() == nil {
			client.Wake()
		}
		if l.opts.Room != nil {
			l.opts.Room()
		}
	})
	l.Out, l.Pulse = out, transport.NewPulse(socket, out, l.opts.Beat)
	debt = transport.NewDebt(out, l.Pulse)
	l.Debt = debt
}

// WakeOnRoom has a client's consumers woken whenever a full buffer has room again.
func (l *Line) WakeOnRoom(client *broker.Client) { l.consuming.Store(client) }

// StartReading gives the client so long to be admitted, and makes reads fail once Ctx ends.
func (l *Line) StartReading(loginTimeout time.Duration) error {
	socket := l.Socket
	l.interrupted = make(chan struct{})
	l.keep = context.AfterFunc(l.Ctx, func() {
		_ = socket.SetReadDeadline(time.Now())
		close(l.interrupted)
	})
	return l.setDeadline(time.Now().Add(loginTimeout))
}

// Fill waits for more bytes. Only during it does the client's silence count.
func (l *Line) Fill() error {
	l.Pulse.Listen()
	err := l.In.Fill(l.Socket)
	l.Pulse.Heard()
	return err
}

// Login sets User, or logs why it is refused.
func (l *Line) Login(users *auth.Registry, name, password string) (err error) {
	if l.User, err = users.Login(name, password, l.Socket.RemoteAddr()); err != nil {
		l.Warn("login refused", "user", Shortened(name), "reason", err)
	}
	return err
}

// Admit puts heartbeats in place of the login's deadline. The periods are those of Pulse.Start.
func (l *Line) Admit(send, expect time.Duration) error {
	l.Pulse.Start(send, expect)
	return l.setDeadline(time.Time{})
}

// setDeadline also reports an interruption, whose own deadline it may have replaced.
func (l *Line) setDeadline(at time.Time) error {
	if err := l.Socket.SetDeadline(at); err != nil {
		return err
	}
	return l.Ctx.Err()
}

// StopReading keeps the end of Ctx from cutting short the time for last words.
func (l *Line) StopReading() {
	if !l.keep() {
		<-l.interrupted
	}
}

// ShuttingDown reports whether the broker is stopping.
func (l *Line) ShuttingDown() bool { return l.shutdown.Err() != nil }

// AllowLastWords replaces both deadlines, which may have passed, with CloseTimeout.
func (l *Line) AllowLastWords() { _ = l.Socket.SetDeadline(time.Now().Add(CloseTimeout)) }

// HangUp writes what is left, and reads on for a moment. Closing with bytes unread
// would reset the connection, and the client might never see why it ended.
func (l *Line) HangUp() {
	if l.AllowLastWords(); l.Out.Wait() == nil && transport.CloseWrite(l.Socket) == nil {
		_, _ = io.Copy(io.Discard, l.Socket)
	}
}

// Release ends Ctx and frees the read buffer. The socket stays the listener's to close.
func (l *Line) Release() {
	l.Abort(nil)
	l.In.Release()
}

// Warn logs what the client has caused, with its address and its user.
func (l *Line) Warn(what string, args ...any) {
	if args = append(args, "client", l.Socket.RemoteAddr().String()); l.User != nil {
		args = append(args, "user", l.User.Name())
	}
	l.opts.Warnings.Warn(what, args...)
}
