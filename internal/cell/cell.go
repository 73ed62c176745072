package cell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weftmq/weft/internal/cell/peer"
	"github.com/weftmq/weft/internal/chans"
	"github.com/weftmq/weft/internal/store"
)

// Options configures a node.
type Options struct {
	Node  string
	Nodes map[string]string // Addresses by name, with Node among them.
	// Listen is the address to bind; "" is the node's own in Nodes.
	Listen   string
	Endpoint *peer.Endpoint
	Store    store.Options
	Logger   *slog.Logger
	// Lead runs on its own goroutine, for one reign at a time. It opens the broker,
	// calls Ready, waits for Ending, closes the broker and returns.
	Lead func(*Reign) error
	// Passed takes over a connection that another node made with Dial.
	Passed func(net.Conn)

	// kept is how much log is kept for other nodes; the zero value is usualBudgets.
	kept budgets
}

// Cell is one node of a cell.
type Cell struct {
	options  Options
	logger   *slog.Logger
	home     *store.Home
	listener *peer.Listener
	mesh     *mesh
	board    *board

	// To the goroutine that runs the lives.
	messages chan *pb.Message
	calls    chan func(*life) // The life is nil between lives.
	closing  chan struct{}

	// These belong to that goroutine, but state to a life's appender while it runs.
	state   state
	damage  error // Why the node must rebuild itself before it takes part again.
	reigns  uint64
	founded bool // This node has just founded the cell, and is yet to stand.
	// halfInstalled says that the directory may hold parts of two replicas.
	halfInstalled bool

	// operations counts the operators' changes under way, which seating must not undo.
	operations atomic.Int32

	intake intake
	failed chan error
	ended  chan struct{}
	close  func() error
}

// Start locks the data directory and listens. It does not wait for the other nodes.
func Start(options Options) (_ *Cell, err error) {
	address, listed := options.Nodes[options.Node]
	if !listed || len(options.Nodes) > MaxNodes {
		return nil, fmt.Errorf("a cell has up to %d nodes, and %q must be one of them", MaxNodes, options.Node)
	}
	options.kept = cmp.Or(options.kept, usualBudgets)
	c := &Cell{
		options: options, logger: cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		messages: make(chan *pb.Message, 256), calls: make(chan func(*life)), closing: make(chan struct{}),
		failed: make(chan error, 1), ended: make(chan struct{}),
	}
	if c.home, err = store.Claim(options.Store); err != nil {
		return nil, fmt.Errorf("opening the data directory: %w", err)
	}
	if err := c.loadState(); err != nil {
		return nil, errors.Join(err, c.home.Close())
	}
	c.board = newBoard(options.Node, report{
		Address: address, Listed: slices.Sorted(maps.Keys(options.Nodes)), Holds: c.holds(), Candidate: c.state.ID,
	})
	c.mesh = newMesh(c)
	if c.listener, err = options.Endpoint.Listen(cmp.Or(options.Listen, address), c.mesh.serve); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the cell's listener: %w", err), c.home.Close())
	}
	var result error
	go func() {
		defer close(c.ended)
		result = c.run()
	}()
	c.close = sync.OnceValue(func() error {
		close(c.closing)
		<-c.ended
		c.board.close()
		err := c.listener.Close()
		c.mesh.close()
		return errors.Join(result, err, c.home.Close())
	})
	return c, nil
}

func (c *Cell) loadState() (err error) {
	dir := c.options.Store.Dir
	c.state, err = readState(dir)
	switch damage := (*store.DamageError)(nil); {
	case err == nil && c.state.Node == c.options.Node:
		return nil
	case err == nil && (c.state.Logged || c.home.Holds() == store.HoldsReplica):
		return fmt.Errorf("%s is the data directory of node %q, not of %q; each node needs its own", dir, c.state.Node, c.options.Node)
	case err != nil && !errors.As(err, &damage):
		return err
	case err != nil && c.home.Holds() == store.HoldsReplica:
		c.damage = err
		return nil
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		c.logger.Warn("this node takes a new id", "reason", err)
	}
	c.state = newState(c.options.Node)
	return c.state.write(dir)
}

// holds counts a replica that is lost, so that no new cell is founded over its loss.
func (c *Cell) holds() store.Holding {
	if c.state.Logged {
		return store.HoldsReplica
	}
	return c.home.Holds()
}

// Close stops the node. A leader ends its reign cleanly and hands over first.
func (c *Cell) Close() error { return c.close() }

// Failed yields a reason why the node cannot go on. The caller should then Close it.
func (c *Cell) Failed() <-chan error { return c.failed }

func (c *Cell) fail(err error) {
	select {
	case c.failed <- err:
	default:
	}
}

// Dial connects to a node's Options.Passed.
func (c *Cell) Dial(ctx context.Context, node string) (net.Conn, error) {
	return c.mesh.dial(ctx, node, kindClient)
}

var errStopping = errors.New("this node is stopping")

// call runs f on the goroutine that owns Raft, and returns its result.
func (c *Cell) call(ctx context.Context, f func(*life) error) error {
	result := make(chan error, 1)
	select {
	case c.calls <- func(l *life) {
		err := errStopping // In case f ends the life by a panic.
		defer func() { result <- err }()
		err = f(l)
	}:
		return <-result
	case <-c.ended:
		return errStopping
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Cell) isClosing() bool { return chans.IsClosed(c.closing) }
