package bench

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"
)

func once(int) int { return 1 }

func shortRun(t *testing.T, r *relay, client Client) Options {
	o := Defaults()
	o.URL, o.Client, o.Warmup, o.Duration = r.start(t), client, 0, 200*time.Millisecond
	return o
}

func onEachClient(t *testing.T, test func(*testing.T, Client)) {
	t.Parallel()
	for _, client := range []Client{Lean, Stock} {
		t.Run(string(client), func(t *testing.T) {
			t.Parallel()
			test(t, client)
		})
	}
}

func TestALostMessageFailsTheRunEvenIfARepeatMakesUpTheCount(t *testing.T) {
	onEachClient(t, func(t *testing.T, client Client) {
		copies := map[int]int{1: -1, 2: +1}
		o := shortRun(t, &relay{copies: func(n int) int { return 1 + copies[n] }}, client)
		o.Patience = 2 * time.Second
		r, err := Run(t.Context(), o)
		if !errors.Is(err, ErrLost) || r.Lost != 1 || r.Repeated != 1 || r.Received != r.Sent-1 {
			t.Errorf("got %+v, %v", r, err)
		}
	})
}

func TestProducersStopAtTheWindow(t *testing.T) {
	onEachClient(t, func(t *testing.T, client Client) {
		o := shortRun(t, &relay{copies: func(int) int { return 0 }}, client)
		o.Producers, o.InFlight, o.Patience = 3, 7, 2*time.Second
		if r, err := Run(t.Context(), o); !errors.Is(err, ErrLost) || r.Sent != 7 || r.Lost != 7 {
			t.Errorf("got %+v, %v", r, err)
		}
	})
}

func TestADurableRunWaitsForItsConfirms(t *testing.T) {
	onEachClient(t, func(t *testing.T, client Client) {
		o := shortRun(t, &relay{copies: once}, client)
		o.Durable, o.InFlight, o.Patience = true, 7, 2*time.Second
		if _, err := Run(t.Context(), o); err == nil || !strings.Contains(err.Error(), "left 7 messages unconfirmed") {
			t.Errorf("got %v", err)
		}
	})
}

func TestCancellingEndsTheRun(t *testing.T) {
	onEachClient(t, func(t *testing.T, client Client) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		o := shortRun(t, &relay{copies: func(int) int { cancel(); return 1 }}, client)
		o.Duration = time.Hour
		if _, err := Run(ctx, o); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}

func TestLeanClientAllocatesNothingForAMessage(t *testing.T) {
	const first, last = 50_000, 150_000
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var before, after runtime.MemStats
	o := shortRun(t, &relay{confirms: true, copies: func(n int) int {
		switch n {
		case first:
			runtime.ReadMemStats(&before)
		case last:
			runtime.ReadMemStats(&after)
			cancel()
		}
		return 1
	}}, Lean)
	o.Durable, o.Duration = true, time.Hour
	if _, err := Run(ctx, o); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	if n := after.Mallocs - before.Mallocs; n > (last-first)/100 {
		t.Errorf("%d allocations for %d messages", n, last-first)
	}
}
