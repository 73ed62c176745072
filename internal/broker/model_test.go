package broker_test

import (
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
)

// modelled is what the model knows of a message.
type modelled struct {
	id, priority       int
	durable, delivered bool
	tag                uint64
}

// Each seed is a run of 150 steps, with memory so small that most messages are paged or spilled.
func TestAQueueBehavesAsItsModel(t *testing.T) {
	script := rapid.SliceOfN(rapid.IntRange(0, 1<<20), 150, 150)
	for seed := range 20 {
		inBubble(t, broker.Options{MemoryBytes: 64 << 10}, func(t *testing.T, r *rig) {
			t.Log("seed", seed)
			followModel(t, r, script.Example(seed))
		})
	}
}

func followModel(t *testing.T, r *rig, script []int) {
	var ready, held []modelled
	var lastID, prefetch int
	p := r.connect()
	p.declare("q", message.Table{"x-max-priority": 2})
	took := func(d broker.Delivery) {
		slices.SortFunc(ready, func(a, b modelled) int { return cmp.Or(b.priority-a.priority, a.id-b.id) })
		next := ready[0]
		want(t, "message", idOf(d.Message), next.id)
		want(t, "redelivered", d.Redelivered, next.delivered)
		next.delivered, next.tag = true, d.Tag
		ready, held = ready[1:], append(held, next)
	}
	for step, n := range script {
		choice, n := (n+step)%16, n/16+step
		switch {
		case choice < 6:
			var batch []*message.Message
			for i := range 1 + n%12 {
				lastID++
				m := durable("q", lastID, 4+(n+i*977)%3000)
				m.Durable, m.Priority = (n>>i)&1 == 0, uint8((n+i*i)%3)
				batch, ready = append(batch, m), append(ready, modelled{id: lastID, priority: int(m.Priority), durable: m.Durable})
			}
			want(t, "accepted", p.send(batch...), len(batch))
		case choice < 9 && prefetch == 0:
			d, found := p.get("q", false)
			if want(t, "found", found, len(ready) > 0); found {
				took(d)
			}
		case choice < 12 && len(held) > 0:
			i := n % len(held)
			if choice == 11 {
				must(t, p.Reject(held[i].tag, false, true))
				ready = append(ready, held[i])
			} else {
				must(t, p.Ack(held[i].tag, false))
			}
			held = slices.Delete(held, i, i+1)
		case choice == 12 && prefetch == 0 && len(held) == 0:
			prefetch = 1 + n%20
			p.consume("q", prefetch)
		case choice == 13:
			p.Close()
			p, ready, held, prefetch = r.connect(), append(ready, held...), nil, 0
		case choice == 14 && n%3 == 0:
			purged, err := p.client.PurgeQueue("q")
			must(t, err)
			want(t, "purged", purged, len(ready))
			ready = nil
		case choice == 15 && n%3 == 0:
			r.restart()
			ready = slices.DeleteFunc(append(ready, held...), func(m modelled) bool { return !m.durable })
			p, held, prefetch = r.connect(), nil, 0
		}
		for _, d := range p.received() {
			took(d)
		}
		if prefetch > 0 {
			want(t, "held by the consumer", len(held), min(prefetch, len(held)+len(ready)))
		}
		s := r.Stats()
		want(t, "ready and unacknowledged", [2]int{int(s.Ready), int(s.Unacknowledged)}, [2]int{len(ready), len(held)})
	}
	p.Close()
	want(t, "left", len(r.connect().empty("q")), len(ready)+len(held))
	r.wantNothingHeld()
}
