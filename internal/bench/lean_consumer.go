package bench

import (
	"net"

	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
)

// leanConsumer reads only each delivery's tag and stamp, in place.
type leanConsumer struct {
	*leanConn
	tally *tally
	acks  acknowledger
	ack   []byte

	// The delivery being read.
	tag      uint64
	bodyLeft uint64
	head     []byte // The start of its body, which may span frames.

	// The deliveries since the last flush.
	tags   []uint64
	stamps []stamp
}

func (r *run) newLeanConsumer(socket net.Conn) (peer, error) {
	conn, err := openLean(socket, r.to)
	if err != nil {
		return nil, err
	}
	c := &leanConsumer{leanConn: conn, tally: r.tally}
	if r.options.acknowledges() {
		c.acks.send = c.sendAck
		if _, err := call[*wire.BasicQosOk](conn, leanChannel, &wire.BasicQos{PrefetchCount: uint16(r.options.prefetch())}); err != nil {
			return nil, err
		}
	}
	if _, err := call[*wire.BasicConsumeOk](conn, leanChannel, &wire.BasicConsume{
		Queue: r.queue, ConsumerTag: consumerTag, NoAck: !r.options.acknowledges(),
	}); err != nil {
		return nil, err
	}
	r.spawn(func() error { return conn.serve(c) })
	return c, nil
}

func (c *leanConsumer) handle(f wire.Frame) error {
	switch {
	case f.Type == wire.FrameBody:
		c.head = append(c.head, f.Payload[:min(len(f.Payload), stampBytes-len(c.head))]...)
		c.bodyLeft -= uint64(len(f.Payload))
	case f.Type == wire.FrameHeader:
		header, err := wire.ParseContentHeader(f.Payload)
		if err != nil {
			return err
		}
		c.bodyLeft, c.head = header.BodyBytes, c.head[:0]
	case wire.PeekMethod(f.Payload) == wire.IDBasicDeliver:
		deliver, err := wire.ParseDeliver(f.Payload)
		c.tag = deliver.DeliveryTag
		return err
	default:
		return c.control(f)
	}
	if c.bodyLeft > 0 {
		return nil
	}
	s, err := readStamp(c.head)
	c.tags, c.stamps = append(c.tags, c.tag), append(c.stamps, s)
	return err
}

func (c *leanConsumer) flush() error {
	err := c.acks.receive(c.tally, c.stamps, c.tags)
	c.tags, c.stamps = c.tags[:0], c.stamps[:0]
	return err
}

func (c *leanConsumer) sendAck(tags []uint64) error {
	c.ack = c.ack[:0]
	for _, tag := range tags {
		c.ack = wire.AppendAck(c.ack, leanChannel, tag, true)
	}
	return c.write(c.ack)
}

func (c *leanConsumer) finish() error {
	if err := c.acks.finish(); err != nil {
		return err
	}
	return c.leanConn.finish()
}
