package cell

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weftmq/weft/internal/chans"
)

const (
	// silence without a report ends a stream, and the node counts as away.
	silence     = 1500 * time.Millisecond
	dialTimeout = 2 * time.Second
	// The pause between attempts to dial doubles from the first to the last.
	firstRedial = 25 * time.Millisecond
	lastRedial  = 800 * time.Millisecond
	// queuedMessages is above what Raft's flow control lets a leader have under way.
	queuedMessages = 4 * inflightMessages
	// flushBytes of messages are gathered for one write.
	flushBytes = 256 << 10
)

// contact is the two streams that this node dials to another.
type contact struct {
	mesh             *mesh
	name             string
	control, entries stream
	ctx              context.Context
	cancel           context.CancelFunc
	running          atomic.Int32

	mu        sync.Mutex
	addresses []string // The node's settings, the roster and the node itself may each give another.
	current   string
}

type stream struct {
	kind   byte
	queue  chan *pb.Message
	open   atomic.Bool
	redial chans.Signal
}

func (m *mesh) startContact(name string, addresses []string) *contact {
	c := &contact{mesh: m, name: name}
	c.ctx, c.cancel = context.WithCancel(m.ctx)
	c.setAddresses(addresses)
	for kind, s := range map[byte]*stream{kindControl: &c.control, kindEntries: &c.entries} {
		s.kind, s.queue, s.redial = kind, make(chan *pb.Message, queuedMessages), chans.NewSignal()
		c.running.Add(1)
		m.running.Go(func() {
			defer c.running.Add(-1)
			c.keep(s)
		})
	}
	return c
}

// stop reports whether the contact's goroutines have ended.
func (c *contact) stop() bool {
	c.cancel()
	return c.running.Load() == 0
}

func (c *contact) isStopped() bool { return c.ctx.Err() != nil }

func (c *contact) setAddresses(addresses []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.addresses = distinct(addresses); len(c.addresses) > 0 && !slices.Contains(c.addresses, c.current) {
		c.current = c.addresses[0]
	}
}

func (c *contact) address() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current
}

func (c *contact) tryNextAddress() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.addresses) > 0 {
		c.current = c.addresses[(slices.Index(c.addresses, c.current)+1)%len(c.addresses)]
	}
}

// hurry ends a pause between attempts, as the node has just been heard from.
func (c *contact) hurry() {
	c.control.redial.Raise()
	c.entries.redial.Raise()
}

func (c *contact) send(m *pb.Message) bool {
	s := &c.control
	if m.GetType() == pb.MsgApp {
		s = &c.entries
	}
	if !s.open.Load() {
		return false
	}
	select {
	case s.queue <- m:
		return true
	default:
		return false
	}
}

func (c *contact) keep(s *stream) {
	for pause := firstRedial; ; pause = min(2*pause, lastRedial) {
		ctx, cancel := context.WithTimeout(c.ctx, dialTimeout)
		conn, err := c.mesh.cell.options.Endpoint.Dial(ctx, c.name, c.address(), s.kind)
		cancel()
		switch {
		case err == nil:
			if c.converse(s, conn) {
				pause = firstRedial
			}
		case s.kind == kindControl:
			c.mesh.cell.board.miss(c.name, whyMissed(err))
			c.tryNextAddress()
		}
		select {
		case <-time.After(pause):
		case <-s.redial:
		case <-c.ctx.Done():
			return
		}
	}
}

// converse writes the queue's messages until the stream fails, and reports whether the node was heard.
func (c *contact) converse(s *stream, conn net.Conn) (heard bool) {
	ctx, cancel := context.WithCancel(c.ctx)
	context.AfterFunc(ctx, func() { hangUp(conn) })
	var listening sync.WaitGroup
	listening.Go(func() {
		defer cancel()
		heard = c.listen(s, conn)
	})
	if own, _ := c.mesh.cell.board.own(); writeJSON(conn, own) == nil {
		s.open.Store(true)
		s.write(ctx, conn)
		s.open.Store(false)
	}
	cancel()
	listening.Wait()
	for len(s.queue) > 0 { // They would hold on to their entries.
		<-s.queue
	}
	return heard
}

func (c *contact) listen(s *stream, conn net.Conn) (heard bool) {
	cell := c.mesh.cell
	for {
		var r report
		err := readJSON(patient{conn, silence}, &r)
		switch {
		case s.kind != kindControl:
		case err == nil && r.Namesake:
			cell.board.miss(c.name, "is in touch with another node that is named "+cell.options.Node)
		case err == nil:
			if cell.board.hear(c.name, r); heard {
				break
			}
			if cell.board.view().foreign(r) {
				cell.logger.Error("a node belongs to another cell, which has other messages; one of the two must be emptied", "node", c.name)
			} else {
				cell.logger.Info("a node of the cell is reachable", "node", c.name)
			}
		case heard:
			if errors.Is(err, io.EOF) {
				err = errors.New("it closed the connection")
			}
			if cell.board.miss(c.name, silent); c.ctx.Err() == nil {
				cell.logger.Warn("a node of the cell is unreachable", "node", c.name, "reason", err)
			}
		}
		if err != nil || r.Namesake {
			return heard
		}
		heard = true
	}
}

func (s *stream) write(ctx context.Context, conn net.Conn) {
	var (
		buffer []byte
		err    error
	)
	for err == nil {
		select {
		case m := <-s.queue:
			buffer, err = appendMessage(buffer, m)
		case <-ctx.Done():
			return
		}
		if err == nil && (len(s.queue) == 0 || len(buffer) >= flushBytes) {
			_, err = conn.Write(buffer)
			if buffer = buffer[:0]; cap(buffer) > maxKeptBytes {
				buffer = nil
			}
		}
	}
}
