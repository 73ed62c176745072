package network

import (
	"fmt"
	"strconv"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/network/demand"
	"github.com/weftmq/weft/internal/network/routing"
)

// This file translates between the broker's types and the opaque strings in records.
//
//	queue    = flags arguments
//	exchange = flags type arguments
//	match    = arguments

func encodeQueue(s broker.QueueSpec) string {
	return string(s.Args.AppendTo([]byte{binenc.Bits(s.Durable, s.Exclusive, s.AutoDelete)}))
}

func decodeQueue(name, encoded string) (broker.QueueSpec, error) {
	r, s := binenc.NewReader([]byte(encoded)), broker.QueueSpec{Name: name}
	r.Bits(&s.Durable, &s.Exclusive, &s.AutoDelete)
	s.Args = message.ReadTable(&r)
	return s, r.End()
}

func encodeExchange(s broker.ExchangeSpec) string {
	return string(s.Args.AppendTo(binenc.AppendString([]byte{binenc.Bits(s.Durable, s.AutoDelete, s.Internal)}, s.Type)))
}

func decodeExchange(name, encoded string) (broker.ExchangeSpec, error) {
	r, s := binenc.NewReader([]byte(encoded)), broker.ExchangeSpec{Name: name}
	r.Bits(&s.Durable, &s.AutoDelete, &s.Internal)
	s.Type, s.Args = r.Text(), message.ReadTable(&r)
	return s, r.End()
}

// encodeBinding sums a binding up as one to this broker if its queue is exclusive.
func encodeBinding(vhost string, b broker.Binding, exclusive bool) demand.Binding {
	d := demand.Binding{
		VHost: vhost, Source: b.Source, Target: demand.ToQueue, Name: b.Target.Name,
		Key: b.Key, Match: string(b.Args.AppendTo(nil)),
	}
	if exclusive {
		d.Target, d.Name = demand.ToHome, ""
	} else if b.Target.Kind == broker.ToExchange {
		d.Target = demand.ToExchange
	}
	return d
}

func decodeBinding(d demand.Binding) (broker.Binding, error) {
	r := binenc.NewReader([]byte(d.Match))
	b := broker.Binding{
		Source: d.Source, Target: broker.Target{Kind: broker.ToQueue, Name: d.Name}, Key: d.Key, Args: message.ReadTable(&r),
	}
	switch d.Target {
	case demand.ToExchange:
		b.Target.Kind = broker.ToExchange
	case demand.ToHome:
		b.Target = broker.Target{Kind: broker.ToHome, Name: formatID(d.Home)}
	}
	if b.Source == "" { // Nothing may be bound to the default exchange.
		r.Fail(binenc.ErrMalformed)
	}
	return b, r.End()
}

func formatID(id routing.BrokerID) string { return fmt.Sprintf("%016x", uint64(id)) }

// parseID reads what formatID wrote, and gives 0 for anything else.
func parseID(s string) routing.BrokerID {
	id, _ := strconv.ParseUint(s, 16, 64)
	return routing.BrokerID(id)
}
