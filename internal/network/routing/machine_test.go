package routing

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestChangesCoalesceUntilFlush(t *testing.T) {
	w, n := chain(t, 2)
	var values []string
	n[1].onChange = func(c Change) { values = append(values, string(c.New.Value)) }
	sent := w.sentMessages
	n[0].set("brief", "x", true)
	n[0].delete("brief")
	w.settle()
	if w.sentMessages != sent {
		t.Error("a record that came and went between flushes was sent")
	}
	n[0].set("k", "1", false)
	n[0].set("k", "2", false)
	w.settle()
	if !slices.Equal(values, []string{"2"}) || w.sentMessages != sent+1 {
		t.Errorf("the neighbour saw %q in %d messages, want only 2 in one", values, w.sentMessages-sent)
	}
}

func TestTransientRecordsTouchNoDiskAndLeaveNoMemory(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	w, n := chain(t, 3)
	writes, before := n[0].writes+n[2].writes, heap()
	const count = 30_000
	for i := range count {
		n[0].set(strconv.Itoa(i), "consumer", false)
	}
	w.settle()
	for i := range count {
		n[0].delete(strconv.Itoa(i))
	}
	w.settle()
	if extra := n[0].writes + n[2].writes - writes; extra != 0 {
		t.Errorf("%d writes", extra)
	}
	for _, node := range n { // Keep the machines only.
		node.told, node.own, node.ends, node.dials = nil, nil, nil, nil
	}
	if grown := heap() - before; grown > 200<<10 {
		t.Errorf("the heap has grown by %d bytes", grown)
	}
	runtime.KeepAlive(w)
}

func TestLargeSetTravelsInChunksAndArrivesInOneStep(t *testing.T) {
	const count = 100_000
	w, n := chain(t, 2)
	for i := range count {
		n[0].set(fmt.Sprintf("queue/%06d", i), "spec", true)
	}
	n[0].flush()
	e := n[1].ends[0]
	if len(e.inbox) < 2 {
		t.Fatalf("%d messages", len(e.inbox))
	}
	for _, message := range e.inbox {
		if len(message) > 64<<10 || len(n[1].told[n[0].id]) > 0 {
			t.Fatalf("a message of %d bytes, after %d records were reported", len(message), len(n[1].told[n[0].id]))
		}
		w.must(n[1].m.Receive(e.id, message))
		n[1].flush()
	}
	if got := len(n[1].told[n[0].id]); got != count {
		t.Errorf("%d records arrived", got)
	}
}

func TestRestartReplacesRecordsInOneStep(t *testing.T) {
	w, n := chain(t, 4)
	for i := range 1000 {
		n[0].set(strconv.Itoa(i), strings.Repeat("x", 100), true)
	}
	n[0].set("consumer", "1", false)
	w.settle()
	var changed []string
	n[3].onChange = func(c Change) { changed = append(changed, c.Key) }
	sent := w.sentBytes
	n[0].restart()
	w.settle()
	if !slices.Equal(changed, []string{"consumer"}) {
		t.Errorf("%d records changed, want only the transient one", len(changed))
	}
	if sent = w.sentBytes - sent; sent > 150_000 {
		t.Errorf("%d bytes were sent; the records should cross only the first link", sent)
	}
}

func TestNewBrokerLearnsAnAbsentBrokersDurableRecords(t *testing.T) {
	w, n := chain(t, 2)
	absent := n[0]
	absent.set("queue", "q", true)
	absent.set("consumer", "c", false)
	w.settle()
	absent.stop()
	n[1].restart()
	late := w.add()
	late.start()
	late.dial(n[1], Policy{})
	w.settle()
	if late.sees(absent, "queue") != "q" || late.sees(absent, "consumer") != "" {
		t.Errorf("the new broker was told %v", late.told[absent.id])
	}
	if name, _ := late.m.Name(absent.id); name != absent.address || late.m.Reachable(absent.id) || late.m.Version(absent.id) != 0 {
		t.Errorf("name %q, reachable %t, version %d", name, late.m.Reachable(absent.id), late.m.Version(absent.id))
	}
}

func TestStoredCopyYieldsToTheCompleteOneOfItsVersion(t *testing.T) {
	w, n := chain(t, 4)
	n[0].set("queue", "q", true)
	n[0].set("consumer", "c", false)
	w.settle()
	n[1].onChange = func(c Change) { t.Errorf("a neighbour's restart changed %q", c.Key) }
	n[2].restart()
	n[3].restart()
	w.settle()
	if n[3].sees(n[0], "consumer") != "c" {
		t.Error("the transient record did not return")
	}
}

func TestRestoredBrokerOvertakesItsOwnFuture(t *testing.T) {
	w, n := chain(t, 3)
	old := maps.Clone(n[0].disk)
	for range 3 {
		n[0].restart()
	}
	n[0].set("queue", "future", true)
	w.settle()
	n[0].stop()
	n[0].disk, n[0].own = old, map[string]Record{"queue": {Value: []byte("past"), Durable: true}}
	n[0].start()
	w.settle()
	if got := n[2].sees(n[0], "queue"); got != "past" || !n[2].m.Reachable(n[0].id) || n[0].withdrawn != nil {
		t.Errorf("sees %q, reachable %t, withdrawn %v", got, n[2].m.Reachable(n[0].id), n[0].withdrawn)
	}
}

func TestCopiesOfALiveBrokerWithdraw(t *testing.T) {
	for seed := range uint64(20) {
		w, n := chain(t, 4)
		original := n[0]
		original.set("who", "original", true)
		w.settle()
		var copies []*node
		for range 1 + seed%3 {
			c := w.add()
			c.id, c.disk = original.id, maps.Clone(original.disk)
			c.start()
			c.set("who", "copy", true)
			c.dial(n[1+(seed+uint64(len(copies)))%3], Policy{})
			copies = append(copies, c)
		}
		for range 20 * seed {
			w.pick().work(false)
		}
		w.settle()
		if got := n[3].sees(original, "who"); got != "original" || original.withdrawn != nil || !n[3].m.Reachable(original.id) {
			t.Fatalf("seed %d: the network sees %q, and the original has withdrawn: %v", seed, got, original.withdrawn)
		}
		for _, c := range copies {
			err := c.m.LinkUp(Connection{ID: 1, Peer: n[1].id}, w.now)
			if !errors.Is(c.withdrawn, ErrDuplicateIdentity) || !errors.Is(err, ErrDuplicateIdentity) {
				t.Fatalf("seed %d: a copy reports %v, and takes a link with %v", seed, c.withdrawn, err)
			}
		}
	}
}

func TestForgottenBrokerReturnsOnlyByItself(t *testing.T) {
	w, n := chain(t, 4)
	gone := n[0]
	gone.set("queue", "q", true)
	w.settle()
	if n[1].m.Forget(gone.id) {
		t.Fatal("a reachable broker was forgotten")
	}
	n[3].stop() // It remembers the broker, and misses the forgetting.
	gone.stop()
	w.settle()
	if !n[1].m.Forget(gone.id) {
		t.Fatal("an absent broker was not forgotten")
	}
	w.settle()
	n[1].restart()
	n[2].restart()
	n[3].start()
	w.settle()
	for _, node := range n[1:] {
		if _, known := node.m.Name(gone.id); known || node.sees(gone, "queue") != "" || !slices.Equal(node.forgotten, []BrokerID{gone.id}) {
			t.Errorf("%s: known %t, told %v, forgotten %x", node.address, known, node.told[gone.id], node.forgotten)
		}
	}
	gone.start()
	w.settle()
	if n[3].sees(gone, "queue") != "q" || !n[3].m.Reachable(gone.id) {
		t.Error("the broker did not return")
	}
}

func TestForgettingAcrossAPartitionDoesNotDisturbTheOtherSide(t *testing.T) {
	w, n := chain(t, 4)
	n[0].set("queue", "q", true)
	w.settle()
	n[2].dials[0].setCut(true)
	w.settle()
	n[3].m.Forget(n[0].id)
	w.settle()
	n[2].onChange = func(c Change) { t.Errorf("%q of a reachable broker changed", c.Key) }
	n[2].dials[0].setCut(false)
	w.settle()
	if n[3].sees(n[0], "queue") != "q" || !n[3].m.Reachable(n[0].id) {
		t.Error("the broker did not return")
	}
}

func TestMarksOfForgottenBrokersAreBounded(t *testing.T) {
	w := newWorld(t, 1, 3)
	for i, n := range w.nodes { // A ring, each with more than its share of marks.
		n.stop()
		for j := range MaxForgotten / 2 {
			id := BrokerID(2 * (1 + 3*j + i))
			n.disk[string(storedKey(storedHeader, id, ""))] = string(appendStamp(nil, stamp{blockMask, uint64(id), forgotten}))
		}
		n.start()
		n.dial(w.nodes[(i+1)%3], Policy{})
	}
	w.settle()
	for _, n := range w.nodes {
		if n.m.marks != MaxForgotten || n.m.states[2] != nil {
			t.Errorf("%s keeps %d marks, and the oldest is %v", n.address, n.m.marks, n.m.states[2])
		}
		n.checkAgreement()
		n.checkDisk()
	}
}

func TestLocalCallsRefuseBadInput(t *testing.T) {
	link := func(c Connection) func(*Machine) error {
		return func(m *Machine) error { return m.LinkUp(c, time.Time{}) }
	}
	configure := func(links ...ConfiguredLink) func(*Machine) error {
		return func(m *Machine) error { return m.Configure(links) }
	}
	wide := Policy{Include: slices.Repeat([]string{strings.Repeat("a", MaxNameBytes)}, MaxPatterns)}
	for _, tc := range []struct {
		name string
		call func(*Machine) error
		want string
	}{
		{"a long key", func(m *Machine) error { return m.Set(strings.Repeat("k", MaxKeyBytes+1), nil, false) }, "limit 30000"},
		{"a long value", func(m *Machine) error { return m.Set("k", make([]byte, MaxValueBytes+1), false) }, "limit 1048576"},
		{"one record too many", func(m *Machine) error {
			m.stagedUsage.records = MaxRecords
			return m.Set("k", nil, false)
		}, "more than 1048576 records"},
		{"a link to itself", link(Connection{ID: 1, Peer: 1}), "itself"},
		{"a link without an id", link(Connection{Peer: 2}), "cannot be 0"},
		{"a link that is not configured", link(Connection{ID: 1, Peer: 2, Key: "x"}), "no longer configured"},
		{"one link too many", func(m *Machine) (err error) {
			for id := LinkID(1); id <= MaxLinks+1; id++ {
				err = link(Connection{ID: id, Peer: 2})(m)
			}
			return err
		}, "more than 1024 links"},
		{"an address twice", configure(ConfiguredLink{Address: "a"}, ConfiguredLink{Address: "a"}), "twice"},
		{"no address", configure(ConfiguredLink{}), "an address must"},
		{"a bad pattern", configure(ConfiguredLink{Address: "a", Policy: Policy{Include: []string{"a#"}}}), "link a: pattern"},
		{"too many bytes of patterns", configure(ConfiguredLink{Address: "a", Policy: wide}, ConfiguredLink{Address: "b", Policy: wide}), "limit 524288"},
		{"loading late", func(m *Machine) error {
			m.Flush()
			return m.Load([]byte{storedVersion}, make([]byte, 8))
		}, "after Flush"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			m, err := New(Config{Self: 1})
			wantError(t, err, "")
			wantError(t, tc.call(m), tc.want)
		})
	}
}
