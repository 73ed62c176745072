package destination

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weftmq/weft/internal/broker"
)

// anycastArgument marks a queue that a client made as address::queue, and that shares its address's messages.
const anycastArgument = "x-anycast"

// members knows the anycast queues that clients have added to addresses, on any
// broker. It hears of them under the broker's locks, and so before anyone can send.
type members struct {
	mu     sync.Mutex
	places map[string]map[string]place // By address, then by queue.
	turns  map[string]*atomic.Uint64   // Of the addresses that have several queues.
}

// observe reports whether e may change what an address means.
func (m *members) observe(e *broker.Event) (changed bool) {
	switch e.Kind {
	case broker.QueueDeclared, broker.QueueDeleted:
		spec := e.Queue.Spec()
		m.set(spec.Name, here, e.Kind == broker.QueueDeclared && spec.Args[anycastArgument] != nil)
		return !spec.Exclusive
	case broker.RemoteQueueChanged:
		m.set(e.Name, elsewhere, e.Remote != nil && e.Remote.Spec.Args[anycastArgument] != nil)
		return e.Remote == nil || !e.Remote.Spec.Exclusive
	}
	return false
}

func (m *members) set(queue string, where place, present bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	address := addressPart(queue)
	queues := m.places[address]
	if queues == nil && !present {
		return
	} else if queues == nil {
		queues = map[string]place{}
		m.places[address] = queues
	}
	if queues[queue] = queues[queue].with(where, present); queues[queue] == 0 {
		delete(queues, queue)
	}
	if len(queues) == 0 {
		delete(m.places, address)
		delete(m.turns, address)
	}
}

func (m *members) of(address string) (queues []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for queue := range m.places[address] {
		queues = append(queues, queue)
	}
	slices.Sort(queues)
	return queues
}

// turn returns the counter by which all of an address's producers take its queues in turn.
func (m *members) turn(address string) *atomic.Uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.turns[address] == nil {
		m.turns[address] = new(atomic.Uint64)
	}
	return m.turns[address]
}
