package bench

import (
	"bytes"
	"net"

	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
)

// leanPublisher encodes a batch of messages once. To send, it rewrites their
// stamps and makes one write.
type leanPublisher struct {
	*leanConn
	tally        *tally
	batch        []byte
	messageBytes int
	stampAt      int // Within each message's frames.

	confirms  confirms
	confirmed int // Since the last flush.
}

func (r *run) newLeanPublisher(socket net.Conn) (publisher, error) {
	c, err := openLean(socket, r.from)
	if err != nil {
		return nil, err
	}
	if r.options.confirms() {
		if _, err := call[*wire.ConfirmSelectOk](c, leanChannel, &wire.ConfirmSelect{}); err != nil {
			return nil, err
		}
	}
	p := &leanPublisher{leanConn: c, tally: r.tally}
	p.encode(r.queue)
	r.spawn(func() error { return c.serve(p) })
	return p, nil
}

func (p *leanPublisher) encode(queue string) {
	o := p.tally.options
	var properties []byte
	if o.Durable {
		properties = new(wire.Properties).AppendEdited(nil, wire.Edit{Set: map[wire.Property][]byte{wire.DeliveryMode: {wire.Persistent}}})
	}
	frames := wire.AppendPublish(nil, leanChannel, o.Exchange, queue, false)
	frames = wire.AppendContentHeader(frames, leanChannel, uint64(o.BodyBytes), properties)
	p.stampAt = len(frames) + wire.FrameOverheadBytes - 1 // All of the overhead but the end marker comes first.
	frames = wire.AppendBody(frames, leanChannel, newBody(o.BodyBytes), p.frameMax)
	p.batch, p.messageBytes = bytes.Repeat(frames, batchMessages(o)), len(frames)
}

func (p *leanPublisher) publish(s stamp, n int) error {
	for i := range n {
		s.put(p.batch[i*p.messageBytes+p.stampAt:])
		s.number++
	}
	return p.write(p.batch[:n*p.messageBytes])
}

func (p *leanPublisher) handle(f wire.Frame) error {
	if wire.PeekMethod(f.Payload) != wire.IDBasicAck {
		return p.control(f)
	}
	ack, err := wire.ParseAck(f.Payload)
	p.confirmed += p.confirms.add(ack)
	return err
}

func (p *leanPublisher) flush() error {
	p.tally.confirm(p.confirmed)
	p.confirmed = 0
	return nil
}

// confirms counts each message once, though confirms may overlap and come in any order.
type confirms struct {
	through uint64              // Every tag up to this one is confirmed.
	early   map[uint64]struct{} // So are these, above it.
}

// add returns how many messages the ack confirms for the first time.
func (c *confirms) add(ack wire.BasicAck) int {
	tag := ack.DeliveryTag
	if _, known := c.early[tag]; tag <= c.through || (known && !ack.Multiple) {
		return 0
	}
	if !ack.Multiple && tag > c.through+1 {
		if c.early == nil {
			c.early = map[uint64]struct{}{}
		}
		c.early[tag] = struct{}{}
		return 1
	}
	n := int(tag - c.through)
	c.through = tag
	for early := range c.early {
		if early <= tag {
			delete(c.early, early)
			n--
		}
	}
	return n
}
