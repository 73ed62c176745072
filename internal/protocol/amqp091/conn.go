package amqp091

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/protocol/adapter"
	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
)

var errClosedByClient = errors.New("closed by the client")

// conn is one connection. Its fields belong to the reading goroutine, apart from
// overdue and those that are fixed by the handshake.
type conn struct {
	adapter.Line
	server *Server

	client                    *broker.Client
	frameMax                  int
	channelMax                uint16
	hearsBlocked, hearsCancel bool

	channels        map[uint16]*channel
	recent          *channel
	assemblingBytes int   // Of messages that are not yet whole.
	now             int64 // Read once for each batch, if at all.
	overdue         overdue
}

func newConn(ctx context.Context, s *Server, socket net.Conn) *conn {
	c := &conn{server: s, frameMax: handshakeFrameBytes}
	c.Open(ctx, socket, adapter.LineOptions{Warnings: s.warnings, Beat: heartbeatFrame})
	return c
}

func (c *conn) run() {
	defer c.Release()
	defer c.leave() // Even after a panic, or its messages would stay unacknowledged.
	err := c.handshake()
	for err == nil {
		if err = c.serveBuffered(); err == nil {
			err = c.fill()
		}
	}
	c.overdue.end()
	c.StopReading()
	c.end(err)
}

func (c *conn) fill() error {
	err := c.Fill()
	if c.now = 0; err != nil {
		return c.closeOverdue(err)
	}
	return nil
}

// serveBuffered acts on every whole frame that has been read, as one batch.
func (c *conn) serveBuffered() error {
	for {
		f, n, err := wire.NextFrame(c.In.Bytes(), c.frameMax)
		if err != nil {
			return err
		}
		if n == 0 {
			c.client.Flush()
			c.Out.Flush()
			return nil
		}
		c.In.Consume(n)
		if err := c.serveFrame(f); err != nil {
			return err
		}
	}
}

func (c *conn) serveFrame(f wire.Frame) error {
	ch := c.recent
	if ch == nil || ch.id != f.Channel {
		if ch = c.channels[f.Channel]; ch == nil {
			return c.blame(f, nil, c.serveWithoutChannel(f))
		}
		c.recent = ch
	}
	if err := ch.serveFrame(f); err != nil {
		return c.blame(f, ch, err)
	}
	return nil
}

// blame closes the channel for an error that ends only that, and returns any other.
func (c *conn) blame(f wire.Frame, ch *channel, err error) error {
	reported := asFault(err)
	if reported == nil {
		return err
	}
	if reported.cause = wire.IDBasicPublish; f.Type == wire.FrameMethod {
		reported.cause = wire.PeekMethod(f.Payload)
	}
	if ch == nil || reported.code.ClosesConnection() {
		return reported
	}
	ch.closeFor(reported)
	return nil
}

func (c *conn) serveWithoutChannel(f wire.Frame) error {
	switch {
	case f.Type == wire.FrameHeartbeat && f.Channel == 0:
		return nil
	case f.Type != wire.FrameMethod && f.Channel == 0:
		return fail(wire.UnexpectedFrame, "content on channel 0")
	case f.Type != wire.FrameMethod:
		return fail(wire.ChannelError, "expected 'channel.open'")
	}
	method, err := wire.DecodeMethod(f.Payload)
	if err != nil {
		return err
	}
	if err := c.awaitReading(); err != nil {
		return err
	}
	if f.Channel != 0 {
		return c.openChannel(f.Channel, method)
	}
	switch method.(type) {
	case *wire.ConnectionClose:
		return errClosedByClient
	case *wire.ConnectionUpdateSecret:
		return fail(wire.NotAllowed, "the secret of a connection cannot be updated: passwords do not expire")
	}
	return fail(wire.ChannelError, "unexpected method %s in connection state running", method.ID())
}

func (c *conn) openChannel(id uint16, method wire.Method) error {
	switch {
	case method.ID() == wire.IDChannelCloseOk: // Both sides closed at once.
		return nil
	case method.ID() != wire.IDChannelOpen:
		return fail(wire.ChannelError, "expected 'channel.open'")
	case id > c.channelMax:
		return fail(wire.NotAllowed, "channel number %d is above the negotiated channel_max (%d)", id, c.channelMax)
	}
	ch := &channel{conn: c, id: id}
	var err error
	if ch.session, err = c.client.OpenChannel(int(id), (*handler)(ch)); err != nil {
		return err
	}
	c.channels[id] = ch
	c.send(id, &wire.ChannelOpenOk{})
	return nil
}

// send adds a method to the buffer. The end of the batch flushes it.
func (c *conn) send(channel uint16, m wire.Method) {
	const usualBytes = 512
	buf := c.Out.Begin(usualBytes)
	before := len(buf)
	buf = wire.AppendMethod(buf, channel, m)
	c.Out.End(buf)
	c.owe(len(buf) - before)
}

// leave gives up all that the connection holds in the broker.
func (c *conn) leave() {
	c.Pulse.Stop()
	switch {
	case c.client == nil:
	case c.ShuttingDown():
		c.client.Suspend()
	default:
		c.client.Close()
	}
	c.client = nil
}

func (c *conn) end(err error) {
	c.leave()
	reported := cmp.Or(c.forced(), asFault(err))
	switch {
	case errors.Is(err, errClosedByClient):
		c.send(0, &wire.ConnectionCloseOk{})
		c.finishWriting()
		return
	case reported != nil:
		c.Warn("connection closed", "reason", reported.Error())
	case c.Ctx.Err() != nil:
		reported = &fault{code: wire.ConnectionForced, text: "broker forced connection closure with reason 'shutdown'"}
	case c.Pulse.Silent():
		c.Warn("connection closed", "reason", "missed heartbeats")
		return
	case errors.Is(err, os.ErrDeadlineExceeded):
		c.Warn("connection closed", "reason", "the handshake took too long")
		return
	case errors.Is(err, io.EOF): // It may have closed only its own direction.
		c.finishWriting()
		return
	default:
		return
	}
	c.send(0, &wire.ConnectionClose{ReplyCode: reported.code, ReplyText: reported.Error(), Cause: reported.cause})
	c.hangUp(func(f wire.Frame) bool {
		id := wire.PeekMethod(f.Payload)
		if f.Channel != 0 || f.Type != wire.FrameMethod {
			return false
		} else if id == wire.IDConnectionClose {
			c.send(0, &wire.ConnectionCloseOk{})
			c.finishWriting()
		}
		return id == wire.IDConnectionClose || id == wire.IDConnectionCloseOk
	})
}

func (c *conn) finishWriting() {
	c.AllowLastWords()
	_ = c.Out.Wait()
}

// hangUp is HangUp for a client that answers our close. It reads on until a frame is the last.
func (c *conn) hangUp(last func(wire.Frame) bool) {
	c.finishWriting()
	for {
		switch f, n, err := wire.NextFrame(c.In.Bytes(), c.frameMax); {
		case err != nil:
			c.In.Consume(len(c.In.Bytes()))
		case n == 0:
			if c.In.Fill(c.Socket) != nil {
				return
			}
		case last(f):
			return
		default:
			c.In.Consume(n)
		}
	}
}
