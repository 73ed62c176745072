package main

import (
	"bytes"
	"context"
	"errors"
	"net"
	"sync/atomic"

	"github.com/weftmq/weft/internal/chans"
	"github.com/weftmq/weft/internal/protocol/amqp10/wire"
	"github.com/weftmq/weft/test/amqp10/raw"
)

// This file is an AMQP 1.0 client that joins its writes, and settles in ranges.

func (r *amqp10Run) leanLink(ctx context.Context, receiver bool) (*raw.Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", r.host)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	c, err := raw.Open(socket, raw.Roomy)
	if err != nil {
		return nil, err
	}
	if r.durable {
		return c, c.Attach(0, receiver, r.address, wire.SendUnsettled)
	}
	return c, c.Attach(0, receiver, r.address, wire.SendSettled)
}

// allowance is up to which message the broker lets a producer send. Each takes one frame.
type allowance struct {
	link, session atomic.Uint32
	changed       chans.Signal
}

func (a *allowance) follow(c *raw.Conn) error {
	for {
		f, err := c.Next(nil)
		if err = errors.Join(err, raw.Ending(&f)); err != nil {
			return err
		}
		var flow wire.Flow
		var d wire.Disposition
		if f.Code == wire.CodeDisposition && d.Parse(f.Fields) == nil {
			if code, _ := d.State.Described(); code != wire.CodeAccepted {
				return errors.New("the broker did not accept a message")
			}
		} else if f.Code == wire.CodeFlow && flow.Parse(f.Fields) == nil {
			if a.session.Store(flow.NextIncoming + flow.IncomingWindow); flow.HasHandle {
				a.link.Store(flow.Count + flow.Credit)
			}
			a.changed.Raise()
		}
	}
}

func (r *amqp10Run) leanProduce(ctx context.Context) error {
	c, err := r.leanLink(ctx, false)
	if err != nil {
		return err
	}
	allowed, failed := &allowance{changed: chans.NewSignal()}, make(chan error, 1)
	go func() { failed <- allowed.follow(c) }()
	payload := raw.Message(r.durable, r.body)
	var batch []byte
	for sent := int64(0); err == nil; {
		n := min(r.room(sent), int(int32(allowed.link.Load()-uint32(sent))), int(int32(allowed.session.Load()-uint32(sent))))
		if n <= 0 {
			select {
			case <-r.progress:
			case <-allowed.changed:
			case err = <-failed:
			}
			continue
		}
		for batch = batch[:0]; n > 0; n, sent = n-1, sent+1 {
			t := wire.Transfer{ID: uint32(sent), Settled: !r.durable}
			batch = append(t.Append(batch, 0, len(payload)), payload...)
		}
		_, err = c.Write(batch)
	}
	return err
}

func (r *amqp10Run) leanConsume(ctx context.Context) error {
	c, err := r.leanLink(ctx, true)
	if err != nil {
		return err
	}
	var first, last, count, toldAt uint32
	var out []byte
	fresh, credit := 0, uint32(2*r.inFlight)
	answer := func() error {
		if out = out[:0]; fresh > 0 && r.durable {
			d := wire.Disposition{Receiver: true, First: first, Last: last, Settled: true, State: wire.Accepted}
			out = d.Append(out, 0)
		}
		if count == 0 || count-toldAt >= credit/2 {
			out, toldAt = c.AppendFlow(out, wire.Flow{HasHandle: true, Count: count, Credit: credit}), count
		}
		r.receive(fresh)
		if fresh = 0; len(out) == 0 {
			return nil
		}
		_, err := c.Write(out)
		return err
	}
	for {
		f, err := c.Next(answer)
		if err = errors.Join(err, raw.Ending(&f)); err != nil {
			return err
		} else if f.Code != wire.CodeTransfer {
			continue
		}
		var t wire.Transfer
		if t.Parse(f.Fields) != nil || !bytes.HasSuffix(f.Payload, r.body) {
			return errors.New("a message is not the one that was sent")
		}
		if last, count, fresh = t.ID, count+1, fresh+1; fresh == 1 {
			first = t.ID
		}
	}
}
