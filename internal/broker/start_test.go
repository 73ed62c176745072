package broker_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
)

func TestDeadLettersWaitForStartSoThatRemoteQueuesGetThem(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p := r.connect()
		p.declare("q", deadLettersTo("far", message.Table{"x-message-ttl": 1000}))
		p.send(durable("q", 1, 0))
		r.close()
		time.Sleep(time.Minute)
		r.open()
		for _, name := range []string{"q", "far"} {
			r.VHost("/").SetRemoteQueue(name, &broker.RemoteQueue{Spec: broker.QueueSpec{Name: name, Durable: true}})
		}
		r.Start()
		time.Sleep(time.Second)
		synctest.Wait()
		want(t, "in the outbox", r.Stats().Outboxed, 1)
	})
}
