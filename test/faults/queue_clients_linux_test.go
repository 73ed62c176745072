//go:build interop

package faults

import (
	"context"
	"net"
	"net/http"

	amqp "github.com/Azure/go-amqp"

	"github.com/weftmq/weft/test/foreign"
	"github.com/weftmq/weft/test/harness"
)

// declareQueue makes the queue only at the consumer's broker, so messages go through an outbox.
func declareQueue(f *flow) error {
	return f.consumer.nodes[0].api(http.MethodPut, "queues/%2F/"+f.name, `{"durable":true}`)
}

// dial returns a socket that is closed, with no goodbye, when ctx ends.
func dial(ctx context.Context, address string) (net.Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = socket.Close() })
	}
	return socket, err
}

func dialAMQP10(ctx context.Context, c *connection) (*amqp.Session, error) {
	socket, err := dial(ctx, c.node.AMQP)
	if err != nil {
		return nil, err
	}
	conn, err := amqp.NewConn(ctx, socket, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(user, password)})
	if err != nil {
		return nil, err
	}
	return conn.NewSession(ctx, nil)
}

func publishAMQP10(ctx context.Context, c *connection) error {
	session, err := dialAMQP10(ctx, c)
	if err != nil {
		return err
	}
	sender, err := session.NewSender(ctx, c.name, nil)
	if err != nil {
		return err
	}
	return c.sendAll(ctx, func(body []byte) error {
		receipt, err := sender.SendWithReceipt(ctx, &amqp.Message{Header: &amqp.MessageHeader{Durable: true, Priority: 4}, Data: [][]byte{body}}, nil)
		if err != nil {
			return err
		}
		state, err := receipt.Wait(ctx)
		if _, accepted := state.(*amqp.StateAccepted); err == nil && !accepted {
			return errRefused
		}
		return err
	})
}

func consumeAMQP10(ctx context.Context, c *connection) error {
	session, err := dialAMQP10(ctx, c)
	if err != nil {
		return err
	}
	receiver, err := session.NewReceiver(ctx, c.name, &amqp.ReceiverOptions{Credit: 64})
	for c.watchdog.Stop(); err == nil; {
		var m *amqp.Message
		if m, err = receiver.Receive(ctx, nil); err == nil {
			c.receive(m.GetData(), m.Header != nil && !m.Header.FirstAcquirer)
			err = receiver.AcceptMessage(ctx, m)
		}
	}
	return err
}

type foreignMessage struct {
	Body        []byte
	Redelivered bool
}

// foreignProtocol's publishers make a part of the queue at their own broker, from which the consumer's pulls.
func foreignProtocol(name string, process *foreign.Process[foreignMessage]) protocol {
	type client = foreign.Client[foreignMessage]
	with := func(use func(context.Context, *connection, *client) error) func(context.Context, *connection) error {
		return func(ctx context.Context, c *connection) error {
			client := process.NewClient(func(m foreignMessage) { c.receive(m.Body, m.Redelivered) }, func() { c.hangUp(errLost) })
			defer func() {
				closing, cancel := context.WithTimeout(context.Background(), harness.Patience)
				defer cancel()
				_, _ = client.Call(closing, "close", "", nil)
			}()
			// A dial is waited for even after ctx has ended, or its connection would be left open.
			if _, err := client.Call(context.WithoutCancel(ctx), "dial", c.node.listener(name), nil); err != nil {
				return err
			}
			return use(ctx, c, client)
		}
	}
	return protocol{
		name: name,
		publish: with(func(ctx context.Context, c *connection, client *client) error {
			return c.sendAll(ctx, func(body []byte) error {
				_, err := client.Call(ctx, "put", c.name, &foreignMessage{Body: body})
				return err
			})
		}),
		consume: with(func(ctx context.Context, c *connection, client *client) error {
			if _, err := client.Call(ctx, "take", c.name, nil); err != nil {
				return err
			}
			return c.listen(ctx)
		}),
	}
}
