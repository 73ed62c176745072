package broker_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
)

func TestTransientPlacesAreNewAtEachOpenInOneProcess(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		var places [2]broker.Place
		for i := range places {
			p := r.connect()
			p.declare("q", nil)
			p.send(transient("q", i, 0))
			d, _ := p.get("q", true)
			places[i] = d.Place
			r.restart()
		}
		if places[0] == places[1] {
			t.Errorf("two messages had the place %v", places[0])
		}
	})
}

// BenchmarkOpen is what a cell's next leader pays for a million messages, on a store that is already open.
func BenchmarkOpen(b *testing.B) {
	const messages, batch = 1_000_000, 1000
	for _, bc := range []struct {
		name   string
		queues int
		extra  func(id int) *message.Extra
	}{
		{"ready", 1, func(int) *message.Extra { return nil }},
		{"ready in 1000 queues", 1000, func(int) *message.Extra { return nil }},
		{"delayed", 1, func(int) *message.Extra { return &message.Extra{DeliverAt: time.Now().Add(time.Hour).UnixMilli()} }},
		{"duplicate keys in 10 queues", 10, func(id int) *message.Extra { return &message.Extra{DuplicateKey: strconv.Itoa(id)} }},
	} {
		b.Run(bc.name, func(b *testing.B) {
			r := &rig{t: b, dir: b.TempDir()}
			r.open()
			defer r.close()
			p := r.connect()
			for first := 0; first < messages; first += batch {
				queue, all := fmt.Sprint("q", first/batch%bc.queues), make([]*message.Message, batch)
				for i := range all {
					all[i] = durable(queue, first+i, 0)
					all[i].Extra = bc.extra(first + i)
				}
				p.declare(queue, nil)
				want(b, "accepted", p.send(all...), batch)
			}
			r.close()
			r.open()
			for b.Loop() {
				r.Close()
				var err error
				r.Broker, err = broker.Open(r.opts)
				must(b, err)
				r.Start()
			}
		})
	}
}

func TestDuplicateKeysAreReadOnlyWhenNeededAndExpireUnread(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		keyed := func(queue string, id int) *message.Message {
			m := durable(queue, id, 0)
			m.Extra = &message.Extra{DuplicateKey: strconv.Itoa(id)}
			return m
		}
		storedKeys := func() (n int) {
			const keysTable = 5
			must(t, r.store.Scan(keysTable, nil, func(_, _ []byte) error { n++; return nil }))
			return n
		}
		p := r.connect()
		for _, queue := range []string{"used", "idle"} {
			p.declare(queue, nil)
			p.send(keyed(queue, 1), keyed(queue, 2))
			p.empty(queue)
		}
		r.restart()
		r.wantNothingHeld()

		time.Sleep(broker.DefaultDuplicateWindow / 2)
		p = r.connect()
		want(t, "confirmed", p.send(keyed("used", 2), keyed("used", 3)), 2)
		wantIDs(t, p.empty("used"), 3)
		want(t, "stored keys", storedKeys(), 5)
		time.Sleep(broker.DefaultDuplicateWindow/2 + 2*time.Second)
		want(t, "stored keys once the earlier run's have expired", storedKeys(), 1)
	})
}
