package mqtt

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/protocol/adapter"
	"github.com/weftmq/weft/internal/protocol/mqtt/wire"
	"github.com/weftmq/weft/internal/transport"
)

// This file ends a connection, and tells its client why.

// hearOut serves what is in the socket of a connection that has been taken over. A client
// that publishes, disconnects and connects again can be quicker than this goroutine.
// It returns why the connection ends. A WebSocket cannot be read after a deadline.
func (c *conn) hearOut(err error) error {
	const maxReads, patience = 32, 5 * time.Millisecond
	interrupted := func(err error) bool { return errors.Is(err, errTakenOver) || errors.Is(err, os.ErrDeadlineExceeded) }
	if c.web || !interrupted(err) || !errors.Is(c.aborted(), errTakenOver) {
		return err
	}
	for range maxReads {
		_ = c.socket.SetReadDeadline(time.Now().Add(patience))
		if err = c.read(); err != nil && !errors.Is(err, errTakenOver) {
			return err
		}
	}
	return errTakenOver
}

func (c *conn) disconnect(p wire.Packet) error {
	reason, properties, err := wire.ParseDisconnect(p, c.version)
	if err != nil {
		return err
	}
	if expiry, given := properties.Get(wire.SessionExpiry); given {
		if c.session.expiry == 0 && expiry.Number > 0 {
			return wire.Fail(wire.ProtocolError, "DISCONNECT cannot give an expiry to a session that had none")
		}
		c.session.expiry = c.server.limitExpiry(expiry.Number)
	}
	if reason == wire.Success {
		c.session.will = nil
	}
	return errDisconnected
}

// leave gives up all that the connection holds in the broker. Its publishes and
// acknowledgements are then safe, so the replies that are due have been written.
func (c *conn) leave() {
	if c.client == nil {
		return
	}
	defer c.left.Done()
	if c.session != nil {
		c.leaveShares()
	}
	c.awake.Store(nil)
	if c.shutdown.Err() != nil {
		c.destinations.Suspend()
	} else {
		c.destinations.Close()
	}
	if (*handler)(c).Flush(); c.durable {
		c.parcels.Wait()
	}
	if c.session != nil {
		c.server.detach(c)
	}
	c.client = nil
}

func (c *conn) end(err error) {
	cause := c.stopInterrupting()
	c.leave()
	refusal, refused := errors.AsType[*wire.Error](err)
	switch {
	case errors.Is(cause, errShuttingDown) && !errors.Is(err, errDisconnected):
		c.refuse(cause)
		return
	case refused:
	case errors.Is(err, errDisconnected), errors.Is(err, io.EOF): // It may have closed only its own direction.
		c.hangUp()
		return
	case errors.As(cause, &refusal):
	case errors.Is(err, os.ErrDeadlineExceeded) && c.accepted && cause == nil:
		refusal = refusalOf(errSilent)
	default:
		return
	}
	args := []any{"reason", refusal.Text, "client", c.socket.RemoteAddr().String()}
	if c.session != nil {
		args = append(args, "user", c.user.Name(), "client_id", c.session.name.id)
	}
	c.server.warn("connection closed", args...)
	c.refuse(refusal)
}

func (c *conn) refuse(err error) {
	c.write(c.lastWords(refusalOf(err)))
	c.hangUp()
}

// lastWords returns the packet that tells the client why it is refused, if its version has one.
func (c *conn) lastWords(why *wire.Error) (packet []byte) {
	text := []byte(why.Text[:min(len(why.Text), MaxTopicBytes)])
	for _, properties := range []wire.Properties{withText(nil, wire.ReasonString, text), nil} {
		switch {
		case !c.accepted && (c.version != 0 || why.Reason == wire.UnsupportedVersion):
			packet = wire.AppendConnAck(nil, c.version, false, why.Reason, properties)
		case c.version == wire.V5:
			packet = wire.AppendDisconnect(nil, why.Reason, properties)
		}
		if len(packet) <= c.maxPacketBytes {
			break
		}
	}
	return packet
}

func (c *conn) farewell(reason string) []byte {
	return c.lastWords(&wire.Error{Reason: wire.ShuttingDown, Text: reason})
}

// hangUp reads on for a moment. Closing with bytes unread would reset the
// connection, and the client might never see why.
func (c *conn) hangUp() {
	_ = c.socket.SetDeadline(time.Now().Add(adapter.CloseTimeout))
	if c.out.Wait() != nil || transport.CloseWrite(c.socket) != nil {
		return
	}
	for began := time.Now(); time.Since(began) < lingerTimeout; _ = c.socket.SetDeadline(time.Now().Add(adapter.CloseTimeout)) {
		if n, err := io.Copy(io.Discard, c.socket); n == 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
	}
}

// refusalOf gives the broker's and the destinations' errors their reason codes.
func refusalOf(err error) *wire.Error {
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		return refusal
	}
	reason := wire.Unspecified
	if refusal, ok := errors.AsType[*broker.Error](err); ok && refusal.Fault == broker.AccessRefused {
		reason = wire.NotAuthorized
	} else if ok && refusal.Fault == broker.PreconditionFailed { // All that is asked for here is well formed, so it is a limit.
		reason = wire.QuotaExceeded
	} else if errors.Is(err, destination.ErrInvalid) || errors.Is(err, destination.ErrUnsupported) {
		reason = wire.InvalidTopic
	}
	return &wire.Error{Reason: reason, Text: err.Error()}
}
