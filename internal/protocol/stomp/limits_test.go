package stomp

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/protocol/adapter"
	"github.com/weftmq/weft/internal/testbroker"
)

// numbered repeats a frame, with a number in the place of its %d.
func numbered(frame string, from, count int) string {
	var all strings.Builder
	for i := range count {
		fmt.Fprintf(&all, frame, from+i)
	}
	return all.String()
}

func TestAConnectionHasOnlySoManyOfEachThing(t *testing.T) {
	for _, tc := range []struct {
		what, frame string
		limit       int
	}{
		{"subscriptions", text("SUBSCRIBE", "id:%d", "destination:/queue/q"), MaxSubscriptions},
		{"open transactions", text("BEGIN", "transaction:%d"), MaxTransactions},
		{"temporary destinations", text("SEND", "destination:/temp-topic/%d"), MaxTemporaries},
	} {
		t.Run(tc.what, func(t *testing.T) {
			run(t, func(r *rig) {
				c := r.connect()
				c.raw(numbered(tc.frame, 0, tc.limit)).expect()
				c.raw(numbered(tc.frame, tc.limit, 1)).fails(fmt.Sprint("at most ", tc.limit, " ", tc.what))
			})
		})
	}
}

func TestOnlySoManyBrowsersRunAtOnce(t *testing.T) {
	run(t, func(r *rig) {
		body := strings.Repeat("x", 600<<10) // Two fill the write buffer of a client that does not read.
		r.connect().send("/queue/q", body, body, body).expect()
		browse := text("SUBSCRIBE", "id:%d", "destination:/queue/q", "browser:true")
		r.dial().raw(text("CONNECT") + numbered(browse, 0, MaxBrowsers+1)).listen().fails("at most 16 browsers")
	})
}

func TestLongNamesAreRefused(t *testing.T) {
	run(t, func(r *rig) {
		id, name, short := strings.Repeat("i", MaxIDBytes+1), strings.Repeat("n", destination.MaxNameBytes+1), strings.Repeat("n", 256)
		for _, tc := range []struct{ frame, why string }{
			{text("SUBSCRIBE", "id:"+id, "destination:q"), "longer than the limit"},
			{text("BEGIN", "transaction:"+id), "longer than the limit"},
			{text("SEND", "destination:/queue/"+name), "1024"},
			{text("SEND", "destination:/temp-queue/"+name), "1024"},
			{text("SEND", "destination:/exchange/amq.topic/"+short), "255 bytes"},
			{text("SUBSCRIBE", "id:s", "destination:/queue/"+short, "x-max-length:1"), "255 bytes"},
			{text("SEND", "destination:"+strings.Repeat("q,", destination.MaxComposite)+"q"), "limit of 256"},
		} {
			r.connect().raw(tc.frame).fails(tc.why)
		}
		r.dial().listen().write("CONNECT", "client-id:"+name).fails("1024 bytes")
	})
}

func TestAClientHasOnlySoLongToConnect(t *testing.T) {
	run(t, func(r *rig) {
		c := r.dial().listen().raw("CONNECT\n")
		if time.Sleep(handshakeTimeout - time.Nanosecond); c.isClosed() {
			r.Fatal("closed before the deadline")
		}
		if time.Sleep(time.Nanosecond + adapter.CloseTimeout); !c.isClosed() {
			r.Fatal("still open after the deadline")
		}
	})
}

func TestAClientWithTooManyReceiptsWaitingForTheDiskIsNotRead(t *testing.T) {
	run(t, func(r *rig) {
		const limit, sent = 16_384, 16_400
		c := r.connect().send("/queue/q", "makes the queue")
		resume, before := testbroker.Stall(r.T, r.disk), r.broker.Stats().Published
		defer resume()
		c.raw(numbered(text("SEND", "destination:/queue/q", "persistent:true", "receipt:%d"), 0, sent)).expect()
		if read := r.broker.Stats().Published - before; read != limit {
			r.Errorf("%d frames were read, want %d", read, limit)
		}
		if resume(); len(c.frames()) != sent {
			r.Error("not all were answered once the disk went on")
		}
	})
}

func TestAnExpiryPastTenYearsIsCut(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect().subscribe("/queue/q")
		c.write("SEND", "destination:/queue/q", fmt.Sprint("expires:", int64(math.MaxInt64)))
		c.expect(frame{"expires": strconv.FormatInt(time.Now().UnixMilli()+broker.MaxMillis, 10)})
	})
}
