package cell

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"golang.org/x/time/rate"

	"github.com/weftmq/weft/internal/transport"
)

// pulseInterval is the time between a node's reports.
const pulseInterval = 100 * time.Millisecond

// mesh is a node's connections to the others.
type mesh struct {
	cell    *Cell
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	namesakes rate.Sometimes

	mu       sync.Mutex
	contacts map[string]*contact
	byID     map[uint64]*contact
	callers  map[inlet]*caller
}

// inlet names a stream that another node has dialled.
type inlet struct {
	from string
	kind byte
}

type caller struct {
	conn    net.Conn
	address string // Its own.
}

func newMesh(c *Cell) *mesh {
	m := &mesh{cell: c, contacts: map[string]*contact{}, byID: map[uint64]*contact{}, callers: map[inlet]*caller{}}
	m.namesakes.Interval = time.Minute
	m.ctx, m.cancel = context.WithCancel(context.Background())
	return m
}

func (m *mesh) close() {
	m.mu.Lock()
	m.cancel()
	m.mu.Unlock()
	m.running.Wait()
}

// follow keeps a contact with each member, and with each node that calls: it may be
// a member that this one has yet to learn of.
func (m *mesh) follow(v view) {
	listed := m.cell.options.Nodes
	wanted := map[string][]string{}
	want := func(name, address string) {
		wanted[name] = append(wanted[name], listed[name], address)
	}
	if s, _ := v.roster.seat(v.node); s.Voter == 0 {
		for name, address := range listed {
			want(name, address)
		}
	}
	for _, s := range v.roster.Seats {
		want(s.Name, s.Address)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for in, caller := range m.callers {
		want(in.from, caller.address)
	}
	delete(wanted, v.node)
	for name, c := range m.contacts {
		if wanted[name] == nil && c.stop() {
			delete(m.contacts, name)
		}
	}
	clear(m.byID)
	for name, addresses := range wanted {
		c := m.contacts[name]
		if c == nil || c.isStopped() {
			if c != nil && !c.stop() {
				continue // Its goroutines must not outlive it, or they would forget its successor's report.
			}
			c = m.startContact(name, addresses)
			m.contacts[name] = c
		}
		c.setAddresses(addresses)
		if r := v.heard[name]; r.ID != 0 && !v.foreign(r) {
			m.byID[r.ID] = c
		}
	}
}

// send queues a message, and reports false if its node is away or far behind.
func (m *mesh) send(message *pb.Message) bool {
	m.mu.Lock()
	c := m.byID[message.GetTo()]
	m.mu.Unlock()
	return c != nil && c.send(message)
}

func (m *mesh) dial(ctx context.Context, node string, kind byte) (net.Conn, error) {
	m.mu.Lock()
	c := m.contacts[node]
	m.mu.Unlock()
	if c == nil {
		return nil, fmt.Errorf("node %q is not known here", node)
	}
	return m.cell.options.Endpoint.Dial(ctx, node, c.address(), kind)
}

// serve takes a connection from a node that has proved the secret.
func (m *mesh) serve(conn net.Conn, from string, kind byte) {
	if kind == kindClient {
		m.cell.options.Passed(conn)
		return
	}
	defer hangUp(conn)
	m.mu.Lock()
	if m.ctx.Err() != nil {
		m.mu.Unlock()
		return
	}
	m.running.Add(1)
	m.mu.Unlock()
	defer m.running.Done()
	defer context.AfterFunc(m.ctx, func() { hangUp(conn) })()

	var err error
	switch kind {
	case kindControl, kindEntries:
		err = m.serveStream(conn, inlet{from, kind})
	case kindSnapshot:
		err = m.cell.receiveSnapshot(m.ctx, conn, from)
	}
	m.cell.logger.Debug("a connection from another node ended", "node", from, "kind", kind, "reason", err)
}

func (m *mesh) serveStream(conn net.Conn, in inlet) error {
	var hello report
	if err := readJSON(patient{conn, silence}, &hello); err != nil {
		return err
	}
	if first, heard := m.cell.board.view().heard[in.from]; heard && first.Candidate != hello.Candidate {
		m.namesakes.Do(func() {
			m.cell.logger.Warn("two running nodes have one name, and the second is turned away", "node", in.from, "first", first.Address, "second", conn.RemoteAddr().String())
		})
		return writeJSON(patient{conn, silence}, report{Namesake: true})
	}
	_ = conn.SetReadDeadline(time.Time{}) // The next read reports a closed connection.
	defer m.admit(in, &caller{conn: conn, address: hello.Address})()

	ctx, cancel := context.WithCancel(m.ctx)
	defer cancel()
	m.running.Go(func() {
		defer hangUp(conn)
		m.pulse(ctx, conn)
	})
	var buffer []byte
	for {
		frame, err := readFrame(conn, buffer, maxMessageBytes)
		if err != nil {
			return err
		}
		message, err := decodeMessage(frame)
		if err != nil {
			return err
		}
		if cap(frame) <= maxKeptBytes {
			buffer = frame
		}
		select {
		case m.cell.messages <- message:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// admit replaces the stream that a node had before, and returns how to remove the new one.
func (m *mesh) admit(in inlet, c *caller) (remove func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if old := m.callers[in]; old != nil {
		hangUp(old.conn)
	}
	m.callers[in] = c
	if back := m.contacts[in.from]; back != nil {
		back.hurry()
	}
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.callers[in] == c {
			delete(m.callers, in)
		}
	}
}

func (m *mesh) pulse(ctx context.Context, conn net.Conn) {
	ticker := time.NewTicker(pulseInterval)
	defer ticker.Stop()
	for {
		own, changed := m.cell.board.own()
		if writeJSON(patient{conn, silence}, own) != nil {
			return
		}
		select {
		case <-ticker.C:
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// hangUp closes the socket under TLS, since closing TLS may wait to write.
func hangUp(conn net.Conn) {
	_ = transport.SocketOf(conn).Close() // Nothing that was written matters any more.
}

// distinct returns the addresses that are not empty, each once and in order.
func distinct(addresses []string) (kept []string) {
	for _, address := range addresses {
		if address != "" && !slices.Contains(kept, address) {
			kept = append(kept, address)
		}
	}
	return kept
}
