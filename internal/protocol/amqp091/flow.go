package amqp091

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
	"github.com/weftmq/weft/internal/transport"
)

// This file holds the ways in which a connection waits, and the heartbeats that
// tell waiting from death.

// blockedProbe is how often a connection that is not being read is written to,
// which is then the only way to notice that its client has gone.
const blockedProbe = 2 * time.Second

var heartbeatFrame = wire.AppendHeartbeat(nil)

// drained runs on the writer's goroutine when a full buffer has room again.
func (c *conn) drained() {
	c.owed.Store(0)
	select {
	case c.room <- struct{}{}:
	default:
	}
	if client := c.awake.Load(); client != nil && c.out.Err() == nil {
		client.Wake()
	}
}

// owe counts a reply that went into a full buffer. Deliveries stop by
// themselves there; replies stop only if the requests are no longer read.
func (c *conn) owe(bytes int) {
	if c.out.Buffered() >= transport.FullBytes {
		c.owed.Add(int64(bytes))
	}
}

// awaitReading holds back a client that asks for much and reads nothing.
func (c *conn) awaitReading() error {
	for c.owed.Load() > maxOwedBytes {
		if !c.out.Full() {
			c.owed.Store(0)
			return c.out.Err()
		}
		c.client.Flush()
		c.out.Flush()
		c.pulse.listening.Store(true)
		select {
		case <-c.room:
			c.pulse.hear()
		case <-c.ctx.Done():
			return c.ctx.Err()
		}
		if err := c.out.Err(); err != nil {
			return err
		}
	}
	return nil
}

// awaitUnblocked stops reading a connection that publishes while it may not.
func (c *conn) awaitUnblocked(block *broker.Block) error {
	c.client.Flush()
	if c.hearsBlocked {
		c.send(0, &wire.ConnectionBlocked{Reason: block.Reason})
	}
	c.out.Flush()
	probe := time.NewTicker(blockedProbe)
	defer probe.Stop()
	for ; block != nil; block = c.client.Blocked() {
		select {
		case <-block.Lifted:
		case <-c.ctx.Done():
			return c.ctx.Err()
		case <-probe.C:
			if err := c.out.Err(); err != nil {
				return err
			}
			if c.out.Buffered() == 0 {
				c.out.Send(heartbeatFrame)
			}
		}
	}
	if c.now = 0; c.hearsBlocked {
		c.send(0, &wire.ConnectionUnblocked{})
	}
	return nil
}

// pulse sends heartbeats, and ends a connection that has missed two.
type pulse struct {
	heard     atomic.Bool // Since the last beat.
	listening atomic.Bool // We wait for the client, and not for the broker, so silence counts.
	silent    atomic.Bool

	mu      sync.Mutex
	timer   *time.Timer // Nil once stopped.
	period  time.Duration
	missed  int
	written uint64
}

func (p *pulse) hear() {
	p.heard.Store(true)
	p.listening.Store(false)
}

func (c *conn) startPulse(heartbeat time.Duration) {
	if p := &c.pulse; heartbeat > 0 {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.period = heartbeat / 2
		p.timer = time.AfterFunc(p.period, c.beat)
	}
}

func (c *conn) beat() {
	const periodsInTwoHeartbeats = 4
	p := &c.pulse
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		return
	}
	if p.missed++; p.heard.Swap(false) || !p.listening.Load() {
		p.missed = 0
	}
	if p.missed >= periodsInTwoHeartbeats {
		p.silent.Store(true)
		_ = c.socket.SetDeadline(time.Now()) // Ends the reader and the writer, and cannot block as Close can.
		return
	}
	written := c.out.Written()
	if written == p.written && c.out.Buffered() == 0 {
		c.out.Send(heartbeatFrame)
		written += uint64(len(heartbeatFrame))
	}
	p.written = written
	p.timer.Reset(p.period)
}

func (p *pulse) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
}
