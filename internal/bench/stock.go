package bench

import (
	"fmt"
	"net"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/bench/endpoint"
)

// stockConn is an amqp091-go connection with one channel.
type stockConn struct {
	conn *amqp.Connection
	ch   *amqp.Channel
}

func (r *run) openStock(socket net.Conn, e *endpoint.Endpoint) (stockConn, error) {
	conn, err := e.Open(socket)
	if err != nil {
		return stockConn{}, err
	}
	ch, err := conn.Channel()
	if err != nil {
		return stockConn{}, err
	}
	closed, cancelled := ch.NotifyClose(make(chan *amqp.Error, 1)), ch.NotifyCancel(make(chan string, 1))
	r.spawn(func() error {
		if _, ok := <-cancelled; ok {
			return errEnded
		}
		if cause := <-closed; cause != nil {
			return fmt.Errorf("lost the channel to %v: %w", e, cause)
		}
		return nil
	})
	return stockConn{conn, ch}, nil
}

func (c stockConn) finish() error {
	if err := c.ch.Close(); err != nil {
		return err
	}
	return c.conn.Close()
}

type stockPublisher struct {
	stockConn
	exchange, queue string
	now             func() time.Duration
	message         amqp.Publishing
}

func (r *run) newStockPublisher(socket net.Conn) (publisher, error) {
	c, err := r.openStock(socket, r.from)
	if err != nil {
		return nil, err
	}
	p := &stockPublisher{stockConn: c, exchange: r.options.Exchange, queue: r.queue, now: r.now, message: amqp.Publishing{Body: newBody(r.options.BodyBytes)}}
	if r.options.Durable {
		p.message.DeliveryMode = amqp.Persistent
	}
	if !r.options.confirms() {
		return p, nil
	}
	confirms := c.ch.NotifyPublish(make(chan amqp.Confirmation, r.options.InFlight))
	r.spawn(func() error {
		for confirm := range confirms {
			if !confirm.Ack {
				return errRefused
			}
			r.confirm(1)
		}
		return nil
	})
	return p, c.ch.Confirm(false)
}

func (p *stockPublisher) publish(s stamp, n int) error {
	for range n {
		s.sent = p.now()
		s.put(p.message.Body)
		s.number++
		if err := p.ch.Publish(p.exchange, p.queue, false, false, p.message); err != nil {
			return fmt.Errorf("cannot publish: %w", err)
		}
	}
	return nil
}

type stockConsumer struct {
	stockConn
	acks acknowledger
}

func (r *run) newStockConsumer(socket net.Conn) (peer, error) {
	conn, err := r.openStock(socket, r.to)
	if err != nil {
		return nil, err
	}
	c := &stockConsumer{stockConn: conn}
	if r.options.acknowledges() {
		c.acks.send = func(tags []uint64) error { return c.ch.Ack(tags[len(tags)-1], true) }
		if err := c.ch.Qos(r.options.prefetch(), 0, false); err != nil {
			return nil, err
		}
	}
	deliveries, err := c.ch.Consume(r.queue, consumerTag, !r.options.acknowledges(), false, false, false, nil)
	if err != nil {
		return nil, err
	}
	r.spawn(func() error {
		for d := range deliveries {
			s, err := readStamp(d.Body)
			if err == nil {
				err = c.acks.receive(r.tally, []stamp{s}, []uint64{d.DeliveryTag})
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return c, nil
}

func (c *stockConsumer) finish() error {
	if err := c.acks.finish(); err != nil {
		return err
	}
	return c.stockConn.finish()
}
