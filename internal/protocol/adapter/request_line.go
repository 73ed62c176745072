package adapter

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/weftmq/weft/internal/transport"
)

// renewalPeriod spares a busy connection from setting its deadlines at every request.
const renewalPeriod = time.Second

var errTLS = errors.New("the client speaks TLS, and this listener does not")

// RequestLine is a connection of requests and responses. It has no heartbeats and no
// last words: it ends when it has been idle, and is then just closed.
type RequestLine struct {
	ends
	allowed time.Duration
	renewed time.Time
}

// Open prepares a zero RequestLine. shutdown ends when the broker stops.
func (l *RequestLine) Open(shutdown context.Context, socket net.Conn) {
	l.Socket, l.Out = socket, transport.NewOutbound(socket, nil)
	l.Ctx, l.Abort = context.WithCancelCause(shutdown)
}

// StartReading makes reads fail once Ctx ends. Release must follow.
func (l *RequestLine) StartReading(opening transport.Opening) {
	if opening[0] == 0x16 && opening[1] == 3 {
		l.Abort(errTLS)
	}
	context.AfterFunc(l.Ctx, l.Interrupt)
	l.In.Preload(opening[:])
}

// Allow gives the client so long from now to send and to take, or up to renewalPeriod less.
func (l *RequestLine) Allow(idle time.Duration) {
	if now := time.Now(); idle != l.allowed || now.Sub(l.renewed) > renewalPeriod {
		l.allowed, l.renewed = idle, now
		if _ = l.Socket.SetDeadline(now.Add(idle)); l.Ctx.Err() != nil { // That may have undone an interruption.
			l.Interrupt()
		}
	}
}

// Interrupt ends reading at once, and leaves a moment for the responses that are due.
func (l *RequestLine) Interrupt() {
	_ = l.Socket.SetReadDeadline(time.Now())
	_ = l.Socket.SetWriteDeadline(time.Now().Add(transport.ShutdownGrace))
}

// Release follows Abort. It writes what is left and frees the read buffer. It returns
// the cause of the end, unless the client just left or fell idle, or the broker stopped.
func (l *RequestLine) Release() (fault error) {
	l.Interrupt()
	_ = l.Out.Wait() // The client may have gone.
	l.In.Release()
	fault = context.Cause(l.Ctx)
	for _, usual := range [...]error{context.Canceled, io.EOF, io.ErrClosedPipe, net.ErrClosed, os.ErrDeadlineExceeded, syscall.ECONNRESET, syscall.EPIPE} {
		if errors.Is(fault, usual) {
			return nil
		}
	}
	return fault
}
