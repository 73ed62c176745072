package bench

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/weftmq/weft/internal/bench/endpoint"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
)

const (
	leanChannel       = 1
	leanFrameMaxBytes = 128 << 10
	leanBufferBytes   = 2 * leanFrameMaxBytes
)

// errClosed ends a reader when the broker has agreed to close.
var errClosed = errors.New("connection closed")

// leanConn is a connection with one channel. One goroutine reads it, and any
// may write whole frames.
type leanConn struct {
	socket   net.Conn
	broker   *endpoint.Endpoint
	frameMax int
	buffer   []byte
	unread   []byte     // The part of buffer that is filled and not yet parsed.
	ended    chan error // Why the reader stopped.
}

func newLeanConn(socket net.Conn, e *endpoint.Endpoint) *leanConn {
	return &leanConn{socket: socket, broker: e, buffer: make([]byte, leanBufferBytes), ended: make(chan error, 1)}
}

func openLean(socket net.Conn, e *endpoint.Endpoint) (*leanConn, error) {
	c := newLeanConn(socket, e)
	if err := c.handshake(); err != nil {
		return nil, e.Refusal(err)
	}
	return c, nil
}

func (c *leanConn) handshake() error {
	if err := c.write([]byte(wire.ProtocolHeader)); err != nil {
		return err
	}
	if _, err := await[*wire.ConnectionStart](c); err != nil {
		return err
	}
	tune, err := call[*wire.ConnectionTune](c, 0, &wire.ConnectionStartOk{
		ClientProperties: message.Table{"product": "weft bench", "capabilities": message.Table{
			"authentication_failure_close": true, "basic.nack": true, "consumer_cancel_notify": true,
		}},
		Mechanism: "PLAIN", Response: c.broker.PlainResponse(), Locale: "en_US",
	})
	if err != nil {
		return err
	}
	c.frameMax = int(min(cmp.Or(tune.FrameMax, leanFrameMaxBytes), leanFrameMaxBytes))
	if c.frameMax < wire.MinFrameMaxBytes {
		return fmt.Errorf("the broker's frame-max of %d is below the protocol's least", c.frameMax)
	}
	// No heartbeats: the run's patience notices a dead broker.
	if err := c.send(0, &wire.ConnectionTuneOk{ChannelMax: leanChannel, FrameMax: uint32(c.frameMax)}); err != nil {
		return err
	}
	if _, err := call[*wire.ConnectionOpenOk](c, 0, &wire.ConnectionOpen{VirtualHost: c.broker.VHost()}); err != nil {
		return err
	}
	_, err = call[*wire.ChannelOpenOk](c, leanChannel, &wire.ChannelOpen{})
	return err
}

func (c *leanConn) write(frames []byte) error {
	if _, err := c.socket.Write(frames); err != nil {
		return fmt.Errorf("lost the connection to %v: %w", c.broker, err)
	}
	return nil
}

func (c *leanConn) send(channel uint16, m wire.Method) error {
	return c.write(wire.AppendMethod(nil, channel, m))
}

// next returns a frame that has already been read, if there is one.
func (c *leanConn) next() (f wire.Frame, ok bool, err error) {
	f, n, err := wire.NextFrame(c.unread, leanFrameMaxBytes)
	c.unread = c.unread[n:]
	return f, n > 0, err
}

// fill waits for more bytes. Frames from next are invalid afterwards.
func (c *leanConn) fill() error {
	kept := copy(c.buffer, c.unread)
	n, err := c.socket.Read(c.buffer[kept:])
	c.unread = c.buffer[:kept+n]
	if n == 0 && err != nil {
		return fmt.Errorf("lost the connection to %v: %w", c.broker, err)
	}
	return nil
}

func call[Reply wire.Method](c *leanConn, channel uint16, request wire.Method) (reply Reply, err error) {
	if err := c.send(channel, request); err != nil {
		return reply, err
	}
	return await[Reply](c)
}

// await reads the next frame, which must be a Reply. It is for use before serve.
func await[Reply wire.Method](c *leanConn) (reply Reply, err error) {
	f, ok, err := c.next()
	for ; !ok && err == nil; f, ok, err = c.next() {
		if err := c.fill(); err != nil {
			return reply, err
		}
	}
	if err != nil {
		return reply, err
	}
	m, err := wire.DecodeMethod(f.Payload)
	if err != nil {
		return reply, err
	}
	if reply, ok = m.(Reply); !ok {
		return reply, unexpected(m)
	}
	return reply, nil
}

func unexpected(m wire.Method) error {
	switch m := m.(type) {
	case *wire.ConnectionClose:
		return fmt.Errorf("the broker closed the connection: %d %s", m.ReplyCode, m.ReplyText)
	case *wire.ChannelClose:
		return fmt.Errorf("the broker closed the channel: %d %s", m.ReplyCode, m.ReplyText)
	case *wire.BasicNack:
		return errRefused
	case *wire.BasicCancel:
		return errEnded
	default:
		return fmt.Errorf("the broker sent an unexpected %v", m.ID())
	}
}

// frameHandler is the part of a reader that differs between producers and consumers.
type frameHandler interface {
	// handle takes one frame, and leaves what it does not know to leanConn.control.
	handle(wire.Frame) error
	// flush is called after all the frames that one read brought.
	flush() error
}

// serve reads until the connection ends, and returns nil if finish ended it.
func (c *leanConn) serve(h frameHandler) error {
	err := c.socket.SetDeadline(time.Time{})
	for err == nil {
		if err = c.dispatch(h); err == nil {
			err = c.fill()
		}
	}
	if errors.Is(err, errClosed) {
		err = nil
	}
	c.ended <- err
	return err
}

func (c *leanConn) dispatch(h frameHandler) error {
	for {
		f, ok, err := c.next()
		if err != nil {
			return err
		}
		if !ok {
			return h.flush()
		}
		if err := h.handle(f); err != nil {
			return err
		}
	}
}

// control handles a frame that carries no message and no confirm.
func (c *leanConn) control(f wire.Frame) error {
	if f.Type == wire.FrameHeartbeat {
		return nil
	}
	m, err := wire.DecodeMethod(f.Payload)
	if err != nil {
		return err
	}
	switch m.(type) {
	case *wire.ChannelCloseOk:
		return c.send(0, &wire.ConnectionClose{ReplyCode: wire.ReplySuccess})
	case *wire.ConnectionCloseOk:
		return errClosed
	default:
		return unexpected(m)
	}
}

// finish closes the channel first, which makes the broker act on all that was sent on it.
func (c *leanConn) finish() error {
	if err := c.send(leanChannel, &wire.ChannelClose{ReplyCode: wire.ReplySuccess}); err != nil {
		return err
	}
	return <-c.ended
}
