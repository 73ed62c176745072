package network

import (
	"sync"
	"time"

	"github.com/weftmq/weft/internal/chans"
)

// maxPostedBytes is how much received data may wait for the loop before the links
// stop reading. Windows keep well-behaved peers far below it.
const maxPostedBytes = 64 << 20

// loop runs posted tasks in order on one goroutine, and flushes after each batch.
type loop struct {
	mu          sync.Mutex
	room        sync.Cond
	tasks       []func()
	postedBytes int
	refusing    bool

	spare   []func()
	wake    chans.Signal
	stopped chan struct{}
}

func newLoop() *loop {
	l := &loop{wake: chans.NewSignal(), stopped: make(chan struct{})}
	l.room.L = &l.mu
	return l
}

// post never blocks, so it is safe under any lock.
func (l *loop) post(task func()) {
	l.mu.Lock()
	first := len(l.tasks) == 0
	if !l.refusing {
		l.tasks = append(l.tasks, task)
	}
	l.mu.Unlock()
	if first {
		l.wake.Raise()
	}
}

// postData is post for a task that holds memory. It waits while too much does.
func (l *loop) postData(bytes int, task func()) {
	l.mu.Lock()
	for l.postedBytes >= maxPostedBytes && !l.refusing {
		l.room.Wait()
	}
	l.postedBytes += bytes
	l.mu.Unlock()
	l.post(task)
}

// call runs a task, and waits until the loop has called its done and flushed. It
// returns false if the loop stopped first.
func (l *loop) call(task func(done func())) bool {
	finished := make(chan struct{})
	l.post(func() {
		task(func() { l.post(func() { close(finished) }) })
	})
	select {
	case <-finished:
		return true
	case <-l.stopped:
		return false
	}
}

// runPosted runs one batch, and reports whether there may be more.
func (l *loop) runPosted() bool {
	const keepTasks = 4096
	l.mu.Lock()
	tasks, open := l.tasks, !l.refusing
	l.tasks, l.spare, l.postedBytes = l.spare, nil, 0
	l.room.Broadcast()
	l.mu.Unlock()
	for _, task := range tasks {
		task()
	}
	if clear(tasks); cap(tasks) <= keepTasks {
		l.spare = tasks[:0]
	}
	return open
}

func (l *loop) run(interval time.Duration, tick func(time.Time), flush func()) {
	defer close(l.stopped)
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for open := true; open; flush() {
		select {
		case <-l.wake:
		case <-ticker.C:
			tick(time.Now())
		}
		open = l.runPosted()
	}
}

// refuse drops all later tasks.
func (l *loop) refuse() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refusing = true
	l.room.Broadcast()
}

// halt has the loop end after the tasks that it has. It never blocks.
func (l *loop) halt() {
	l.refuse()
	l.wake.Raise()
}

func (l *loop) stop() {
	l.halt()
	<-l.stopped
}
