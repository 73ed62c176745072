// Package relay carries frames along the paths that their senders chose.
//
// A frame names every link of its path. A broker on the way finds the link that
// the frame came by, checks the frame against that link and the next, and passes
// the same bytes on. It stores nothing and never looks at the payload. Since each
// hop moves forward in the path, no frame can loop.
//
// Nothing here has state, so any goroutine may relay.
package relay

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/network/routing"
	"github.com/weftmq/weft/internal/network/transfer"
)

// Numbers are varints, except for the links.
//
//	frame   = kind origin size link:8... way vhost name topic temporary payload...
//	refusal = kind reason start...      (the payload of a Refusal)

// Kind says what a payload is.
type Kind uint8

// The kinds are sent between brokers.
const (
	Lane    Kind = iota + 1 // For transfer.Engine.Receive.
	Request                 // A question about a queue.
	Order                   // A request to delete a queue or a binding, or to take one over.
	Answer
	Refusal // A hop would not pass a frame.
	Roll    // A request that concerns no queue: only to hear the origin's records.
)

const (
	linkBytes = 8
	// maxTopicBytes bounds the work of matching a pattern against a filter.
	maxTopicBytes = 4096
	// quotedBytes is how much of a refused payload goes back, to identify it.
	quotedBytes = 32
)

// Frame is a payload and its way through the network.
type Frame struct {
	Kind        Kind
	Origin      routing.BrokerID
	Route       transfer.Route
	Destination transfer.Destination // Zero if the frame concerns no messages.
	Payload     []byte
}

// Right is what a link's user needs for a frame to pass.
type Right uint8

// The rights have the meaning that they have for clients.
const (
	Read Right = iota
	Write
	Configure
)

// Port is one of this broker's links.
type Port interface {
	// Gate returns the link's filter.
	Gate() routing.Gate
	// Authorize reports why the link's user lacks a right over a destination.
	Authorize(transfer.Destination, Right) error
	// Send copies one frame, given in two pieces, without blocking.
	Send(head, rest []byte)
}

// Ports finds a link that is up, or returns nil.
type Ports func(routing.LinkID) Port

// RouteOf encodes a path.
func RouteOf(path []routing.LinkID) transfer.Route {
	route := make([]byte, 0, len(path)*linkBytes)
	for _, link := range path {
		route = binary.BigEndian.AppendUint64(route, uint64(link))
	}
	return transfer.Route(route)
}

// PathOf decodes a route.
func PathOf(route transfer.Route) []routing.LinkID {
	path := make([]routing.LinkID, len(route)/linkBytes)
	for i := range path {
		path[i] = linkAt(route, i)
	}
	return path
}

// Reverse returns the route back.
func Reverse(route transfer.Route) transfer.Route {
	back := make([]byte, 0, len(route))
	for end := len(route); end > 0; end -= linkBytes {
		back = append(back, route[end-linkBytes:end]...)
	}
	return transfer.Route(back)
}

func linkAt(route transfer.Route, i int) routing.LinkID {
	return routing.LinkID(binary.BigEndian.Uint64([]byte(route[i*linkBytes : (i+1)*linkBytes])))
}

// AppendHead appends what comes before the payload.
func (f Frame) AppendHead(dst []byte) []byte {
	dst = binary.AppendUvarint(append(dst, byte(f.Kind)), uint64(f.Origin))
	dst = append(binenc.AppendString(dst, f.Route), byte(f.Destination.Way))
	dst = binenc.AppendString(binenc.AppendString(dst, f.Destination.VHost), f.Destination.Name)
	return append(binenc.AppendString(dst, f.Destination.Topic), binenc.Bits(f.Destination.Temporary))
}

// Decode reads a frame. Its payload aliases b.
func Decode(b []byte) (Frame, error) {
	r := binenc.NewReader(b)
	f := Frame{
		Kind: Kind(r.Byte()), Origin: routing.BrokerID(r.Uvarint()), Route: transfer.Route(r.Bytes()),
		Destination: transfer.Destination{Way: transfer.Way(r.Byte()), VHost: r.Text(), Name: r.Text(), Topic: r.Text()},
	}
	r.Bits(&f.Destination.Temporary)
	f.Payload = r.Rest()
	d := f.Destination
	switch {
	case f.Kind < Lane || f.Kind > Roll, d.Way > transfer.Give,
		len(f.Route)%linkBytes != 0, len(f.Route) > routing.MaxBrokers*linkBytes,
		d.Way == 0 && d != transfer.Destination{}, d.Temporary && d.Way != transfer.Home, len(d.Topic) > maxTopicBytes,
		f.Kind == Request && d.Way != transfer.Pull, f.Kind == Order && d.Way != transfer.Pull && d.Way != transfer.Give:
		r.Fail(binenc.ErrMalformed)
	}
	if err := r.Err(); err != nil {
		return Frame{}, fmt.Errorf("relayed frame: %w", err)
	}
	return f, nil
}

// Send starts a frame on its route, which must not be empty. It returns the
// reason if the first link refuses the frame. A link that is down loses the
// frame silently, here as anywhere: routing reports that.
func (ports Ports) Send(f Frame) error {
	out := ports(linkAt(f.Route, 0))
	if out == nil {
		return nil
	}
	if err := check(out, f, false); err != nil {
		return err
	}
	out.Send(f.AppendHead(make([]byte, 0, 128)), f.Payload)
	return nil
}

// Receive takes a frame from a link, and passes it on or refuses it unless it
// has arrived. After an error the caller closes the link.
func (ports Ports) Receive(self routing.BrokerID, link routing.LinkID, b []byte) (f Frame, arrived bool, err error) {
	if f, err = Decode(b); err != nil {
		return f, false, err
	}
	hops := len(f.Route) / linkBytes
	at := hops - 1
	for at >= 0 && linkAt(f.Route, at) != link {
		at--
	}
	if at < 0 {
		return f, false, errors.New("a frame came by a link that is not on its path")
	}
	in := ports(link)
	if in == nil {
		return f, false, nil
	}
	refusal := check(in, f, true)
	if refusal == nil {
		if at == hops-1 {
			return f, true, nil
		}
		out := ports(linkAt(f.Route, at+1))
		if out == nil {
			return f, false, nil
		}
		if refusal = check(out, f, false); refusal == nil {
			out.Send(nil, b)
			return f, false, nil
		}
	}
	back := Refuse(self, f, refusal)
	back.Route = Reverse(f.Route[:(at+1)*linkBytes])
	in.Send(back.AppendHead(nil), back.Payload)
	return f, false, nil
}

var errFiltered = errors.New("a link's filter excludes it")

func check(p Port, f Frame, arriving bool) error {
	d := f.Destination
	if d.Way == 0 {
		return nil
	}
	if g, s := p.Gate(), d.Subject(); arriving && !g.PermitsReceiving(s) || !arriving && !g.PermitsSending(s) {
		return errFiltered
	}
	asks := f.Kind == Request || f.Kind == Order
	switch {
	case asks && d.Way == transfer.Give && arriving: // It needs the rights of the lane that will follow, too.
		return cmp.Or(p.Authorize(d, Configure), p.Authorize(d, Write))
	case asks && d.Way == transfer.Give:
	case asks && !arriving: // Being asked takes no right.
		return nil
	case f.Kind == Order:
		return p.Authorize(d, Configure)
	case arriving && !asks:
		return p.Authorize(d, Write)
	}
	return p.Authorize(d, Read)
}

// Refuse returns the Refusal of a frame, without a route.
func Refuse(self routing.BrokerID, f Frame, reason error) Frame {
	payload := binenc.AppendString([]byte{byte(f.Kind)}, reason.Error())
	return Frame{Kind: Refusal, Origin: self, Payload: append(payload, f.Payload[:min(len(f.Payload), quotedBytes)]...)}
}

// DecodeRefusal returns the kind of a refused frame, the start of its payload,
// and the reason.
func DecodeRefusal(payload []byte) (kind Kind, start []byte, reason string, err error) {
	r := binenc.NewReader(payload)
	kind, reason = Kind(r.Byte()), r.Text()
	return kind, r.Rest(), reason, r.Err()
}
