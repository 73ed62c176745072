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

// A request carries the version of its sender's records, and is answered only
// once those are in force. So any request also waits for a tombstone to be obeyed.
//
//	request = id operation version
//	answer  = id count

type operation uint8

const (
	opDepth operation = iota + 1
	opPurge
	opLend // Depth; and if there is anything, open a lane to the sender.
)

const (
	requestTimeout = 2 * time.Second
	maxQuestions   = 1 << 16
	maxCount       = 1 << 40
)

// request is a question that this broker asks.
type request struct {
	to       routing.BrokerID
	op       operation
	queue    demand.Name
	route    transfer.Route // Empty until it is sent.
	deadline time.Time
	done     func(count int)
}

// question is a request that this broker has yet to answer.
type question struct {
	id       uint64
	op       operation
	queue    demand.Name
	news     transfer.News
	back     transfer.Route
	deadline time.Time
}

// Depth counts the ready messages in the reachable parts on other brokers. Here
// and below, a part that does not answer in time counts as empty.
func (m *Member) Depth(queue demand.Name, done func(ready int)) { m.sum(opDepth, queue, done) }

// Purge empties the reachable parts on other brokers.
func (m *Member) Purge(queue demand.Name, done func(purged int)) { m.sum(opPurge, queue, done) }

// Delete deletes the parts on other brokers, and waits for the reachable ones.
func (m *Member) Delete(queue demand.Name, done func(deleted int)) {
	m.Depth(queue, func(ready int) {
		parts := m.Demand.Parts(queue)
		m.Demand.DeleteQueue(queue)
		m.askAll(parts, opDepth, queue, func([]int) { done(ready) })
	})
}

// Unbind deletes a binding on other brokers, and waits for the reachable ones.
func (m *Member) Unbind(b demand.Binding, done func()) {
	name := demand.Name{VHost: b.VHost, Name: b.Source}
	if b.Target == demand.ToQueue {
		name.Name = b.Name
	}
	m.askAll(m.Demand.DeleteBinding(b), opDepth, name, func([]int) { done() })
}

// Fetch brings a message from the nearest part that has one into the local part.
func (m *Member) Fetch(queue demand.Name, done func()) {
	parts := m.Demand.Parts(queue)
	m.askAll(parts, opLend, queue, func(counts []int) {
		if i := slices.IndexFunc(counts, func(n int) bool { return n > 0 }); i >= 0 {
			m.Transfer.Fetch(pullOf(queue), parts[i], done)
		} else {
			done()
		}
	})
}

func pullOf(queue demand.Name) transfer.Destination {
	return transfer.Destination{Way: transfer.Pull, VHost: queue.VHost, Name: queue.Name}
}

func (m *Member) sum(op operation, queue demand.Name, done func(int)) {
	m.askAll(m.Demand.Parts(queue), op, queue, func(counts []int) {
		total := 0
		for _, n := range counts {
			total += n
		}
		done(total)
	})
}

func (m *Member) askAll(peers []routing.BrokerID, op operation, queue demand.Name, done func([]int)) {
	counts, left := make([]int, len(peers)), len(peers)
	if left == 0 {
		done(nil)
	}
	for i, to := range peers {
		m.lastRequest++
		m.requests.Put(m.lastRequest, &request{
			to: to, op: op, queue: queue, deadline: m.now.Add(requestTimeout),
			done: func(count int) {
				counts[i] = count
				if left--; left == 0 {
					done(counts)
				}
			},
		})
	}
}

// sendRequests runs after routing's Flush, so that the version is the latest.
func (m *Member) sendRequests() {
	for _, id := range m.requests.Keys() {
		r := m.requests.Get(id)
		if r.route != "" {
			continue
		}
		d := pullOf(r.queue)
		if r.route, _ = (paths{m}).Route(r.to, d); r.route == "" {
			m.send(relay.Answer, "", transfer.Destination{}, appendAnswer(id, 0))
			continue
		}
		payload := append(binary.AppendUvarint(nil, id), byte(r.op))
		m.send(relay.Request, r.route, d, binary.AppendUvarint(payload, m.Routing.Version(m.self)))
	}
}

func (m *Member) finishRequest(id uint64, count int) {
	if r := m.requests.Get(id); r != nil {
		m.requests.Delete(id)
		r.done(count)
	}
}

func (m *Member) expireRequests() {
	for _, id := range m.requests.Keys() {
		if r := m.requests.Get(id); !m.now.Before(r.deadline) || !(paths{m}).Alive(r.route) {
			m.finishRequest(id, 0)
		}
	}
}

func (m *Member) requestRefused(start []byte) {
	id, _ := binary.Uvarint(start)
	m.finishRequest(id, 0)
}

func appendAnswer(id uint64, count int) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(nil, id), uint64(count))
}

func (m *Member) receiveAnswer(f relay.Frame) error {
	r := binenc.NewReader(f.Payload)
	id, count := r.Uvarint(), r.Uvarint()
	if err := r.End(); err != nil {
		return fmt.Errorf("answer: %w", err)
	}
	m.finishRequest(id, int(min(count, maxCount)))
	return nil
}

func (m *Member) receiveRequest(f relay.Frame) error {
	r := binenc.NewReader(f.Payload)
	q := question{
		id: r.Uvarint(), op: operation(r.Byte()), news: transfer.News{Peer: f.Origin, Version: r.Uvarint()},
		queue: demand.Name{VHost: f.Destination.VHost, Name: f.Destination.Name},
		back:  relay.Reverse(f.Route), deadline: m.now.Add(requestTimeout),
	}
	if q.op < opDepth || q.op > opLend {
		r.Fail(binenc.ErrMalformed)
	}
	if len(m.questions) == maxQuestions {
		r.Fail(fmt.Errorf("more than %d are waiting", maxQuestions))
	}
	if err := r.End(); err != nil {
		return fmt.Errorf("request: %w", err)
	}
	m.questions = append(m.questions, q)
	return nil
}

func (m *Member) answerQuestions() {
	m.questions = slices.DeleteFunc(m.questions, func(q question) bool {
		if !m.now.Before(q.deadline) {
			return true
		}
		if !(paths{m}).Heard(q.news) {
			return false
		}
		var count int
		if q.op == opPurge {
			count = m.host.Purge(q.queue)
		} else if count = m.host.Depth(q.queue); count > 0 && q.op == opLend {
			m.Demand.Lend(q.queue, q.news.Peer)
		}
		m.send(relay.Answer, q.back, transfer.Destination{}, appendAnswer(q.id, count))
		return true
	})
}
