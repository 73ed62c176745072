package broker_test

import (
	"fmt"
	"net"
	"testing"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/store/vfs/faultfs"
)

func TestPublishesAreUnconfirmedUntilTheDiskHasThem(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p, disk := r.connect(), make(chan struct{})
		p.declare("q", nil)
		socket, _ := net.Pipe()
		must(t, p.client.Describe(broker.ConnectionInfo{Socket: socket, End: func(string) {}}))
		counts := func() string {
			s := r.Connections()[0].Sessions()[0]
			return fmt.Sprint(s.Published, s.Unconfirmed, s.Confirmed)
		}
		r.disk.SetHook(func(faultfs.Op, string) error { <-disk; return nil })
		for id := range 3 {
			must(t, p.Publish(durable("q", id, 0), false))
		}
		p.client.Flush()
		waiting := counts()
		close(disk)
		p.client.Drain()
		want(t, "published, unconfirmed and confirmed", waiting+", then "+counts(), "3 3 0, then 3 0 3")
	})
}
