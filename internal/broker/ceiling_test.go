package broker_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
)

func TestThereAreOnlySoManyOfEachThing(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p, v := r.connect(), r.VHost("/")
		p.declare("q", nil)
		p.consume("q", 1)
		must(t, p.client.Begin().Prepare("first"))
		for _, tc := range []struct {
			limit int
			crowd func(size int) (undo func())
			add   func(name string) error
			says  string
		}{
			{broker.MaxExchanges, v.CrowdExchanges, func(name string) error {
				return p.client.DeclareExchange(broker.ExchangeSpec{Name: name, Type: "direct"})
			}, "exchange limit (500000)"},
			{broker.MaxConsumers, p.CrowdConsumers, func(name string) error {
				return p.Consume("q", name, broker.ConsumerOptions{}, func() {})
			}, "maximum (100000) of consumers"},
			{broker.MaxPrepared, v.CrowdPrepared, func(name string) error { return p.client.Begin().Prepare(name) }, "limit of 100000 prepared"},
		} {
			undo := tc.crowd(tc.limit - 1)
			last, past := tc.add("last"), tc.add("one more")
			undo()
			must(t, last)
			wantRefusal(t, past, tc.says)
		}
		wantRefusal(t, p.client.Begin().Prepare("first"), "id is taken")
		must(t, v.RoomForBinding(broker.MaxBindings-1))
		wantRefusal(t, v.RoomForBinding(broker.MaxBindings), "binding limit (2000000)")
	})
}

func TestTransactionsAreBoundedAloneAndTogether(t *testing.T) {
	const memoryBytes = broker.MaxTransactionBytes * 3 / 2
	inBubble(t, broker.Options{MemoryBytes: memoryBytes}, func(t *testing.T, r *rig) {
		p, m := r.connect(), transient("q", 0, 1<<20) // One message stands for all.
		fill := func(tx *broker.Transaction) (taken int, err error) {
			for err = tx.Publish(m); err == nil && taken < memoryBytes>>20; err = tx.Publish(m) {
				taken++
			}
			return taken, err
		}
		first, second := p.client.Begin(), p.client.Begin()
		defer first.Rollback()
		defer second.Rollback()
		taken, err := fill(first)
		want(t, "messages in one transaction", taken, broker.MaxTransactionBytes/m.Size())
		wantRefusal(t, err, "limit of 268435456 bytes")
		more, err := fill(second)
		want(t, "messages in both", taken+more, memoryBytes/m.Size())
		wantRefusal(t, err, "memory limit")

		first.Rollback()
		must(t, first.Publish(m))
	})
}

func TestAQueuesArgumentsHaveCeilings(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p := r.connect()
		for name, most := range map[string]int64{
			"x-message-ttl": broker.MaxMillis, "x-expires": broker.MaxMillis, "x-deduplication-window": broker.MaxMillis,
			"x-deduplication-keys": broker.MaxDuplicateKeys, "x-max-priority": 255,
		} {
			_, err := p.client.DeclareQueue(broker.QueueSpec{Name: name, Durable: true, Args: message.Table{name: most + 1}})
			wantRefusal(t, err, fmt.Sprint("and ", most))
			p.declare(name, message.Table{name: most})
		}
	})
}

func TestAQueueForgetsItsOldestDuplicateKeys(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p := r.connect()
		p.declare("q", message.Table{"x-deduplication-keys": 2})
		for id, key := range []string{"a", "b", "a", "c", "c", "a"} {
			m := durable("q", id, 0)
			m.Extra = &message.Extra{DuplicateKey: key}
			p.send(m)
		}
		wantIDs(t, p.empty("q"), 0, 1, 3, 5)
	})
}

func TestASelectorLooksPastOnlySoManyTransientMessages(t *testing.T) {
	const memoryBytes, count = 4 << 20, 24
	inBubble(t, broker.Options{MemoryBytes: memoryBytes}, func(t *testing.T, r *rig) {
		p, picky := r.connect(), r.connect()
		p.declare("q", nil)
		picky.subscribe(broker.Subscription{}, 1, fmt.Sprint("n = ", count-1))
		for id := range count {
			p.send(selectable(transient("q", id, memoryBytes/4/(count/2))))
		}
		time.Sleep(time.Second)
		wantIDs(t, picky.received())
		for range count * 3 / 4 {
			p.get("q", true)
		}
		time.Sleep(time.Second)
		wantIDs(t, picky.received(), count-1)
	})
}

func TestAPolicysTimePastTenYearsIsCut(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		const tenYears = int64(10 * 365 * 24 * time.Hour / time.Millisecond)
		r.connect().declare("q", nil)
		r.govern(definition{"message-ttl": 100 * tenYears, "expires": 100 * tenYears})
		ttl, expires := r.VHost("/").Queue("q").TimesInForce()
		want(t, "the time to live and the expiry", [2]int64{ttl, expires}, [2]int64{tenYears, tenYears})
	})
}

func TestABrowserLooksPastOnlySoManyMessages(t *testing.T) {
	inBubble(t, broker.Options{MemoryBytes: 1 << 40}, func(t *testing.T, r *rig) {
		const limit, step = 1_000_000, 10_000
		p := r.connect()
		p.declare("q", nil)
		for range limit / step {
			p.send(slices.Repeat([]*message.Message{transient("q", 0, 4)}, step)...)
		}
		p.send(transient("q", 1, 0), transient("q", 2, 0))
		browser, err := p.client.Browse("q", nil)
		must(t, err)
		seen := 0
		for page := browser.Next(step); len(page) > 0; page = browser.Next(step) {
			seen += len(page)
		}
		want(t, "the messages that were passed, and the one behind them", seen, limit+1)
		want(t, "ready", r.Stats().Ready, limit+2)
	})
}
