package bench

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
)

func TestOnlyTheMeasuredIntervalCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := Defaults()
		var cpu atomic.Int64
		o.BrokerCPU = func() (time.Duration, error) { return time.Duration(cpu.Load()), nil }
		tally := newTally(&o, 1)
		m, err := newMeter(tally)
		if err != nil {
			t.Fatal(err)
		}
		go func() { // Ten messages a second, which cost and wait far more during the warm-up.
			for number := uint64(0); tally.reserve(1) == 1; number++ {
				latency, cost := time.Millisecond, 7*time.Microsecond
				if tally.now() < o.Warmup {
					latency, cost = 90*time.Millisecond, time.Second
				}
				sent := tally.now()
				time.Sleep(latency)
				cpu.Add(int64(cost))
				if _, err := tally.receive([]stamp{{run: 1, number: number, sent: sent}}); err != nil {
					t.Error(err)
				}
				time.Sleep(100*time.Millisecond - latency + time.Nanosecond)
			}
		}()
		r, err := m.watch(t.Context())
		if err != nil || r.Messages != 50 || r.Rate != 10 || r.BrokerMicros != 7 || r.Latency.Max != 1000 || r.Sent != 70 {
			t.Errorf("got %+v with latency %+v, %v", r, r.Latency, err)
		}
		time.Sleep(time.Second) // For the producer to see that it has been stopped.
	})
}

func TestSchedule(t *testing.T) {
	const us = time.Microsecond
	for _, tc := range []struct {
		name                string
		producers, producer int
		now                 time.Duration
		sent                uint64
		due                 int
		wait                time.Duration
	}{
		{name: "the first leaves at once", producers: 1, due: 1},
		{name: "the next waits its interval", producers: 1, now: 199 * us, sent: 1, wait: us},
		{name: "lateness is made up", producers: 1, now: 1000 * us, sent: 1, due: 5},
		{name: "no drift in an hour", producers: 1, now: time.Hour - us, sent: 18_000_000, wait: us},
		{name: "producers take turns", producers: 2, producer: 1, now: 200 * us, sent: 1, wait: 400 * us},
	} {
		t.Run(tc.name, func(t *testing.T) {
			due, wait := newSchedule(&Options{Rate: 5000, Producers: tc.producers}, tc.producer, 0).due(tc.now, tc.sent)
			if due != tc.due || wait != tc.wait {
				t.Errorf("got %d, %v; want %d, %v", due, wait, tc.due, tc.wait)
			}
		})
	}
}

func TestConfirmsCountEachTagOnceInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var c confirms
		model, total := map[uint64]bool{}, 0
		for range 30 {
			ack := wire.BasicAck{DeliveryTag: rapid.Uint64Range(1, 20).Draw(t, "tag"), Multiple: rapid.IntRange(0, 4).Draw(t, "kind") == 4}
			for tag := ack.DeliveryTag; tag > 0 && (ack.Multiple || tag == ack.DeliveryTag); tag-- {
				model[tag] = true
			}
			if total += c.add(ack); total != len(model) {
				t.Fatalf("counted %d of %d", total, len(model))
			}
		}
	})
}

func TestSeenRemembersFullPagesAndTellsProducersApart(t *testing.T) {
	var s seen
	for _, want := range []bool{true, false} {
		for number := range uint64(pageMessages + 10) {
			if a, b := s.add(stamp{number: number}), s.add(stamp{producer: 1, number: number}); a != want || b != want {
				t.Fatalf("message %d is new: %v and %v, want %v", number, a, b, want)
			}
		}
	}
}

func FuzzReadStamp(f *testing.F) {
	body := make([]byte, stampBytes)
	stamp{run: 1, producer: 2, number: 3, sent: 4}.put(body)
	f.Add(body)
	f.Fuzz(func(t *testing.T, body []byte) {
		s, err := readStamp(body)
		if err != nil {
			return
		}
		again := make([]byte, stampBytes)
		if s.put(again); string(again) != string(body[:stampBytes]) {
			t.Errorf("%x came back as %x", body, again)
		}
	})
}
