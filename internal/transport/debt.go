package transport

import (
	"context"
	"sync/atomic"

	"github.com/weftmq/weft/internal/chans"
)

// maxOwedBytes bounds the replies that pile up for a client that does not read.
const maxOwedBytes = 256 << 10

// Debt counts the replies that went into a full Outbound. Deliveries stop by
// themselves there; replies stop only if the requests are no longer read.
type Debt struct {
	out   *Outbound
	pulse *Pulse
	owed  atomic.Int64
	room  chans.Signal
}

// NewDebt returns the debt of out, whose room callback must call Drained.
func NewDebt(out *Outbound, pulse *Pulse) *Debt {
	return &Debt{out: out, pulse: pulse, room: chans.NewSignal()}
}

// Add counts a reply. Any goroutine may call it.
func (d *Debt) Add(bytes int) {
	if d.out.Buffered() >= FullBytes {
		d.owed.Add(int64(bytes))
	}
}

// Drained forgives the debt.
func (d *Debt) Drained() {
	d.owed.Store(0)
	d.room.Raise()
}

// Await holds back the reader of a client that asks for much and reads nothing.
// It calls flush before it waits.
func (d *Debt) Await(ctx context.Context, flush func()) error {
	for d.owed.Load() > maxOwedBytes {
		if !d.out.Full() {
			d.owed.Store(0)
			return d.out.Err()
		}
		flush()
		d.out.Flush()
		d.pulse.Listen()
		select {
		case <-d.room:
			d.pulse.Heard()
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := d.out.Err(); err != nil {
			return err
		}
	}
	return nil
}
