package bench

import (
	"net"
	"sync"
	"testing"

	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
)

// relay is the least that looks like a broker: it hands each message straight
// to the one consumer, as many times as the test says.
type relay struct {
	copies   func(n int) int // For the nth message.
	confirms bool

	mu       sync.Mutex
	consumer net.Conn
}

// start serves on loopback until the test ends, and returns the URL.
func (r *relay) start(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait() // Run has closed its sockets, or this hangs.
	})
	running.Go(func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			running.Go(func() {
				defer func() { _ = socket.Close() }()
				_ = r.serve(socket) // A failure shows in the run's result.
			})
		}
	})
	return "amqp://" + listener.Addr().String()
}

var relayReplies = map[wire.MethodID]wire.Method{
	wire.IDConnectionStartOk: &wire.ConnectionTune{ChannelMax: 10, FrameMax: leanFrameMaxBytes},
	wire.IDConnectionOpen:    &wire.ConnectionOpenOk{},
	wire.IDConnectionClose:   &wire.ConnectionCloseOk{},
	wire.IDChannelOpen:       &wire.ChannelOpenOk{},
	wire.IDChannelClose:      &wire.ChannelCloseOk{},
	wire.IDQueueDeclare:      &wire.QueueDeclareOk{},
	wire.IDQueueDelete:       &wire.QueueDeleteOk{},
	wire.IDConfirmSelect:     &wire.ConfirmSelectOk{},
	wire.IDBasicQos:          &wire.BasicQosOk{},
	wire.IDBasicConsume:      &wire.BasicConsumeOk{ConsumerTag: consumerTag},
}

func (r *relay) serve(socket net.Conn) error {
	c := newLeanConn(socket, nil)
	if _, err := socket.Read(make([]byte, len(wire.ProtocolHeader))); err != nil {
		return err
	}
	if err := c.send(0, &wire.ConnectionStart{VersionMinor: 9, Mechanisms: "PLAIN", Locales: "en_US"}); err != nil {
		return err
	}
	return c.serve(&relayConn{relay: r, conn: c})
}

type relayConn struct {
	*relay
	conn                 *leanConn
	published, confirmed int
	tag                  uint64
	deliveries, ack      []byte
}

func (c *relayConn) handle(f wire.Frame) error {
	if f.Type == wire.FrameBody {
		for range c.copies(c.published) {
			c.tag++
			c.deliveries = wire.AppendDeliver(c.deliveries, 1, consumerTag, c.tag, false, "", "")
			c.deliveries = wire.AppendContent(c.deliveries, 1, nil, f.Payload, leanFrameMaxBytes)
		}
		c.published++
	}
	id := wire.PeekMethod(f.Payload)
	if f.Type != wire.FrameMethod || relayReplies[id] == nil {
		return nil
	}
	if id == wire.IDBasicConsume {
		c.mu.Lock()
		c.consumer = c.conn.socket
		c.mu.Unlock()
	}
	return c.conn.send(f.Channel, relayReplies[id])
}

func (c *relayConn) flush() (err error) {
	if len(c.deliveries) > 0 {
		c.mu.Lock()
		_, err = c.consumer.Write(c.deliveries)
		c.mu.Unlock()
		c.deliveries = c.deliveries[:0]
	}
	if err == nil && c.confirms && c.confirmed < c.published {
		c.confirmed = c.published
		c.ack = wire.AppendAck(c.ack[:0], 1, uint64(c.confirmed), true)
		err = c.conn.write(c.ack)
	}
	return err
}
