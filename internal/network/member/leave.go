package member

import (
	"github.com/weftmq/weft/internal/network/demand"
	"github.com/weftmq/weft/internal/network/routing"
)

// detailExchange marks a request about an exchange's estate, and not a queue's.
const detailExchange = "x"

// FindHeir calls done with a broker that takes an estate, or with 0 if none does.
// In a trial the brokers only say whether they would.
func (m *Member) FindHeir(e demand.Estate, trial bool, done func(heir routing.BrokerID)) {
	m.askHeirs(e, trial, m.Demand.Heirs(e), done)
}

func (m *Member) askHeirs(e demand.Estate, trial bool, heirs []routing.BrokerID, done func(routing.BrokerID)) {
	if len(heirs) == 0 {
		done(0)
		return
	}
	r := &request{to: heirs[0], op: opInherit, queue: e.Name}
	if trial {
		r.op = opWouldInherit
	}
	if e.Exchange {
		r.detail = detailExchange
	}
	m.ask([]*request{r}, func() {
		if r.count > 0 && (trial || m.Demand.Inherited(e, r.to)) {
			done(r.to)
		} else {
			m.askHeirs(e, trial, heirs[1:], done)
		}
	})
}

// inherit reports whether this broker takes the estate that a question names.
func (m *Member) inherit(q *question) bool {
	b, known := m.Demand.BequestOf(demand.Estate{Name: q.queue, Exchange: q.detail == detailExchange}, q.news.Peer)
	if !known || !m.host.HasVHost(q.queue.VHost) || m.Demand.Leaving(m.self) {
		return false
	}
	return q.op == opWouldInherit || m.Demand.Leaving(q.news.Peer) && m.host.Inherit(b)
}

// Leave has the others send nothing more here. It calls done when those that answer
// in time have heard so, and this broker has heard all that they had said by then.
func (m *Member) Leave(done func()) {
	m.Demand.Leave()
	m.callRoll(done)
}

// Depart has the others forget this broker once its links close. It calls done
// when those that answer in time have heard so.
func (m *Member) Depart(done func()) {
	m.Demand.Depart()
	m.callRoll(done)
}

func (m *Member) callRoll(done func()) {
	var asks []*request
	for _, b := range m.Routing.Brokers() {
		if b.Hops > 0 {
			asks = append(asks, &request{to: b.ID, op: opHear})
		}
	}
	m.ask(asks, done)
}

func (m *Member) forgetDeparted() {
	for _, id := range m.Demand.Departed() {
		if name := m.nameOf(id); m.Routing.Forget(id) {
			m.logger.Info("a broker has drained and left", "broker", name)
		}
	}
}
