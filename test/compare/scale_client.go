package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weftmq/weft/internal/chans"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
	"github.com/weftmq/weft/test/harness"
)

const (
	scaleChannel    = 1
	scaleFrameBytes = 8 << 10
)

// trial is one dimension at one size: its brokers, its clients and what they have
// counted. Its first failure ends all waiting, so its steps need not check for one.
type trial struct {
	lab      *lab
	size     int
	inFlight int

	brokers     []*harness.Weft
	cpuOfKilled time.Duration
	costs       []cost

	clients             []*client
	reading             sync.WaitGroup
	answered, delivered atomic.Int64
	progress            chans.Signal // Says that a count has risen.
	failed              context.Context
	fail                func(error)
}

// client is a connection that sends without waiting for answers, and only counts what it gets.
type client struct {
	socket    net.Conn
	unsent    []byte
	acks      atomic.Bool
	confirmed uint64 // The reader's own. Weft confirms in order.
}

func (t *trial) check(err error) (ok bool) {
	if err != nil {
		t.fail(err)
	}
	return err == nil
}

// await waits until a count has reached a goal.
func (t *trial) await(count *atomic.Int64, goal int64) {
	for count.Load() < goal && t.failed.Err() == nil {
		select {
		case <-t.progress:
		case <-t.failed.Done():
		case <-time.After(t.lab.workload.Patience):
			t.fail(fmt.Errorf("%d answers or deliveries did not come", goal-count.Load()))
		}
	}
}

// send has the clients send n things in turn, each of which must raise count by one.
// No more than a window of them is under way.
func (t *trial) send(from []*client, count *atomic.Int64, n int, appendOne func(dst []byte, i int) []byte) {
	base, window := count.Load(), t.inFlight
	for i := 0; i < n && t.failed.Err() == nil; {
		end := min(n, i+max(1, window/4))
		t.await(count, base+int64(end-window))
		for ; i < end; i++ {
			c := from[i%len(from)]
			c.unsent = appendOne(c.unsent, i)
		}
		for _, c := range from {
			t.flush(c)
		}
	}
	t.await(count, base+int64(n))
}

func (t *trial) flush(c *client) {
	if len(c.unsent) > 0 {
		_, err := c.socket.Write(c.unsent)
		c.unsent = c.unsent[:0]
		t.check(err)
	}
}

// ask sends n requests, and waits for their answers.
func (t *trial) ask(from []*client, n int, request func(i int) wire.Method) {
	t.send(from, &t.answered, n, func(dst []byte, i int) []byte { return wire.AppendMethod(dst, scaleChannel, request(i)) })
}

// letter is what a trial's messages differ in.
type letter struct {
	exchange, key string
	headers       message.Table
	persistent    bool
}

// publish sends n messages, and waits for each to be delivered or answered, as count says.
func (t *trial) publish(from []*client, count *atomic.Int64, n int, nth func(i int) letter) {
	body := bytes.Repeat([]byte{'x'}, t.lab.workload.BodyBytes)
	persistent := map[wire.Property][]byte{wire.DeliveryMode: {wire.Persistent}}
	var properties []byte
	t.send(from, count, n, func(dst []byte, i int) []byte {
		l := nth(i)
		edit := wire.Edit{SetHeaders: l.headers}
		if l.persistent {
			edit.Set = persistent
		}
		properties = new(wire.Properties).AppendEdited(properties[:0], edit)
		return wire.AppendContent(wire.AppendPublish(dst, scaleChannel, l.exchange, l.key, false), scaleChannel, properties, body, scaleFrameBytes)
	})
}

// dial opens n connections. Each sends hello, and waits for so many answers.
func (t *trial) dial(address string, n int, hello []byte, answers int, read func(*client, *bufio.Reader) error) []*client {
	first, base := len(t.clients), t.answered.Load()
	for i := 1; i <= n && t.failed.Err() == nil; i++ {
		socket, err := net.Dial("tcp", address)
		if !t.check(err) {
			break
		}
		c := &client{socket: socket, unsent: bytes.Clone(hello)}
		t.clients = append(t.clients, c)
		t.reading.Go(func() {
			in := bufio.NewReaderSize(socket, 2*scaleFrameBytes)
			var err error
			for err == nil {
				err = read(c, in)
				t.progress.Raise()
			}
			if !errors.Is(err, net.ErrClosed) {
				t.fail(err)
			}
		})
		t.flush(c)
		t.await(&t.answered, base+int64(i*answers))
	}
	return t.clients[first:len(t.clients):len(t.clients)]
}

func (t *trial) disconnect() {
	for _, c := range t.clients {
		_ = c.socket.Close()
	}
	t.reading.Wait()
	t.clients = nil
}

// amqp opens n AMQP 0-9-1 connections, each with a channel.
func (t *trial) amqp(w *harness.Weft, n int) []*client {
	if w == nil {
		return nil
	}
	hello := wire.AppendMethod([]byte(wire.ProtocolHeader), 0, &wire.ConnectionStartOk{Mechanism: "PLAIN", Response: "\x00guest\x00guest", Locale: "en_US"})
	hello = wire.AppendMethod(hello, 0, &wire.ConnectionTuneOk{ChannelMax: scaleChannel, FrameMax: scaleFrameBytes})
	hello = wire.AppendMethod(hello, 0, &wire.ConnectionOpen{VirtualHost: "/"})
	const answers = 4 // Start, tune, and the two that have opened.
	return t.dial(w.AMQP, n, wire.AppendMethod(hello, scaleChannel, &wire.ChannelOpen{}), answers, t.readAMQP)
}

// readAMQP takes the frames that have come, and then acknowledges their deliveries if c does that.
func (t *trial) readAMQP(c *client, in *bufio.Reader) error {
	const sizeAt, prefixBytes = 3, 7
	var lastTag uint64
	var deliveries int64
	for more := true; more; more = in.Buffered() > 0 && deliveries < 100 {
		prefix, err := in.Peek(prefixBytes)
		if err != nil {
			return err
		}
		size := int(binary.BigEndian.Uint32(prefix[sizeAt:])) + wire.FrameOverheadBytes
		frame, err := in.Peek(size)
		if err != nil {
			return err
		}
		switch payload := frame[prefixBytes : size-1]; {
		case wire.FrameType(frame[0]) != wire.FrameMethod:
		case wire.PeekMethod(payload) == wire.IDBasicDeliver:
			var d wire.Deliver
			d, err = wire.ParseDeliver(payload)
			lastTag, deliveries = d.DeliveryTag, deliveries+1
		default:
			err = t.countAnswer(c, payload)
		}
		if err != nil {
			return err
		}
		_, _ = in.Discard(size) // It is in the buffer.
	}
	if deliveries > 0 && c.acks.Load() {
		if _, err := c.socket.Write(wire.AppendAck(nil, scaleChannel, lastTag, true)); err != nil {
			return err
		}
	}
	t.delivered.Add(deliveries)
	return nil
}

func (t *trial) countAnswer(c *client, payload []byte) error {
	m, err := wire.DecodeMethod(payload)
	switch m := m.(type) {
	case *wire.BasicAck:
		t.answered.Add(int64(m.DeliveryTag - c.confirmed))
		c.confirmed = m.DeliveryTag
	case *wire.ConnectionClose, *wire.ChannelClose, *wire.BasicNack, *wire.BasicGetEmpty:
		return fmt.Errorf("the broker sent %v %+v", m.ID(), m)
	default:
		t.answered.Add(1)
	}
	return err
}

// stomp opens n STOMP connections, for consumers with selectors.
func (t *trial) stomp(w *harness.Weft, n int) []*client {
	if w == nil {
		return nil
	}
	return t.dial(w.Address("stomp"), n, []byte("CONNECT\naccept-version:1.2\nhost:/\nlogin:guest\npasscode:guest\n\n\x00"), 1, t.readSTOMP)
}

func (t *trial) readSTOMP(_ *client, in *bufio.Reader) error {
	frame, err := in.ReadSlice(0)
	switch frame = bytes.TrimLeft(frame, "\n"); {
	case err != nil:
		return err
	case bytes.HasPrefix(frame, []byte("ERROR")):
		return fmt.Errorf("the broker sent %q", frame)
	case bytes.HasPrefix(frame, []byte("MESSAGE")):
		t.delivered.Add(1)
	default:
		t.answered.Add(1)
	}
	return nil
}

func appendSubscribe(dst []byte, id int, destination, selector string) []byte {
	return fmt.Appendf(dst, "SUBSCRIBE\nid:%d\ndestination:%s\nselector:%s\nreceipt:r\n\n\x00", id, destination, selector)
}

func appendUnsubscribe(dst []byte, id int) []byte {
	return fmt.Appendf(dst, "UNSUBSCRIBE\nid:%d\nreceipt:r\n\n\x00", id)
}
