package mqtt

import "sync"

// maxWorkers bounds the chores that wait for the disk, or for other brokers, at once.
const maxWorkers = 16

// chore is a session to look at, or a share's queue.
type chore struct {
	name  name
	share bool
}

// chores runs reviews away from the locks and timers that ask for them. It has no
// goroutine while there is nothing to do, and holds a chore only once.
type chores struct {
	mu      sync.Mutex
	do      func(chore) // Nil before start, and after stop.
	line    []chore
	posted  map[chore]struct{}
	workers int
	running sync.WaitGroup
}

// post never blocks.
func (cs *chores) post(job chore) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.posted == nil {
		cs.posted = map[chore]struct{}{}
	}
	if _, waits := cs.posted[job]; !waits {
		cs.posted[job], cs.line = struct{}{}, append(cs.line, job)
		cs.hire(1)
	}
}

func (cs *chores) hire(n int) {
	for ; n > 0 && cs.do != nil && cs.workers < maxWorkers; n-- {
		cs.workers++
		cs.running.Go(cs.work)
	}
}

func (cs *chores) work() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for cs.do != nil && len(cs.line) > 0 {
		job, do := cs.line[0], cs.do
		cs.line = cs.line[1:]
		delete(cs.posted, job)
		cs.mu.Unlock()
		do(job)
		cs.mu.Lock()
	}
	if cs.workers--; len(cs.line) == 0 {
		cs.line, cs.posted = nil, nil
	}
}

func (cs *chores) start(do func(chore)) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.do = do
	cs.hire(len(cs.line))
}

// stop waits for the chores that have begun, and leaves the rest.
func (cs *chores) stop() {
	cs.start(nil)
	cs.running.Wait()
}
