package rocketmq

import (
	"context"
	"encoding/binary"
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weftmq/weft/internal/protocol/adapter"
	"github.com/weftmq/weft/internal/transport"
)

func TestAFrameThatNeverEndsIsBoundedInRoomAndTime(t *testing.T) {
	for _, tc := range []struct {
		name  string
		bytes uint32
		lasts time.Duration
		cause string
	}{
		{"a small one has the idle time", 100, IdleTimeout, "timeout"},
		{"so has a large one that finds room", 1 << 19, IdleTimeout, "timeout"},
		{"one that finds none is refused", 1 << 20, 0, "too many large frames"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &Server{opts: Options{MaxMessageBytes: DefaultMaxMessageBytes}, unproven: semaphore.NewWeighted(1 << 20), warnings: adapter.NewWarnings(slog.New(slog.DiscardHandler))}
				var opening transport.Opening
				binary.BigEndian.PutUint64(opening[:], uint64(tc.bytes)<<32|50)
				_, socket := net.Pipe()
				c, began := newConn(t.Context(), s, socket, net.Addr.String), time.Now()
				c.run(opening)
				if lasted, cause := time.Since(began), context.Cause(c.Ctx); lasted != tc.lasts || !strings.Contains(cause.Error(), tc.cause) {
					t.Errorf("it ended after %v with %v, want %v and %q", lasted, cause, tc.lasts, tc.cause)
				}
			})
		})
	}
}

func TestOnlySoManyTransactionsAreOpen(t *testing.T) {
	hs := &halves{list: 1, open: make(map[int64]*half, MaxHalves)}
	for id := range int64(MaxHalves - 1) {
		hs.open[id] = nil // Only their number matters.
	}
	if err := hs.makeRoom(); err != nil {
		t.Errorf("the last is refused: %v", err)
	}
	hs.open[MaxHalves] = nil
	if err := hs.makeRoom(); err == nil || !strings.Contains(err.Error(), "200000 transactions") {
		t.Errorf("got %v, want a refusal that names the limit", err)
	}
}
