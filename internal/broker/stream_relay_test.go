package broker_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
)

func TestARelayRefillsAFullQueueAtOnceAndLeavesItsWatcher(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p := r.connect()
		p.declare("short", message.Table{"x-max-length": 2, "x-overflow": "reject-publish"})
		p.declare("q", message.Table{"x-queue-type": "stream"})
		p.fill("q", 0, 5)
		r.govern(definition{"publish-exchange": "amq.default", "publish-routing-key": "short"})
		short, told := r.VHost("/").Queue("short"), 0
		for id := range 3 {
			short.WatchRoom(func() { told++ })
			time.Sleep(123 * time.Millisecond)
			d, _ := p.get("short", true)
			synctest.Wait()
			want(t, "the next message", idOf(d.Message), id)
			want(t, "ready, with no time gone by", short.Counts().Ready, 2)
			want(t, "calls of the watcher", told, id+1)
		}
	})
}
