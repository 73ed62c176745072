package site

import (
	"bytes"
	"math"
	"net"

	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
)

// sortedBindings is a socket that sorts the tables in exchange.bind and
// exchange.unbind. The client library writes a table in a random order, and to
// RabbitMQ nested tables in two orders differ, so it would unbind nothing.
type sortedBindings struct {
	net.Conn
	partial, out []byte
}

func (s *sortedBindings) Write(b []byte) (int, error) {
	if len(s.partial) == 0 && bytes.Equal(b, []byte(wire.ProtocolHeader)) {
		return s.Conn.Write(b)
	}
	rest, out := append(s.partial, b...), s.out[:0]
	for {
		f, n, err := wire.NextFrame(rest, math.MaxInt32-wire.FrameOverheadBytes)
		if err != nil {
			return 0, err
		}
		if n == 0 {
			break
		}
		out, rest = appendSorted(out, f, rest[:n]), rest[n:]
	}
	if s.partial, s.out = append(s.partial[:0], rest...), out; len(out) == 0 {
		return len(b), nil
	}
	_, err := s.Conn.Write(out)
	return len(b), err
}

func appendSorted(dst []byte, f wire.Frame, whole []byte) []byte {
	if id := wire.PeekMethod(f.Payload); f.Type == wire.FrameMethod && (id == wire.IDExchangeBind || id == wire.IDExchangeUnbind) {
		if method, err := wire.DecodeMethod(f.Payload); err == nil {
			return wire.AppendMethod(dst, f.Channel, method)
		}
	}
	return append(dst, whole...)
}
