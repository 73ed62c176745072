package transport

import (
	"bytes"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// IdleReadBytes is the most that a Fill adds if it has to wait on a reader that is not a socket.
	IdleReadBytes = 512
	busyReadBytes = 256 << 10
	// A partial frame below this size waits for its end in a copy of its own.
	parkBytes = 16 << 10
	// ReadApart makes room for this much before it has arrived.
	trustedBytes = 2 << 20
)

var busyBuffers = sync.Pool{New: func() any { return new([busyReadBytes]byte) }}

// Inbound is a connection's read buffer, in which frames are parsed in place.
//
// It borrows a large buffer only while there is data to read. It grows past
// that only as bytes arrive, so the caller bounds it by refusing oversized
// frames. The zero value is ready, and serves one reader for its whole life.
type Inbound struct {
	buf        []byte
	start, end int
	borrowed   *[busyReadBytes]byte
	idle       []byte // Waits on readers that cannot be polled, such as TLS.
	filled     bool   // The last read took all the room there was, so more is likely.
	poller     poller
	pace       pace
	want       int // What the next Fill should wait for, briefly.
	fresh      int // What the last Fill added.
	received   atomic.Uint64
}

// Bytes returns what has been read and not consumed. It is valid until Fill.
func (in *Inbound) Bytes() []byte { return in.buf[in.start:in.end] }

// Preload starts an unused buffer with bytes that were read before it, such as an Opening.
func (in *Inbound) Preload(b []byte) { in.buf, in.end = bytes.Clone(b), len(b) }

// Consume drops n bytes from the front.
func (in *Inbound) Consume(n int) { in.start += n }

// Fill waits for bytes from r, and adds them to Bytes.
func (in *Inbound) Fill(r io.Reader) error {
	held := in.end - in.start
	err := in.fill(r)
	in.want, in.fresh = 0, in.end-in.start-held
	in.received.Add(uint64(in.fresh))
	return err
}

// ReadApart consumes a frame that Bytes holds only the start of, and returns it in dst's memory,
// or in more. A caller that keeps that for its next large frame spares the buffer from growing each time.
func (in *Inbound) ReadApart(r io.Reader, dst []byte, size int) (frame []byte, err error) {
	frame = append(slices.Grow(dst[:0], min(size, trustedBytes)), in.Bytes()...)
	in.Consume(len(frame))
	for in.Release(); len(frame) < size && err == nil; {
		frame = slices.Grow(frame, min(size-len(frame), len(frame)))
		var n int
		n, err = io.ReadFull(r, frame[len(frame):min(cap(frame), size)])
		frame = frame[:len(frame)+n]
		in.received.Add(uint64(n))
	}
	return frame, err
}

// Streamed says that the last Fill brought this many messages and nothing else, and
// that nobody waits for an answer to them. Zero says that it brought something else.
// A protocol that calls it before every Fill lets a fast stream gather in the
// socket, for about a millisecond at most.
func (in *Inbound) Streamed(messages int) {
	if now := time.Now(); messages > 0 {
		in.pace.streamed(messages, in.fresh, now)
	} else {
		in.pace.interrupted(now)
	}
	in.want = in.pace.want
}

// Received returns how many bytes Fill has read. Any goroutine may call it.
func (in *Inbound) Received() uint64 { return in.received.Load() }

func (in *Inbound) fill(r io.Reader) error {
	if polled, err := in.poller.fill(in, r); polled {
		return err
	}
	if in.start == in.end && !in.filled {
		if in.idle == nil {
			in.idle = make([]byte, IdleReadBytes)
		}
		in.moveTo(in.idle, nil)
	} else {
		in.makeRoom()
	}
	n, err := r.Read(in.buf[in.end:])
	in.end += n
	in.filled = in.end == len(in.buf)
	if n > 0 {
		return nil // An error that came with data comes again.
	}
	return err
}

// Release gives the buffer back and drops what it holds.
func (in *Inbound) Release() { in.moveTo(nil, nil) }

func (in *Inbound) makeRoom() {
	held := in.end - in.start
	switch {
	case held <= busyReadBytes*3/4:
		busy := in.borrowed
		if busy == nil {
			busy = busyBuffers.Get().(*[busyReadBytes]byte)
		}
		in.moveTo(busy[:], busy)
	case in.end == len(in.buf):
		in.moveTo(make([]byte, 2*held), nil)
	}
}

// park lets go of the large buffer before a wait.
func (in *Inbound) park() {
	if in.end-in.start < parkBytes {
		in.moveTo(bytes.Clone(in.Bytes()), nil)
	}
}

func (in *Inbound) moveTo(buf []byte, borrowed *[busyReadBytes]byte) {
	if borrowed != nil && borrowed == in.borrowed && in.start == 0 {
		return
	}
	in.end = copy(buf, in.Bytes())
	if in.borrowed != nil && in.borrowed != borrowed {
		busyBuffers.Put(in.borrowed)
	}
	if len(buf) == 0 {
		buf = nil // An empty slice of the large buffer would keep it alive.
	}
	in.buf, in.start, in.borrowed = buf, 0, borrowed
}
