package openwire

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/protocol/openwire/wire"
	"github.com/weftmq/weft/internal/store/vfs/faultfs"
)

// script is a socket that reads what next returns, and drops what is written.
type script struct {
	net.Conn
	next func() []byte
	rest []byte
}

func (s *script) Read(b []byte) (int, error) {
	if len(s.rest) == 0 {
		if s.rest = s.next(); len(s.rest) == 0 {
			return 0, io.EOF
		}
	}
	n := copy(b, s.rest)
	s.rest = s.rest[n:]
	return n, nil
}

func (*script) Write(b []byte) (int, error) { return len(b), nil }

func (*script) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }

func (*script) SetDeadline(time.Time) error { return nil }

// BenchmarkTransient takes 256 B from frame to frame through a queue, with no system call.
func BenchmarkTransient(b *testing.B) {
	const batch, id = 100, "ID:some-host-40123-1798277313000-1:1"
	r := &rig{TB: b, dir: b.TempDir(), disk: faultfs.New()}
	r.start()
	defer r.stop()
	encoder, q := wire.NewEncoder(usualOffer.Format), queue("orders")
	producer, taker := wire.ProducerID{ConnectionID: id, SessionID: 1, Value: 1}, wire.ConsumerID{ConnectionID: id, SessionID: 2, Value: 1}
	w := &wire.Message{
		Kind: wire.BytesMessage, ProducerID: producer, MessageID: wire.MessageID{ProducerID: producer, ProducerSequenceID: 1 << 20},
		Destination: q, Priority: defaultPriority, Timestamp: time.Now().UnixMilli(), Content: make([]byte, 256),
	}
	opening := wire.NewEncoder(wire.OpeningFormat(0)).Append(nil, usualOffer.Info())
	for _, command := range []wire.Command{
		&wire.ConnectionInfo{ConnectionID: wire.ConnectionID{Value: id}, UserName: "ann", Password: "secret"},
		&wire.ProducerInfo{ProducerID: producer, Destination: q},
		&wire.ConsumerInfo{ConsumerID: taker, Destination: q, PrefetchSize: 1000},
		w,
	} {
		opening = encoder.Append(opening, command)
	}
	var sends []byte
	for range batch {
		sends = encoder.Append(sends, w)
	}

	unused, _ := net.Pipe()
	socket, sent := &script{Conn: unused, rest: opening}, 1
	conn, err := Negotiate(context.Background(), socket, nil, usualOffer)
	r.must(err)
	defer conn.Close()
	reading, frames := &reader{server: r.server, conn: conn, serving: r.serving}, []byte(nil)
	socket.next = func() []byte {
		if sent == 1 {
			b.ResetTimer()
		}
		r.must(conn.out.Wait())
		unacked := reading.client.consumers[taker].(*consumer).unacked
		if len(unacked) == 0 || unacked[len(unacked)-1].tag != uint64(sent) {
			b.Fatalf("%d were sent, and the consumer holds %v", sent, unacked)
		}
		if sent > b.N {
			b.StopTimer()
			return nil
		}
		ack := &wire.MessageAck{AckType: wire.AckStandard, ConsumerID: taker, LastMessageID: w.MessageID}
		ack.LastMessageID.BrokerSequenceID = reading.client.sequence(uint64(sent))
		sent += batch
		frames = append(encoder.Append(frames[:0], ack), sends...)
		return frames
	}
	b.ReportAllocs()
	if err := reading.run(); !errors.Is(err, io.EOF) {
		b.Fatal(err)
	}
}
