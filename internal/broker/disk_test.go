package broker_test

import (
	"maps"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/store/vfs/faultfs"
)

// promise is what a client has been told of a message.
type promise struct{ confirmed, delivered bool }

func TestAPowerCutAtEveryWriteLosesNothingConfirmedAndFlagsRepeats(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		type cut struct {
			image    faultfs.Image
			promises map[int]promise
		}
		var mu sync.Mutex
		var cuts []cut
		promises, fate, random := map[int]promise{}, rand.New(rand.NewPCG(1, 1)), rand.New(rand.NewPCG(1, 2))
		record := func(id int, p promise) {
			mu.Lock()
			defer mu.Unlock()
			promises[id] = p
		}
		p := r.connect()
		p.declare("dead", nil)
		p.declare("q", deadLettersTo("dead", message.Table{}))
		r.disk.SetHook(func(op faultfs.Op, _ string) error {
			mu.Lock()
			defer mu.Unlock()
			if op == faultfs.Write || op == faultfs.Sync {
				cuts = append(cuts, cut{r.disk.CutPower(func() bool { return fate.IntN(2) == 0 }), maps.Clone(promises)})
			}
			return nil
		})
		for id := range 20 {
			m := durable("q", id, 700)
			m.Extra = &message.Extra{DuplicateKey: strconv.Itoa(id)}
			want(t, "accepted", p.send(m), 1)
			record(id, promise{confirmed: true})
			if random.IntN(3) == 0 {
				continue
			}
			d, _ := p.get("q", false)
			action := random.IntN(3)
			if record(idOf(d.Message), promise{confirmed: action != 0, delivered: true}); action == 0 {
				must(t, p.Ack(d.Tag, false))
			} else {
				must(t, p.Reject(d.Tag, false, action == 1))
			}
		}
		p.declare("left", nil)
		p.declare("right", nil)
		tx := r.connectWith((*broker.Session).SelectTransactions)
		for id := range 5 {
			must(t, tx.Publish(durable("left", id, 700), false))
			must(t, tx.Publish(durable("right", id, 700), false))
			must(t, tx.Commit())
		}
		p.received()
		r.disk.SetHook(nil)
		want(t, "there were many cuts", len(cuts) >= 40, true)
		for _, c := range cuts {
			checkRecovery(t, c.image, r.dir, c.promises)
		}
	})
}

func checkRecovery(t *testing.T, image faultfs.Image, from string, promises map[int]promise) {
	r := &rig{t: t, dir: t.TempDir()}
	var err error
	r.disk, err = image.Mount(from, r.dir)
	must(t, err)
	r.open()
	defer r.close()
	r.Start()
	p, copies := r.connect(), map[int]int{}
	for _, d := range p.empty("q") {
		id := idOf(d.Message)
		copies[id]++
		want(t, "repeated without the flag", promises[id].delivered && !d.Redelivered, false)
	}
	for _, d := range p.empty("dead") {
		copies[idOf(d.Message)]++
	}
	for id, promised := range promises {
		if copies[id] > 1 || promised.confirmed && copies[id] == 0 {
			t.Fatalf("%d copies of message %d", copies[id], id)
		}
		again := durable("q", id, 0)
		again.Extra = &message.Extra{DuplicateKey: strconv.Itoa(id)}
		p.send(again)
	}
	wantIDs(t, p.empty("q")) // Each confirmed message's duplicate key is there too.
	p.declare("left", nil)
	p.declare("right", nil)
	want(t, "the second halves of transactions", len(p.empty("right")), len(p.empty("left")))
}

func TestAFullDiskConfirmsOnlyWhatItKeepsAndRecovers(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p := r.connect()
		p.declare("q", nil)
		r.disk.SetFree(0)
		var kept []int
		for id := range 100 {
			if p.send(durable("q", id, 32<<10)) == 1 {
				kept = append(kept, id)
			}
		}
		synctest.Wait() // The store raises the alarm on a goroutine of its own.
		want(t, "refused and blocked", len(kept) < 100 && p.client.Blocked() != nil, true)
		r.disk.SetFree(1 << 30)
		time.Sleep(10 * time.Second)
		want(t, "blocked", p.client.Blocked(), nil)
		want(t, "accepted", p.send(durable("q", 100, 0)), 1)
		r.restart()
		wantIDs(t, r.connect().empty("q"), append(kept, 100)...)
		r.wantNothingHeld()
	})
}
