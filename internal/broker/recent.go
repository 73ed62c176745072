package broker

import (
	"hash/maphash"
	"strings"
	"sync/atomic"

	"github.com/weftmq/weft/internal/message"
)

// manyBindings is where their index outgrows the processor's caches. A search then
// waits for memory at each step, and it pays to remember its answer.
const manyBindings = 10_000

// recentRoutes holds the last route for each hash of a key. All routers share it, with no lock.
type recentRoutes [1 << 15]atomic.Pointer[recentRoute]

// recentRoute is immutable. One to more queues is not kept: delivery then costs more than the search.
type recentRoute struct {
	generation    uint64
	exchange, key string
	source        *exchange
	queues        [4]*Queue
	count         int
}

var recentSeed = maphash.MakeSeed()

// recentSlot returns where a message's route may be, or nil.
func (v *VHost) recentSlot(m *message.Message) *atomic.Pointer[recentRoute] {
	const maxKeyBytes = 255
	recent := v.recent.Load()
	if recent == nil || m.Exchange == "" || len(m.Key) > maxKeyBytes || hasMoreKeys(m) {
		return nil
	}
	return &recent[maphash.String(recentSeed, m.Key)%uint64(len(recent))]
}

// recall takes a route, which may be nil, if it is that of m and still holds.
func (r *router) recall(known *recentRoute, v *VHost, m *message.Message) bool {
	if known == nil || known.generation != v.generation.Load() || known.key != m.Key || known.exchange != m.Exchange {
		return false
	}
	r.generation, r.exchange, r.key, r.source, r.reusable = known.generation, known.exchange, known.key, known.source, true
	r.queues = append(r.queues[:0], known.queues[:known.count]...)
	return true
}

func (r *router) remember(slot *atomic.Pointer[recentRoute]) {
	if len(r.queues) > len(recentRoute{}.queues) || r.source == nil {
		return
	}
	known := &recentRoute{generation: r.generation, exchange: r.source.Name, key: strings.Clone(r.key), source: r.source} // The message's strings may be its bytes.
	known.count = copy(known.queues[:], r.queues)
	slot.Store(known)
}
