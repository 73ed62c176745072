package member

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/network/demand"
	"github.com/weftmq/weft/internal/network/relay"
	"github.com/weftmq/weft/internal/network/routing"
	"github.com/weftmq/weft/internal/network/transfer"
)

const maxQuestions = 1 << 16

// question is another broker's request, until this one has answered it.
type question struct {
	id       uint64
	op       operation
	queue    demand.Name
	victim   string
	news     transfer.News
	back     transfer.Route
	deadline time.Time

	begun, syncing bool
	count          int
}

func (m *Member) receiveRequest(f relay.Frame) error {
	r := binenc.NewReader(f.Payload)
	q := &question{
		id: r.Uvarint(), op: operation(r.Byte()), news: transfer.News{Peer: f.Origin, Version: r.Uvarint()},
		victim: string(r.Rest()), queue: demand.Name{VHost: f.Destination.VHost, Name: f.Destination.Name},
		back: relay.Reverse(f.Route), deadline: m.now.Add(requestTimeout),
	}
	// The hops asked for the right to delete only if the frame was an order.
	if q.op < opDepth || q.op > opDelete || (q.op == opDelete) != (f.Kind == relay.Order) || len(q.victim) > routing.MaxKeyBytes {
		r.Fail(binenc.ErrMalformed)
	}
	if len(m.questions) == maxQuestions {
		r.Fail(fmt.Errorf("more than %d are waiting", maxQuestions))
	}
	if err := r.Err(); err != nil {
		return fmt.Errorf("request: %w", err)
	}
	m.questions = append(m.questions, q)
	return nil
}

func (m *Member) answerQuestions() {
	m.questions = slices.DeleteFunc(m.questions, func(q *question) bool {
		if !m.now.Before(q.deadline) {
			return true
		}
		if !q.begun && (paths{m}).Heard(q.news) {
			m.begin(q)
		}
		if !q.begun || q.syncing || q.op == opDelete && !m.Demand.Obey(q.queue, q.victim) {
			return false
		}
		answer := binary.AppendUvarint(binary.AppendUvarint(nil, q.id), uint64(q.count))
		m.send(relay.Answer, q.back, transfer.Destination{}, binary.AppendUvarint(answer, m.Routing.Version(m.self)))
		return true
	})
}

func (m *Member) begin(q *question) {
	q.begun, q.count = true, m.host.Depth(q.queue)
	switch q.op {
	case opLend:
		if q.count > 0 {
			m.Demand.Lend(q.queue, q.news.Peer)
		}
	case opPurge:
		q.count, q.syncing = m.host.Purge(q.queue), true
	case opDelete:
		m.Demand.Obey(q.queue, q.victim)
		q.syncing = true
	}
	if q.syncing {
		m.host.Sync(func() { q.syncing = false })
	}
}
