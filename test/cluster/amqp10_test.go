package cluster_test

import (
	"testing"

	amqp10 "github.com/Azure/go-amqp"
)

func (b *broker) amqp10() *amqp10.Session {
	b.t.Helper()
	conn, err := amqp10.Dial(b.t.Context(), "amqp://guest:guest@"+b.auto, nil)
	must(b.t, err)
	b.t.Cleanup(func() { _ = conn.Close() })
	session, err := conn.NewSession(b.t.Context(), nil)
	must(b.t, err)
	return session
}

// send10 sends durable messages over AMQP 1.0, and waits for each to be accepted.
func (b *broker) send10(address string, bodies ...string) {
	b.t.Helper()
	session := b.amqp10()
	sender, err := session.NewSender(b.t.Context(), address, nil)
	must(b.t, err)
	for _, body := range bodies {
		must(b.t, sender.Send(b.t.Context(), &amqp10.Message{Header: &amqp10.MessageHeader{Durable: true}, Data: [][]byte{[]byte(body)}}, nil))
	}
}

func (b *broker) consume10(address string, credit int32) inbox {
	b.t.Helper()
	ctx, in := b.t.Context(), newInbox(b.t)
	session := b.amqp10()
	receiver, err := session.NewReceiver(ctx, address, &amqp10.ReceiverOptions{Credit: credit})
	must(b.t, err)
	go func() {
		for {
			m, err := receiver.Receive(ctx, nil)
			if err != nil || receiver.AcceptMessage(ctx, m) != nil {
				return
			}
			in.bodies <- string(m.GetData())
		}
	}()
	return in
}

func TestConsumersOfDifferentProtocolsGetEqualShares(t *testing.T) {
	t.Parallel()
	a, b, c := trio(t, balancing("on_demand", "never"))
	inboxes := []inbox{a.consume10("work", 5000), b.stomp().subscribe("/queue/work").inbox, c.connect().declare("work", nil).consumeAt("work", 10, 0)}
	spread(a, b, c)
	b.connect().send("work", numbers(0, 3000)...)
	requireEven(t, shares(t, numbers(0, 3000), inboxes...), 3000)
}
