package broker_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/queue"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/store/vfs/faultfs"
)

func TestDelaysDuplicateKeysAndExpiriesSurviveARestart(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p := r.connect()
		p.declare("dead", nil)
		p.declare("idle", message.Table{"x-expires": 15_000})
		p.declare("q", deadLettersTo("dead", message.Table{"x-message-ttl": 10_000, "x-deduplication-window": 15_000}))
		m := durable("q", 1, 0)
		m.Extra = &message.Extra{DeliverAt: m.Time + 10_000, DuplicateKey: "k"}
		p.send(m)
		r.restart()
		p = r.connect()
		want(t, "duplicates confirmed", p.send(m), 1)
		for _, at := range []struct{ inQueue, dead, queues int }{{0, 0, 3}, {1, 0, 2}, {0, 1, 2}} {
			time.Sleep(9 * time.Second)
			synctest.Wait()
			v := r.VHost("/")
			want(t, "q, dead and queues", [...]int{v.Queue("q").Ready(), v.Queue("dead").Ready(), r.Stats().Queues}, [...]int{at.inQueue, at.dead, at.queues})
		}
		wantIDs(t, p.empty("dead"), 1)
		r.wantNothingHeld()
	})
}

func TestATransactionTakesEffectOnlyWhenItCommits(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p := r.connectWith((*broker.Session).SelectTransactions)
		p.declare("q", nil)
		must(t, p.Publish(durable("q", 1, 0), false))
		must(t, p.Commit())
		held, _ := p.get("q", false)
		for id, end := range []func() error{p.Rollback, p.Commit} {
			must(t, p.Ack(held.Tag, false))
			must(t, p.Publish(durable("q", 2+id, 0), false))
			must(t, end())
		}
		r.restart()
		wantIDs(t, r.connect().empty("q"), 3)
	})
}

func TestAFullOutboxBlocksItsProducer(t *testing.T) {
	inBubble(t, broker.Options{OutboxBytes: 1000}, func(t *testing.T, r *rig) {
		r.VHost("/").SetRemoteQueue("far", &broker.RemoteQueue{Spec: broker.QueueSpec{Name: "far", Durable: true}})
		p, bystander := r.connect(), r.connect()
		p.send(durable("far", 1, 2000))
		p.send(durable("far", 2, 2000))
		want(t, "producer and bystander blocked", [...]bool{p.client.Blocked() != nil, bystander.client.Blocked() != nil}, [...]bool{true, false})
	})
}

func TestAnOutletTakesItsCreditAndHandsItOver(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p := r.connect()
		p.declare("from", nil)
		p.declare("to", nil)
		p.send(transient("from", 1, 0), durable("from", 2, 0), durable("from", 3, 0))
		from := r.VHost("/").Queue("from")
		outlet := from.OpenOutlet(func() {})
		outlet.Grant(broker.Credit{Limit: 2, LimitBytes: 1 << 20})
		taken := outlet.Take(nil)
		outlet.Close()
		want(t, "taken", len(taken), 2)
		queue.SettleTaken(taken[1:], queue.Untouched)
		batch, done := r.NewBatch(), make(chan error, 1)
		batch.HandOver(taken[0], 0, 0)
		batch.Arrive(r.VHost("/").Queue("to"), broker.Arrival{Message: taken[0].Message, Way: broker.Pulled})
		batch.Commit(nil, func(err error) { done <- err })
		must(t, <-done)
		wantIDs(t, p.empty("from"), 2, 3)
		wantIDs(t, p.empty("to"), 1)
		r.wantNothingHeld()
	})
}

// counter is a handler that keeps nothing.
type counter struct {
	peer
	delivered atomic.Int64
}

func (c *counter) Deliver(*broker.Consumer, broker.Delivery) { c.delivered.Add(1) }

func BenchmarkPublishDeliverAcknowledge(b *testing.B) {
	const batchMessages = 100
	r := &rig{t: b, dir: b.TempDir(), disk: faultfs.New()}
	r.open()
	defer r.close()
	r.connect().declare("q", nil)
	client, sink, m := r.login(), new(counter), transient("q", 1, 0)
	defer client.Close()
	session := client.OpenSession(sink)
	must(b, session.Consume("q", "c", broker.ConsumerOptions{}, func() {}))
	b.ReportAllocs()
	for n := int64(1); b.Loop(); n++ {
		if err := session.Publish(m, false); err != nil {
			b.Fatal(err)
		}
		if n%batchMessages == 0 {
			client.Flush()
			want(b, "delivered", sink.delivered.Load(), n)
			must(b, session.Ack(0, true))
		}
	}
}
