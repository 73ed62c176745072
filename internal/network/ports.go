package network

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/network/demand"
	"github.com/weftmq/weft/internal/network/link"
	"github.com/weftmq/weft/internal/network/relay"
	"github.com/weftmq/weft/internal/network/routing"
	"github.com/weftmq/weft/internal/network/transfer"
)

// routingFrame starts a frame for the neighbour's routing. Any other first byte
// is a relay.Kind.
const routingFrame = 0

// pooledFrameBytes is the size from which a received frame's buffer is reused.
const pooledFrameBytes = 4 << 10

var frameBuffers = sync.Pool{New: func() any { return new([]byte) }}

// port is one link that is up: the link's handler, and the relay's view of it.
type port struct {
	host       *host
	conn       *link.Conn
	gate       atomic.Pointer[routing.Gate]
	complaints rate.Sometimes
	neighbour  *neighbour
	received   atomic.Uint64 // Messages, also those that pass through.
}

func (h *host) openPort(c *link.Conn) (link.Handler, error) {
	p := &port{host: h, conn: c, complaints: rate.Sometimes{Interval: time.Minute}}
	err := link.ErrStopping
	h.loop.call(func(done func()) {
		defer done()
		if err = h.member.Routing.LinkUp(routing.Connection{ID: c.ID, Peer: c.Peer, Key: c.Key}, time.Now()); err == nil {
			p.readGate()
			p.neighbour = h.neighbour(c.Peer)
			p.neighbour.lostAt, p.neighbour.lostWhy = time.Time{}, ""
			h.changePorts(func(ports map[routing.LinkID]*port) { ports[c.ID] = p })
		}
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (h *host) changePorts(change func(map[routing.LinkID]*port)) {
	ports := maps.Clone(*h.ports.Load())
	change(ports)
	h.ports.Store(&ports)
}

// readGate keeps the old gate of a link that routing has dropped and that has
// yet to close.
func (p *port) readGate() {
	if gate, known := p.host.member.Routing.Gate(p.conn.ID); known || p.gate.Load() == nil {
		p.gate.Store(&gate)
	}
}

// Port may be called from any goroutine.
func (h *host) Port(id routing.LinkID) relay.Port {
	if p := (*h.ports.Load())[id]; p != nil {
		return p
	}
	return nil
}

func (h *host) SendRouting(id routing.LinkID, message []byte) {
	if p := h.Port(id); p != nil {
		p.Send([]byte{routingFrame}, message)
	}
}

func (h *host) TopologyChanged(filtered bool) {
	h.graph = nil
	for _, p := range *h.ports.Load() {
		p.readGate()
	}
	if !filtered && !h.filtered {
		return
	}
	h.filtered = filtered
	h.classes.Follow(h.member.Routing)
	for _, v := range h.vhosts {
		h.installClasses(v)
	}
}

func (h *host) MayConfigure(neighbour demand.Peer, d transfer.Destination) bool {
	for _, p := range *h.ports.Load() {
		if p.conn.Peer == neighbour && p.Authorize(d, relay.Configure) == nil {
			return true
		}
	}
	return false
}

func (h *host) Withdraw(reason error) {
	h.logger.Error("leaving the network", "reason", reason)
	h.suspectAll()
	for _, p := range *h.ports.Load() {
		p.conn.Close(reason)
	}
}

func (p *port) Gate() routing.Gate { return *p.gate.Load() }

func (p *port) Authorize(d transfer.Destination, right relay.Right) error {
	user := p.conn.User
	if user == nil { // A dialler trusts whom it dials.
		return nil
	}
	op := [...]auth.Op{relay.Read: auth.Read, relay.Write: auth.Write, relay.Configure: auth.Configure}[right]
	current, exists := user.Current()
	if !exists {
		return fmt.Errorf("link user %q has been deleted", user.Name())
	}
	if access, ok := current.Access(d.VHost); !ok || !allows(access, op, d) {
		if d.Name == routing.EveryQueue {
			return fmt.Errorf("link user %q may not %v everything in vhost %q", user.Name(), op, d.VHost)
		}
		return fmt.Errorf("link user %q may not %v %q in vhost %q", user.Name(), op, cmp.Or(d.Name, defaultExchange), d.VHost)
	}
	return nil
}

const defaultExchange = "amq.default"

// allows reports whether a user has a right over all that a lane could carry. A
// hop does not see the messages, so where rights go by key, it asks for every key.
func allows(access *auth.Access, op auth.Op, d transfer.Destination) bool {
	switch {
	case d.Way == transfer.Home && !access.Allows(op, cmp.Or(d.Name, defaultExchange)):
		return false
	case d.Way != transfer.Home && d.Name == routing.EveryQueue:
		return access.AllowsEverything(op)
	case d.Temporary:
		return access.AllowsKey(op, "", message.Address{Kind: message.TempQueue}.String())
	case d.Way == transfer.Home:
		return access.AllowsEveryKey(op, d.Name) && access.AllowsEveryTopic(op, d.Name)
	case d.Topic != "" && access.ByKey() && strings.Contains(d.Name, "://"): // No rule can name such a queue.
		if op == auth.Configure {
			op = auth.Read // Whoever may subscribe may unsubscribe.
		}
		return access.AllowsEveryKey(op, message.TopicExchange)
	}
	return access.AllowsQueue(op, d.Name)
}

func (p *port) Send(head, rest []byte) {
	p.conn.Send(head, rest)
	p.conn.Flush()
}

func (p *port) Frame(payload []byte) error {
	h, id := p.host, p.conn.ID
	if len(payload) > 0 && payload[0] == routingFrame {
		message := bytes.Clone(payload[1:])
		h.loop.postData(len(message), func() {
			if err := h.member.Routing.Receive(id, message); err != nil {
				p.conn.Close(err)
			}
		})
		return nil
	}
	f, arrived, err := relay.Ports(h.Port).Receive(h.self, id, payload)
	if err != nil {
		return err
	}
	if f.Kind == relay.Lane {
		carried := transfer.Carried(f.Payload)
		p.received.Add(carried)
		p.neighbour.received.Add(carried)
	}
	switch _, _, inquires := decodeInquiry(f.Payload); {
	case arrived && !h.takeInquiry(f):
		p.deliver(f)
	case !arrived && !inquires: // Watching a network must not make it look busy.
		h.relayed.Add(1)
	}
	return nil
}

// deliver passes a copy of a frame to the loop.
func (p *port) deliver(f relay.Frame) {
	const taskBytes = 256
	h := p.host
	var buffer *[]byte
	if len(f.Payload) < pooledFrameBytes {
		f.Payload = bytes.Clone(f.Payload)
	} else {
		buffer = frameBuffers.Get().(*[]byte)
		*buffer = append((*buffer)[:0], f.Payload...)
		f.Payload = *buffer
	}
	h.loop.postData(taskBytes+cap(f.Payload), func() {
		if buffer != nil {
			h.spent = append(h.spent, buffer)
		}
		// The fault is the frame's origin's, which need not be this neighbour, so the link stays.
		if err := h.member.Receive(f); err != nil {
			p.complaints.Do(func() {
				h.logger.Warn("ignoring a frame", "origin", h.nameOf(f.Origin), "neighbour", p.conn.PeerName, "error", err)
			})
		}
	})
}

// EndOfRead has nothing to do: the loop and each link's writer batch on their own.
func (p *port) EndOfRead() {}

func (p *port) Closed(reason error) {
	h, id := p.host, p.conn.ID
	h.loop.post(func() {
		h.changePorts(func(ports map[routing.LinkID]*port) { delete(ports, id) })
		h.member.Routing.LinkDown(id, reason.Error(), time.Now())
		p.neighbour.lostAt, p.neighbour.lostWhy = time.Now(), link.Reason(reason)
	})
}
