package rocketmq

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weftmq/weft/internal/broker/stream"
	"github.com/weftmq/weft/internal/protocol/rocketmq/wire"
)

// The limits on pulls.
const (
	MaxPulls     = 20_000      // That one connection has waiting.
	MaxPullWait  = time.Minute // Well within IdleTimeout.
	MaxPullBytes = 256 << 10   // Of a response, unless its only message is larger.

	// filterBytesPerPull of a filter that a pull carries take, once parsed, about the memory of another pull.
	filterBytesPerPull = 256
	// maxPullReads bounds the work of a pull whose filter takes little.
	maxPullReads = 32
)

// pulls is those of one connection.
type pulls struct {
	running sync.WaitGroup
	count   atomic.Int32

	// mu is held while a response is made, so that a client that does not read has at most one too many.
	mu    sync.Mutex
	ahead map[groupQueue]cursor
}

func (ps *pulls) close(s *Server) {
	ps.running.Wait()
	for key := range ps.ahead {
		ps.take(s, key)
	}
}

// pull is one request for a queue's messages.
type pull struct {
	*session
	to     receipt
	key    groupQueue
	number uint32
	filter *filter
	offset int64
	most   int64
}

var bodies = sync.Pool{New: func() any { return new([]byte) }}

func (s *session) pull(r *wire.Command) error {
	group, topic, queue := r.Text("consumerGroup"), r.Text("topic"), r.Int("queueId")
	sysFlag, committed, waitMillis := r.IntOr("sysFlag", 0), r.IntOr("commitOffset", -1), r.IntOr("suspendTimeoutMillis", 0)
	pl := &pull{session: s, to: receiptOf(r), offset: r.Int("queueOffset"), most: max(r.Int("maxMsgNums"), 1)}
	p, err := s.queue(topic, queue, cmp.Or(r.Err(), s.mayRead(group, topic), s.mayUseGroup(group)))
	if err != nil {
		return err
	}
	if pl.key = (groupQueue{group, p}); sysFlag&wire.PullCommits != 0 {
		if stored, found := p.Committed(groupID(group)); !found || stored.Offset != committed {
			if err := s.commitOffset(group, p, committed); err != nil {
				return err
			}
		}
	}
	if pl.filter, err = s.filterOf(r, sysFlag, group, topic); err != nil {
		return err
	} else if pl.number, err = s.server.places.number(p); err != nil {
		return err
	}
	carried, _ := r.Field("subscription")
	weight := int32(1 + len(carried)/filterBytesPerPull)
	if s.pulls.count.Load()+weight > MaxPulls {
		return refuse(wire.Busy, "a connection may have %d pulls waiting, and each %d bytes of their filters count as one", MaxPulls, filterBytesPerPull)
	}
	if sysFlag&wire.PullWaits == 0 {
		waitMillis = 0
	}
	s.pulls.count.Add(weight)
	s.pulls.running.Go(func() {
		defer s.pulls.count.Add(-weight)
		pl.run(time.Duration(min(max(waitMillis, 0), MaxPullWait.Milliseconds())) * time.Millisecond)
	})
	return nil
}

// run answers even when the connection is ending, since Go's client would otherwise wait for 30 s.
func (pl *pull) run(wait time.Duration) {
	if pl.try(true, wait == 0) {
		return
	}
	changed, timer := make(chan struct{}, 1), time.NewTimer(wait)
	defer timer.Stop()
	pl.key.partition.Watch(changed)
	defer pl.key.partition.Unwatch(changed)
	for last := false; !pl.try(false, last); {
		select {
		case <-changed:
		case <-timer.C:
			last = true
		case <-pl.Ctx.Done():
			last = true
		}
	}
}

// try reports whether it has answered. After the first, passing over what the filter does not take is no reason to.
func (pl *pull) try(first, last bool) bool {
	pl.pulls.mu.Lock()
	defer pl.pulls.mu.Unlock()
	if pl.Out.Full() && pl.Out.Wait() != nil {
		return true
	}
	buffer := bodies.Get().(*[]byte)
	defer bodies.Put(buffer)
	p, from := pl.key.partition, pl.offset
	body, err := pl.read((*buffer)[:0])
	if cap(body) <= 2*MaxPullBytes {
		*buffer = body
	}
	b, code, remark := p.Bounds(), wire.Success, "FOUND"
	switch {
	case len(body) > 0: // Whatever stopped it is met again by the next pull.
	case errors.Is(err, stream.ErrOutOfRange) && pl.offset > b.End:
		// A queue that has all its messages was made anew since the client had that offset.
		if code, remark, pl.offset = wire.OffsetMoved, "OFFSET_OVERFLOW_BADLY", b.Stable; b.Start == 0 {
			pl.offset = 0
		}
	case errors.Is(err, stream.ErrOutOfRange):
		code, remark, pl.offset = wire.OffsetMoved, "OFFSET_TOO_SMALL", max(pl.offset, b.Start)
	case err != nil:
		pl.finish(pl.to, err)
		pl.Out.Flush()
		return true
	case pl.offset > from && (first || pl.offset < b.Stable):
		code, remark = wire.PullAgain, "NO_MATCHED_MESSAGE"
	case last:
		code, remark = wire.NothingNew, "OFFSET_OVERFLOW_ONE"
	default:
		return false
	}
	pl.respond(pl.to.Header, code, remark, body, func(w *wire.Writer) {
		w.Int("nextBeginOffset", pl.offset)
		w.Int("minOffset", b.Start)
		w.Int("maxOffset", b.Stable)
		w.Int("suggestWhichBrokerId", 0)
	})
	pl.Out.Flush()
	return true
}

// read appends messages, and moves the pull's offset past them and past those that it does not want.
func (pl *pull) read(body []byte) ([]byte, error) {
	p, topic := pl.key.partition, pl.key.partition.Stream().Name()
	cur := pl.pulls.take(pl.server, pl.key)
	switch b := p.Bounds(); {
	case p.Stream().Deleted():
		return body, stream.ErrGone
	case pl.offset < b.Start || pl.offset > b.End:
		return body, stream.ErrOutOfRange
	case pl.offset >= b.Stable || pl.Ctx.Err() != nil:
		return body, nil
	case cur.offset() != pl.offset:
		cur = cursor{next: pl.offset}
	}
	if err := pl.mayRead(pl.key.group, topic); err != nil { // It may have been taken away during the wait.
		return body, err
	}
	sent := stream.Span{Partition: p} // The last messages without a gap between them.
	defer func() {
		pl.offset = cur.offset()
		pl.client.Fetched(sent)
		pl.pulls.keep(pl.server, pl.key, cur)
	}()
	shown, isRetry := pl.presenter(topic), isRetryTopicOf(pl.key.group, topic)
	for count, reads := int64(0), 0; count < pl.most; {
		if len(cur.entries) == 0 {
			if reads++; reads > maxPullReads {
				break
			} else if moved, err := cur.advance(p); !moved {
				return body, err
			}
			continue
		}
		if e := &cur.entries[0]; pl.filter.takes(p, e) {
			if count > 0 && len(body)+len(e.Value) > MaxPullBytes {
				break
			} else if isRetry {
				if err := pl.mayReadRetry(topic, e); err != nil {
					return body, err
				}
			}
			body, count = shown.append(body, e, physicalOffset(pl.number, e.Offset)), count+1
			if sent.To != e.Offset {
				pl.client.Fetched(sent)
				sent.From = e.Offset
			}
			sent.To = e.Offset + 1
		}
		cur.entries = cur.entries[1:]
	}
	return body, nil
}
