package transport

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// probePeriod is how often a connection that is not being read is written to,
// which is then the only way to notice that its client has gone.
const probePeriod = 2 * time.Second

// Pulse sends a connection's heartbeats, and ends one that has fallen silent.
// It does nothing before Start, and is safe for concurrent use.
type Pulse struct {
	socket net.Conn
	out    *Outbound
	beat   []byte

	heard     atomic.Bool // Since the last tick.
	listening atomic.Bool // We wait for the client, and not for the broker, so silence counts.
	silent    atomic.Bool

	mu       sync.Mutex
	timer    *time.Timer // Nil once stopped.
	period   time.Duration
	sends    bool
	patience int // In periods; zero for ever.
	missed   int
	written  uint64
}

// NewPulse returns the pulse of a connection whose protocol writes beat to say nothing.
func NewPulse(socket net.Conn, out *Outbound, beat []byte) *Pulse {
	return &Pulse{socket: socket, out: out, beat: beat}
}

// Start keeps the gaps in what is written below send, and ends the connection
// when nothing has been heard for twice expect. Zero turns either off.
func (p *Pulse) Start(send, expect time.Duration) {
	shortest := min(send, expect)
	if shortest == 0 {
		shortest = max(send, expect)
	}
	if shortest == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.period, p.sends = shortest/2, send > 0
	p.patience = int((2*expect + p.period - 1) / p.period)
	p.timer = time.AfterFunc(p.period, p.tick)
}

// Stop ends what Start began.
func (p *Pulse) Stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
}

// Listen notes that the reader is about to wait for the client. Only then does silence count.
func (p *Pulse) Listen() { p.listening.Store(true) }

// Heard ends what Listen began.
func (p *Pulse) Heard() {
	p.heard.Store(true)
	p.listening.Store(false)
}

// Silent reports whether the pulse ended the connection.
func (p *Pulse) Silent() bool { return p.silent.Load() }

func (p *Pulse) tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		return
	}
	if p.missed++; p.heard.Swap(false) || !p.listening.Load() {
		p.missed = 0
	}
	if p.patience > 0 && p.missed >= p.patience {
		p.silent.Store(true)
		_ = p.socket.SetDeadline(time.Now()) // Ends the reader and the writer, and cannot block as Close can.
		return
	}
	written := p.out.Written()
	if p.sends && written == p.written && p.out.Buffered() == 0 {
		p.out.Send(p.beat)
		written += uint64(len(p.beat))
	}
	p.written = written
	p.timer.Reset(p.period)
}

// Pause stands in for reading until lifted is closed. It fails if ctx ends or the client goes.
func (p *Pulse) Pause(ctx context.Context, lifted <-chan struct{}) error {
	p.out.Flush()
	probe := time.NewTicker(probePeriod)
	defer probe.Stop()
	for {
		select {
		case <-lifted:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-probe.C:
			if err := p.out.Err(); err != nil {
				return err
			}
			if p.out.Buffered() == 0 {
				p.out.Send(p.beat)
			}
		}
	}
}
