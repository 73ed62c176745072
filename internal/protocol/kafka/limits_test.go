package kafka

import (
	"context"
	"encoding/binary"
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weftmq/weft/internal/protocol/adapter"
	"github.com/weftmq/weft/internal/transport"
)

func TestARequestThatNeverEndsIsBoundedInSizeAndTime(t *testing.T) {
	for _, tc := range []struct {
		name    string
		bytes   uint32
		welcome bool
		lasts   time.Duration
		cause   string
	}{
		{name: "a stranger has little time", bytes: MaxLoginBytes, lasts: transport.OpeningTimeout, cause: "timeout"},
		{name: "one who may come in has more", bytes: MaxLoginBytes, welcome: true, lasts: IdleTimeout, cause: "timeout"},
		{name: "a large login is refused on its size", bytes: MaxLoginBytes + 1, cause: "the limit for its kind is 65536"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var opening transport.Opening
				binary.BigEndian.PutUint32(opening[:], tc.bytes)
				binary.BigEndian.PutUint16(opening[sizeBytes:], uint16(kmsg.SASLAuthenticate))
				_, socket := net.Pipe()
				c, began := newConn(t.Context(), &Server{warnings: adapter.NewWarnings(slog.New(slog.DiscardHandler))}, socket, nil), time.Now()
				c.welcome = tc.welcome
				c.run(opening)
				if lasted, cause := time.Since(began), context.Cause(c.Ctx); lasted != tc.lasts || !strings.Contains(cause.Error(), tc.cause) {
					t.Errorf("it ended after %v with %v, want %v and %q", lasted, cause, tc.lasts, tc.cause)
				}
			})
		})
	}
}
