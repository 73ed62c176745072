package main

import (
	"context"
	"fmt"

	amqp "github.com/Azure/go-amqp"
)

// This file drives go-amqp, which makes a system call for each frame.

func (r *amqp10Run) stockSession(ctx context.Context) (*amqp.Session, *amqp.SenderSettleMode, error) {
	conn, err := amqp.Dial(ctx, "amqp://"+r.host, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain("guest", "guest")})
	if err != nil {
		return nil, nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	mode := amqp.SenderSettleModeSettled
	if r.durable {
		mode = amqp.SenderSettleModeUnsettled
	}
	session, err := conn.NewSession(ctx, nil)
	return session, &mode, err
}

func (r *amqp10Run) stockProduce(ctx context.Context) error {
	session, mode, err := r.stockSession(ctx)
	if err != nil {
		return err
	}
	sender, err := session.NewSender(ctx, r.address, &amqp.SenderOptions{SettlementMode: mode})
	m := &amqp.Message{Header: &amqp.MessageHeader{Durable: r.durable, Priority: 4}, Data: [][]byte{r.body}}
	receipts := make([]amqp.SendReceipt, r.inFlight)
	for sent := int64(0); err == nil; sent++ {
		for r.room(sent) <= 0 {
			select {
			case <-r.progress:
			case <-ctx.Done():
				return nil
			}
		}
		if !r.durable {
			err = sender.Send(ctx, m, nil)
			continue
		}
		receipt := &receipts[sent%int64(len(receipts))]
		if sent >= int64(len(receipts)) {
			state, err := receipt.Wait(ctx)
			if _, accepted := state.(*amqp.StateAccepted); !accepted {
				return fmt.Errorf("a message's outcome is %v: %w", state, err)
			}
		}
		*receipt, err = sender.SendWithReceipt(ctx, m, nil)
	}
	return err
}

func (r *amqp10Run) stockConsume(ctx context.Context) error {
	session, mode, err := r.stockSession(ctx)
	if err != nil {
		return err
	}
	receiver, err := session.NewReceiver(ctx, r.address, &amqp.ReceiverOptions{Credit: int32(r.inFlight), RequestedSenderSettleMode: mode})
	for err == nil {
		var m *amqp.Message
		if m, err = receiver.Receive(ctx, nil); err == nil {
			err = receiver.AcceptMessage(ctx, m)
			r.receive(1)
		}
	}
	return err
}
