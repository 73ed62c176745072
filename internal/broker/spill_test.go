package broker_test

import (
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/broker"
)

func TestSpillingResumesAfterTheDiskHasRefused(t *testing.T) {
	const limit = 1 << 20
	inBubble(t, broker.Options{MemoryBytes: limit}, func(t *testing.T, r *rig) {
		p := r.connect()
		p.declare("q", nil)
		id := 0
		publish := func(n int) {
			for range n {
				p.send(transient("q", id, 8<<10))
				id++
			}
		}
		must(t, os.Remove(r.spillDir()))
		publish(30)
		for range 6 { // Past the window, and into the chunk that could not be written.
			p.get("q", true)
		}
		time.Sleep(time.Second)
		must(t, os.Mkdir(r.spillDir(), 0o700))
		publish(200)
		time.Sleep(time.Second)
		synctest.Wait()
		if held := r.Stats().MemoryBytes; held > limit/2 {
			t.Fatalf("%d bytes stay in memory", held)
		}
		var rest []int
		for n := 6; n < id; n++ {
			rest = append(rest, n)
		}
		wantIDs(t, p.empty("q"), rest...)
		r.wantNothingHeld()
	})
}
