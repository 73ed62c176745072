// Package raw is an AMQP 1.0 client that works in frames, for tests that must
// misbehave and for measurements that must join their writes. It has one session.
package raw

import (
	"errors"
	"fmt"
	"net"

	"github.com/weftmq/weft/internal/protocol/amqp10/wire"
	"github.com/weftmq/weft/internal/transport"
)

// Options is what the client announces.
type Options struct {
	FrameBytes, Window uint32 // The largest frame that it takes, and how many.
	IdleMillis         uint32
	Product            string
}

// Roomy is options that limit nothing.
var Roomy = Options{FrameBytes: 1 << 20, Window: 1 << 30}

// Conn is a connection as guest, with a session on channel zero.
type Conn struct {
	net.Conn
	Options
	// Sent and Received count transfer frames. Next keeps the second.
	Sent, Received uint32

	in transport.Inbound
}

// Open logs in over socket, and begins the session.
func Open(socket net.Conn, o Options) (*Conn, error) {
	c := &Conn{Conn: socket, Options: o}
	open := wire.Open{Container: socket.LocalAddr().String(), MaxFrameBytes: o.FrameBytes, IdleMillis: o.IdleMillis}
	if o.Product != "" {
		open.Properties = wire.Append(nil, wire.Map{{Key: wire.Symbol("product"), Value: o.Product}})
	}
	begin := wire.Begin{IncomingWindow: o.Window, OutgoingWindow: Roomy.Window, HandleMax: 255}
	err := c.exchange(wire.SASLHeader, wire.CodeOutcome, wire.Compose(wire.CodeInit, wire.Symbol("PLAIN"), []byte("\x00guest\x00guest")))
	if err == nil {
		err = c.exchange(wire.ProtocolHeader, wire.CodeBegin, open.Compose(), begin.Compose())
	}
	return c, err
}

func (c *Conn) exchange(header string, until wire.Code, performatives ...wire.Composite) error {
	out := []byte(header)
	for _, p := range performatives {
		out = wire.AppendFrame(out, 0, p)
	}
	_, err := c.Write(out)
	for err == nil && len(c.in.Bytes()) < len(header) {
		err = c.in.Fill(c.Conn)
	}
	if err != nil {
		return err
	}
	c.in.Consume(len(header))
	_, err = c.Await(until)
	return err
}

// Send writes one performative.
func (c *Conn) Send(performative wire.Composite) error {
	_, err := c.Write(wire.AppendFrame(nil, 0, performative))
	return err
}

// Next returns the next frame, which is valid until the next call. Before it
// waits for the broker it calls idle, unless that is nil.
func (c *Conn) Next(idle func() error) (f wire.Frame, err error) {
	for {
		n, err := f.Parse(c.in.Bytes(), c.FrameBytes)
		if c.in.Consume(n); n > 0 || err != nil {
			if f.Code == wire.CodeTransfer {
				c.Received++
			}
			return f, err
		}
		if idle != nil {
			err = idle()
		}
		if err == nil {
			err = c.in.Fill(c.Conn)
		}
		if err != nil {
			return f, err
		}
	}
}

// Await skips frames until one has the code. A detach, end or close on the way is an error.
func (c *Conn) Await(code wire.Code) (wire.Frame, error) {
	for {
		f, err := c.Next(nil)
		if err != nil || f.Code == code {
			return f, err
		} else if err := Ending(&f); err != nil {
			return f, err
		}
	}
}

// Ending returns the error of a detach, an end or a close, and nil for any other frame.
func Ending(f *wire.Frame) error {
	if f.Code < wire.CodeDetach || f.Code > wire.CodeClose {
		return nil
	}
	fields := f.Fields.Fields()
	if f.Code == wire.CodeDetach {
		_, _ = fields.Next(), fields.Next()
	}
	if fault := wire.ParseError(fields.Next()); fault != nil {
		return fault
	}
	return errors.New("ended by the broker")
}

// Attach opens a link to or from an address, and waits for the broker's attach.
func (c *Conn) Attach(handle uint32, receiver bool, address string, sendMode uint32) error {
	source, target := wire.Terminus{Code: wire.CodeSource}, wire.Terminus{Code: wire.CodeTarget, Address: address}
	if receiver {
		source.Address, target.Address = address, ""
	}
	a := wire.Attach{Name: fmt.Sprint("link-", handle), Handle: handle, Receiver: receiver, SendMode: sendMode, Source: source.Encode(), Target: target.Encode()}
	if err := c.Send(a.Compose()); err != nil {
		return err
	}
	_, err := c.Await(wire.CodeAttach)
	return err
}

// AppendFlow appends a flow that renews the session's window, after filling in the session's fields.
func (c *Conn) AppendFlow(dst []byte, f wire.Flow) []byte {
	f.NextIncoming, f.IncomingWindow, f.NextOutgoing, f.OutgoingWindow = c.Received, c.Window, c.Sent, Roomy.Window
	return f.Append(dst, 0)
}

// Message returns a message with one data section.
func Message(durable bool, body []byte) []byte {
	header := wire.Header{Durable: durable}
	return wire.Append(wire.AppendDescriptor(header.Append(nil), wire.CodeData), body)
}
