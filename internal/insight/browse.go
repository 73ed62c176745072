package insight

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/stream"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/network"
)

// The limits of one Browse.
const (
	MaxSkip        = 10_000
	maxBrowseBytes = 64 << 20
)

// ErrExclusive refuses to read or move what is in a queue that belongs to one connection.
var ErrExclusive = errors.New("the queue is exclusive to its connection")

// ErrStream refuses the same for a stream.
var ErrStream = errors.New("it is a stream, whose records are read by offset and cannot be moved")

// Fingerprint tells a message from others, on any broker, whether or not its publisher gave
// it an id. Only messages that began alike and were published in the same millisecond share one.
func Fingerprint(m *message.Message) string {
	const hashedBodyBytes = 4 << 10
	m = stream.AsPublished(m)
	sum := xxhash.Sum64(m.Raw[:min(len(m.Raw), int(m.BodyAt)+hashedBodyBytes)])
	var rest [24]byte
	for i, n := range [...]uint64{sum, uint64(m.Time), uint64(len(m.Raw))} {
		binary.BigEndian.PutUint64(rest[8*i:], n)
	}
	return fmt.Sprintf("~%012x", xxhash.Sum64(rest[:])>>16)
}

// Browsed is a ready message, and the broker on which it waits.
type Browsed struct {
	broker.Delivery
	Broker string
}

// Browsing is a run of a queue's ready messages.
type Browsing struct {
	Messages []Browsed
	More     bool
	Missing  []Missing

	skip, count, bytes int
}

// Browse takes nothing. It reads this broker's part and then the others, or only that of the named broker.
func (s *Service) Browse(ctx context.Context, vhost, name, only string, skip, count int) (Browsing, error) {
	b := Browsing{Missing: []Missing{}, skip: skip, count: count}
	local, holders, err := s.shared(vhost, name)
	if err != nil {
		return b, err
	}
	a := newAtlas(s.Network.Graph())
	if self := a.name(a.Self); local != nil && (only == "" || only == self) {
		b.read(ctx, self, func(bookmark []byte) ([]broker.Delivery, []byte, bool) {
			page, next := local.Page(nil, bookmark)
			return page, next, true
		})
	}
	for _, h := range holders {
		switch other := a.brokers[h.To]; {
		case other == nil || b.More || only != "" && only != other.Name:
		case !other.Reachable:
			b.Missing = append(b.Missing, Missing{Broker: other.Name, Reason: network.ErrUnreachable.Error()})
		default:
			b.read(ctx, other.Name, func(bookmark []byte) ([]broker.Delivery, []byte, bool) {
				return s.Network.Page(vhost, name, h.To, bookmark)
			})
		}
	}
	return b, ctx.Err()
}

// shared returns a queue's local part, which may be nil, and the other brokers that have one.
func (s *Service) shared(vhost, name string) (local *broker.Queue, holders []network.Holder, err error) {
	v := s.Broker.VHost(vhost)
	if v == nil {
		return nil, nil, ErrNoQueue
	}
	switch local, holders = v.Queue(name), s.Network.Reach(vhost, name, nil).Holders; {
	case local == nil && len(holders) == 0:
		return nil, nil, ErrNoQueue
	case local != nil && local.Spec().Exclusive, local == nil && holders[0].Exclusive:
		return nil, nil, ErrExclusive
	case local != nil && local.Stream() != nil:
		return nil, nil, ErrStream
	}
	return local, holders, nil
}

func (b *Browsing) read(ctx context.Context, name string, page func(bookmark []byte) (found []broker.Delivery, next []byte, ok bool)) {
	for bookmark := []byte(nil); ctx.Err() == nil; {
		found, next, ok := page(bookmark)
		if !ok {
			b.Missing = append(b.Missing, Missing{Broker: name, Reason: "it did not answer, or a link's filter or user does not let the queue's messages through"})
			return
		}
		for _, d := range found {
			if b.skip > 0 {
				b.skip--
			} else if b.More = len(b.Messages) >= b.count || b.bytes >= maxBrowseBytes; b.More {
				return
			} else {
				b.Messages, b.bytes = append(b.Messages, Browsed{d, name}), b.bytes+d.Message.Size()
			}
		}
		if len(next) == 0 || string(next) == string(bookmark) {
			return
		}
		bookmark = next
	}
}
