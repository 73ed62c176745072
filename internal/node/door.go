package node

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/weftmq/weft/internal/transport"
)

// door ends a set of connections while their listeners stay open: the clients of a
// broker that drains and keeps its links, or all of a reign's.
type door struct {
	serving context.Context
	stop    context.CancelFunc

	mu      sync.Mutex
	open    map[net.Conn]struct{}
	running sync.WaitGroup
}

func (d *door) init() {
	d.serving, d.stop = context.WithCancel(context.Background())
	d.open = map[net.Conn]struct{}{}
}

// guard puts protocols behind the door.
func (d *door) guard(protocols []transport.Protocol) {
	for i, p := range protocols {
		protocols[i].Serve = func(_ context.Context, conn net.Conn, opening transport.Opening) {
			if d.enter(conn) {
				defer d.exit(conn)
				p.Serve(d.serving, conn, opening)
			}
		}
		if p.Start == nil {
			continue
		}
		protocols[i].Start = func(_ context.Context, conn net.Conn, opening transport.Opening, done func()) {
			if !d.enter(conn) {
				done()
				return
			}
			p.Start(d.serving, conn, opening, func() {
				d.exit(conn)
				done()
			})
		}
	}
}

func (d *door) enter(conn net.Conn) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.serving.Err() != nil {
		return false
	}
	d.open[conn] = struct{}{}
	d.running.Add(1)
	return true
}

func (d *door) exit(conn net.Conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.open, conn)
	d.running.Done()
}

// dismiss asks every client to go, and lets no more in.
func (d *door) dismiss() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stop()
}

// shut is dismiss, and returns when all have gone.
func (d *door) shut() {
	d.dismiss()
	grace := time.AfterFunc(transport.ShutdownGrace, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		for conn := range d.open {
			go func() { _ = conn.Close() }() // Closing TLS may wait to write.
		}
	})
	defer grace.Stop()
	d.running.Wait()
}
