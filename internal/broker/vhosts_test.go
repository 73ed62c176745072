package broker_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/store"
	"github.com/weftmq/weft/internal/store/vfs/faultfs"
)

func wantRefusal(t failer, err error, saying string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), saying) {
		t.Fatalf("got %v, want a refusal that says %q", err, saying)
	}
}

// census counts a virtual host's queues, own exchanges, bindings, prepared transactions and ready messages.
func (r *rig) census(name string) (counts [5]int) {
	const builtIn = 6
	if v := r.VHost(name); v != nil {
		report := v.Report()
		counts = [...]int{report.Queues, report.Exchanges - builtIn, report.Bindings, len(v.Prepared()), report.Ready}
	}
	return counts
}

// afterEachPowerCut runs act, and then check on a broker restored from each moment of it, and from its end.
func (r *rig) afterEachPowerCut(t *testing.T, act func(), check func(after *rig, finished bool)) {
	var mu sync.Mutex
	var images []faultfs.Image
	synctest.Wait()
	r.disk.SetHook(func(faultfs.Op, string) error {
		mu.Lock()
		defer mu.Unlock()
		images = append(images, r.disk.CutPower(func() bool { return true }))
		return nil
	})
	act()
	last := r.disk.CutPower(func() bool { return false })
	r.disk.SetHook(nil)
	synctest.Wait()
	for i, image := range append(images, last) {
		after := &rig{t: t, dir: t.TempDir()}
		var err error
		after.disk, err = image.Mount(r.dir, after.dir)
		must(t, err)
		after.open()
		check(after, i == len(images))
		after.close()
	}
}

func shop(vhost string) broker.Topology {
	return broker.Topology{
		VHost:     vhost,
		Exchanges: []broker.ExchangeSpec{{Name: "x", Type: "topic", Durable: true}},
		Queues:    []broker.QueueSpec{{Name: "q", Durable: true, Args: message.Table{"x-message-ttl": 60_000}}},
		Bindings:  []broker.Binding{{Source: "x", Target: broker.Target{Name: "q"}}, {Source: "amq.topic", Target: broker.Target{Kind: broker.ToExchange, Name: "x"}}},
	}
}

func TestADeletedVirtualHostGoesWholeAndComesBackEmpty(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		var heard []string
		defer r.WatchVHosts(func(v *broker.VHost, added bool) { heard = append(heard, fmt.Sprint(v.Name(), added)) })()
		must(t, r.Import([]broker.Topology{shop("/"), shop("other")}, nil))
		p := r.connect()
		p.fill("q", 0, 3)
		d, _ := p.get("q", false)
		tx := p.client.Begin()
		must(t, errors.Join(tx.Ack(p.Session, d.Tag), tx.Publish(durable("q", 9, 0)), tx.Prepare("branch")))

		r.afterEachPowerCut(t, func() { must(t, r.DeleteVHost("/")) }, func(after *rig, finished bool) {
			if got := after.census("/"); got != [5]int{} && (finished || got != [5]int{1, 1, 2, 1, 2}) {
				t.Errorf("finished: %t, and it holds %v", finished, got)
			}
			want(t, "the other", after.census("other"), [5]int{1, 1, 2})
		})
		r.AddVHost("/")
		_, err := p.client.DeclareQueue(broker.QueueSpec{Name: "late", Durable: true})
		wantRefusal(t, err, "vhost / not found")
		wantRefusal(t, p.Publish(durable("q", 4, 0), false), "vhost / not found")
		want(t, "made again", r.census("/"), [5]int{})
		want(t, "events", fmt.Sprint(heard), "[/true othertrue /false /true]")
		r.wantNothingHeld()
	})
}

func TestAnImportIsOneCommit(t *testing.T) {
	const table store.Table = 200
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		r.afterEachPowerCut(t, func() {
			must(t, r.Import([]broker.Topology{shop("/"), shop("new"), shop("/")}, func(ops *store.Batch) { ops.Put(table, []byte("k"), nil) }))
		}, func(after *rig, finished bool) {
			var expected [5]int
			must(t, after.store.Scan(table, nil, func(_, _ []byte) error { expected = [5]int{1, 1, 2}; return nil }))
			want(t, "lost though finished", finished && expected == [5]int{}, false)
			want(t, "both", [2][5]int{after.census("/"), after.census("new")}, [2][5]int{expected, expected})
		})
		must(t, r.Import([]broker.Topology{shop("/")}, nil))
		want(t, "after a second import", r.census("/"), [5]int{1, 1, 2})
	})
}

func TestAnImportThatCannotBeStoredChangesNothing(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		r.disk.SetHook(func(faultfs.Op, string) error { return syscall.EIO })
		wantRefusal(t, r.Import([]broker.Topology{shop("/"), shop("new")}, nil), "could not be stored")
		r.disk.SetHook(nil)
		want(t, "what it holds", r.census("/"), [5]int{})
		want(t, "virtual hosts", len(r.VHosts()), 1)
	})
}

func TestABadImportNamesItsEntryAndChangesNothing(t *testing.T) {
	queue := func(name string, args message.Table) func(*broker.Topology) {
		return func(t *broker.Topology) {
			t.Queues = append(t.Queues, broker.QueueSpec{Name: name, Durable: true, Args: args})
		}
	}
	exchange := func(name, kind string) func(*broker.Topology) {
		return func(t *broker.Topology) {
			t.Exchanges = append(t.Exchanges, broker.ExchangeSpec{Name: name, Type: kind, Durable: true})
		}
	}
	binding := func(from, to string, args message.Table) func(*broker.Topology) {
		return func(t *broker.Topology) {
			t.Bindings = append(t.Bindings, broker.Binding{Source: from, Target: broker.Target{Name: to}, Args: args})
		}
	}
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		for saying, spoil := range map[string]func(*broker.Topology){
			"queues[1]: invalid arg 'x-expires'":          queue("r", message.Table{"x-expires": 0}),
			"queues[1]: inequivalent arg 'x-message-ttl'": queue("q", nil),
			"queues[1]: a queue in vhost '/' has no name": queue("", nil),
			"queues[1]: the name":                         queue(strings.Repeat("n", 256), nil),
			"queues[0]: cannot declare queue 'q'":         func(t *broker.Topology) { t.MaxQueues = new(0) },
			"exchanges[1]: unknown exchange type":         exchange("y", "x-delayed"),
			"exchanges[1]: inequivalent arg 'type'":       exchange("amq.topic", "direct"),
			"exchanges[1]: exchange name 'amq.y'":         exchange("amq.y", "direct"),
			"needs the arg 'x-max-hops'":                  exchange("y", "x-federation-upstream"),
			"bindings[2]: no exchange 'y'":                binding("y", "q", nil),
			"bindings[2]: no queue 'r'":                   binding("x", "r", nil),
			"bindings[2]: operation not permitted":        binding("", "q", nil),
			"bindings[2]: invalid x-match":                binding("amq.match", "q", message.Table{"x-match": "some"}),
		} {
			topologies := []broker.Topology{shop("new"), shop("/")}
			spoil(&topologies[1])
			wantRefusal(t, broker.CheckTopology(topologies), saying)
			err := r.Import(topologies, nil)
			wantRefusal(t, err, saying)
			entry, _ := errors.AsType[*broker.ImportError](err)
			want(t, "topology", entry.Topology, 1)
			want(t, "what it holds", r.census("/"), [5]int{})
			want(t, "virtual hosts", len(r.VHosts()), 1)
		}
	})
}

func TestTheQueueLimitSparesWhatExists(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p := r.connect()
		p.declare("q", nil)
		r.VHost("/").SetLimits(-1, 1)
		p.declare("q", nil)
		_, err := p.client.DeclareQueue(broker.QueueSpec{Name: "r"})
		wantRefusal(t, err, "cannot declare queue 'r': queue limit in vhost '/' (1) is reached")
		wantRefusal(t, p.client.EnsureQueue("r"), "queue limit")
		r.VHost("/").SetLimits(-1, -1)
		p.declare("r", nil)
	})
}

func TestTheDefaultQueueTypeIsForNewQueuesThatCanHaveIt(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p, v := r.connect(), r.VHost("/")
		p.declare("old", nil)
		v.SetDefaultQueueType("quorum")
		for range 2 {
			p.declare("old", nil)
			p.declare("new", nil)
			p.declare("named", message.Table{"x-queue-type": "classic"})
			_, err := p.client.DeclareQueue(broker.QueueSpec{Name: "transient"})
			must(t, err)
		}
		for name, kind := range map[string]string{"old": "classic", "new": "quorum", "named": "classic", "transient": "classic"} {
			want(t, name, v.Queue(name).Report().Type, kind)
		}
	})
}

func TestReportsAddUp(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		must(t, r.Import([]broker.Topology{shop("/")}, nil))
		p, v := r.connect(), r.VHost("/")
		q, routed, lost := v.Queue("q"), durable("", 5, 0), durable("nowhere", 6, 0)
		routed.Exchange, lost.Exchange = "x", "x"
		p.fill("q", 0, 4)
		p.send(routed, durable("q", 7, 0), lost)
		p.get("q", true)
		d, _ := p.get("q", false)
		must(t, p.Reject(d.Tag, false, true))
		p.consume("q", 2)
		must(t, p.Ack(p.received()[0].Tag, false))
		p.received()

		got, totals := q.Report(), broker.QueueTotals{Published: 6, Delivered: 3, Got: 2, GotNoAck: 1, Redelivered: 1, Acknowledged: 1}
		want(t, "totals", got.Totals, totals)
		want(t, "ready and unsettled", fmt.Sprint(got.Ready, got.ReadyBytes, got.Unsettled, got.UnsettledBytes), "2 32 2 32")
		want(t, "idle at once", got.IdleSince, 0)
		want(t, "idle later", q.Report().IdleSince > 0, true)
		want(t, "consumer", q.ConsumerReports()[0], broker.ConsumerReport{Queue: "q", Tag: "q", Session: 1, Active: true, Prefetch: 2, Unacknowledged: 2, TimeoutMillis: -1})
		x, _ := v.Exchange("x")
		want(t, "published and routed", fmt.Sprint(x.Published, x.Routed, v.Exchanges()[0].Published), "2 1 5")
		want(t, "bindings", fmt.Sprint(len(v.Bindings()), v.BindingsFrom("x")[0].Target.Name, len(v.BindingsTo(broker.Target{Kind: broker.ToExchange, Name: "x"}))), "2q1")

		v.RemoveQueue(q)
		want(t, "the virtual host", v.Report(), broker.VHostReport{Exchanges: 7, Bindings: 1, Published: 7, Dropped: 1, Confirmed: 7, Totals: totals})
	})
}
