package transport

import (
	"net"
	"sync"
	"sync/atomic"
)

const (
	// FullBytes is how much may wait in an Outbound before it reports Full.
	FullBytes = 1 << 20
	// ShareBytes is the size from which Share beats copying.
	ShareBytes = 8 << 10

	chunkBytes = 64 << 10
)

var chunks = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

// Outbound is a connection's write buffer. Adding to it never blocks, and one
// goroutine, which lives only while there is something to write, drains it.
//
// It does not bound itself: callers stop adding while it is Full, and hear
// through the room callback when to go on.
//
//	buf := out.Begin(n)
//	out.End(append(buf, frame...))
//	out.Flush()
type Outbound struct {
	// Failed, if set before the first write, runs when a failed write has closed the connection.
	Failed func()

	conn    net.Conn
	fenced  *fenced // conn, if it is behind a Fence.
	room    func()
	drainer func()
	pusher  pusher
	vector  net.Buffers  // The writer's. As a variable it would be allocated for each write.
	waiting atomic.Int64 // Bytes added and not yet written.
	starved atomic.Bool  // Someone saw Full and has not been told of room.
	written atomic.Uint64
	failed  atomic.Bool // err is set.

	mu      sync.Mutex
	idle    sync.Cond
	queued  pieces
	spare   pieces
	tail    []byte // The open piece, not yet in queued.
	begun   int    // len(tail) at Begin.
	writing bool
	err     error
}

// pieces is one vectored write, and the pooled chunks that back it.
type pieces struct {
	buffers net.Buffers
	chunks  []*[chunkBytes]byte
}

// NewOutbound buffers writes to conn. room, if not nil, runs on the writer's
// goroutine with no lock held, when a buffer that was seen Full has drained or
// has failed. A failed write closes conn, so that its reader ends too.
func NewOutbound(conn net.Conn, room func()) *Outbound {
	o := &Outbound{conn: conn, room: room}
	o.fenced, _ = conn.(*fenced)
	o.idle.L = &o.mu
	o.drainer = o.drain
	return o
}

// Begin locks the buffer and returns a slice to append about n bytes to.
// End must follow.
func (o *Outbound) Begin(n int) []byte {
	o.mu.Lock()
	o.reserve(n)
	return o.tail
}

// Share adds what has been appended to buf, and then b, which is not copied and
// must never change. It returns the slice to go on appending to.
func (o *Outbound) Share(buf, b []byte) []byte {
	o.waiting.Add(int64(len(buf) - o.begun + len(b)))
	o.tail = buf
	o.seal()
	o.queued.buffers = append(o.queued.buffers, b)
	const trailerBytes = 64
	o.reserve(trailerBytes)
	return o.tail
}

// End adds what has been appended to buf, and unlocks.
func (o *Outbound) End(buf []byte) {
	o.waiting.Add(int64(len(buf) - o.begun))
	o.tail = buf
	if o.err != nil {
		o.discard()
	}
	o.mu.Unlock()
}

// Send adds a copy of b and flushes.
func (o *Outbound) Send(b []byte) {
	o.End(append(o.Begin(len(b)), b...))
	o.Flush()
}

// Flush starts the writer, unless it is running.
func (o *Outbound) Flush() {
	o.mu.Lock()
	start := !o.writing && o.waiting.Load() > 0
	o.writing = o.writing || start
	o.mu.Unlock()
	if start {
		go o.drainer()
	}
}

// Full reports whether callers should stop adding. If so, room will run.
func (o *Outbound) Full() bool {
	if o.waiting.Load() < FullBytes {
		return false
	}
	o.starved.Store(true)
	return o.waiting.Load() >= FullBytes // The writer may have finished before the flag was up.
}

// FullOrFailed reports whether deliveries should stop. After a failed write the buffer
// discards what it is given, so it would never be Full, and would swallow a whole backlog.
func (o *Outbound) FullOrFailed() bool { return o.Full() || o.failed.Load() }

// Buffered returns the bytes that have been added and not yet written.
func (o *Outbound) Buffered() int { return int(o.waiting.Load()) }

// Written returns the bytes written so far.
func (o *Outbound) Written() uint64 { return o.written.Load() }

// Err returns the error of the first failed write.
func (o *Outbound) Err() error {
	if !o.failed.Load() {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.err
}

// Wait flushes, and returns when all is written or a write has failed. Set a
// write deadline first, or a peer that does not read holds it for ever.
func (o *Outbound) Wait() error {
	o.Flush()
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.writing {
		o.idle.Wait()
	}
	return o.err
}

func (o *Outbound) reserve(n int) {
	if cap(o.tail)-len(o.tail) < n {
		o.seal()
		if n > chunkBytes {
			o.tail = make([]byte, 0, n)
		} else {
			chunk := chunks.Get().(*[chunkBytes]byte)
			o.queued.chunks = append(o.queued.chunks, chunk)
			o.tail = chunk[:0]
		}
	}
	o.begun = len(o.tail)
}

// seal closes the open piece, and opens one on the rest of its chunk.
func (o *Outbound) seal() {
	if len(o.tail) > 0 {
		o.queued.buffers = append(o.queued.buffers, o.tail)
		o.tail = o.tail[len(o.tail):]
	}
}

func (o *Outbound) discard() {
	o.tail = nil
	o.queued.recycle()
	o.waiting.Store(0)
}

func (p *pieces) recycle() {
	for _, chunk := range p.chunks {
		chunks.Put(chunk)
	}
	clear(p.chunks)
	clear(p.buffers)
	p.chunks, p.buffers = p.chunks[:0], p.buffers[:0]
}

func (o *Outbound) drain() {
	o.mu.Lock()
	for o.err == nil && o.waiting.Load() > 0 {
		o.seal()
		batch := o.queued
		o.queued, o.spare, o.tail = o.spare, pieces{}, nil
		o.mu.Unlock()

		n, err := o.write(batch.buffers)
		batch.recycle()
		o.written.Add(uint64(n))
		if err != nil {
			if _ = o.conn.Close(); o.Failed != nil {
				o.Failed()
			}
		}

		o.mu.Lock()
		o.spare = batch
		o.waiting.Add(-n)
		if o.err = err; err != nil {
			o.failed.Store(true)
			o.discard()
		}
		if o.waiting.Load() < FullBytes && o.starved.Swap(false) && o.room != nil {
			o.mu.Unlock()
			o.room()
			o.mu.Lock()
		}
	}
	o.writing = false
	o.idle.Broadcast()
	o.mu.Unlock()
}

func (o *Outbound) write(buffers net.Buffers) (int64, error) {
	if o.fenced == nil {
		return o.writeTo(o.conn, buffers)
	}
	if err := o.fenced.beginWrite(); err != nil {
		return 0, err
	}
	n, err := o.writeTo(o.fenced.Conn, buffers)
	o.fenced.endWrite(err)
	return n, err
}

func (o *Outbound) writeTo(socket net.Conn, buffers net.Buffers) (int64, error) {
	if len(buffers) > 1 {
		o.vector = buffers
		n, err := o.vector.WriteTo(socket)
		o.vector = nil
		return n, err
	}
	b, pushed := buffers[0], 0
	if len(b) <= chunkBytes {
		if pushed = o.pusher.push(socket, b); pushed == len(b) {
			return int64(pushed), nil
		}
	}
	n, err := socket.Write(b[pushed:])
	return int64(pushed + n), err
}
