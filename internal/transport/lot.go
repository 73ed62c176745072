package transport

import (
	"net"
	"sync"
)

// Lot watches sockets on which nothing is expected soon, so that they need no goroutine.
// Its stack would be a third of what an idle connection costs. A Lot is safe for concurrent use.
type Lot struct {
	watcher *watcher // Nil where the system has none.

	mu     sync.Mutex
	parked map[Ticket]func()
	last   Ticket
}

// Ticket stands for one connection in a Lot.
type Ticket uint64

// OpenLot returns an empty lot. It must be closed.
func OpenLot() (l *Lot, err error) {
	l = &Lot{parked: map[Ticket]func(){}}
	l.watcher, err = openWatcher(l.Wake)
	return l, err
}

// Close must follow the end of every connection.
func (l *Lot) Close() { l.watcher.close() }

// Ticket returns a new ticket, which is never zero.
func (l *Lot) Ticket() Ticket {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last++
	return l.last
}

// Park has resume run once, on a new goroutine, when conn has data, or has been closed
// by its peer, or at a Wake. It is false for all but plain TCP on Linux. Neither a
// deadline nor closing conn wakes it.
func (l *Lot) Park(t Ticket, conn net.Conn, resume func()) (parked bool) {
	socket, plain := conn.(*net.TCPConn)
	if !plain || l.watcher == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if parked = l.watcher.watch(socket, t); parked {
		l.parked[t] = resume
	}
	return parked
}

// Wake resumes a connection, if it is parked.
func (l *Lot) Wake(t Ticket) {
	l.mu.Lock()
	resume := l.parked[t]
	delete(l.parked, t)
	l.mu.Unlock()
	if resume != nil {
		go resume()
	}
}
