package amqp10

import (
	"runtime/debug"
	"sync"

	"github.com/weftmq/weft/internal/protocol/amqp10/wire"
)

// tasks is the work that other goroutines, some under the broker's locks, leave
// for a connection. It runs in order, between the reader's batches.
type tasks struct {
	mu              sync.Mutex
	waiting         []func()
	active, stopped bool
	running         sync.WaitGroup
}

func (t *tasks) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopped, t.waiting = true, nil
}

// post has task run with the serving lock, unless the connection ends first. It never blocks.
func (c *conn) post(task func()) {
	t := &c.tasks
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopped {
		return
	}
	if t.waiting = append(t.waiting, task); !t.active {
		t.active = true
		t.running.Go(c.runTasks)
	}
}

func (c *conn) runTasks() {
	c.serving.Lock()
	defer c.serving.Unlock()
	defer func() { // As on the reader's goroutine, a bug ends only this connection.
		if p := recover(); p != nil {
			c.server.opts.Logger.Error("connection ended by a bug", "client", c.Socket.RemoteAddr().String(), "panic", p, "stack", string(debug.Stack()))
			c.Abort(fail(wire.InternalError, "for details see the broker's log"))
		}
	}()
	t := &c.tasks
	t.mu.Lock()
	batch := t.waiting
	t.waiting, t.active = nil, false
	t.mu.Unlock()
	for _, task := range batch {
		task()
	}
	if len(batch) > 0 {
		c.flush()
	}
}
