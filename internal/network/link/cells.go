package link

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/weftmq/weft/internal/transport"
)

// A cell's next leader has the identity and the secret of the last, which may be
// frozen or cut off with its links still open. That is no copy. So a leader seals
// a testimony, or obeys one, only after a commit has shown that it still leads:
// of two leaders of one cell, the earlier cannot commit once the later has begun.

// successorWait is how long a cell's next leader is held up by the echo of the last.
const successorWait = 250 * time.Millisecond

var errDeposed = errors.New("another node of the peer's cell has become its leader")

// Refusing returns a protocol that tells every dialler why it gets no link, for a node that has no broker.
func Refusing(reason string) transport.Protocol {
	return transport.Protocol{Prefix: openingPrefix, Serve: func(ctx context.Context, socket net.Conn, _ transport.Opening) {
		defer abort(socket)
		_, _ = handshake(ctx, socket, func() (*Conn, error) { // The refusal stands, heard or not.
			if _, err := socket.Write(ownOpening()); err != nil {
				return nil, err
			}
			if err := readHandshake(socket, new(hello)); err != nil {
				return nil, err
			}
			return nil, refuse(socket, errors.New(reason))
		})
	}}
}

// succeeds reports whether i claims to lead j's cell after j.
func (i identity) succeeds(j identity) bool {
	return i.Broker == j.Broker && j.Term != 0 && i.Term > j.Term
}

func (e *Endpoint) stillLeads() bool { return e.opts.Leads == nil || e.opts.Leads(e.ctx) }

// challenge closes a link if its peer, which may have been deposed, gives no echo.
// Otherwise it calls alive with the seal. The channel is closed after either.
func (e *Endpoint) challenge(c *Conn, successor identity, alive func(seal string)) <-chan struct{} {
	settled := make(chan struct{})
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ctx.Err() != nil {
		close(settled)
		return settled
	}
	e.running.Go(func() {
		defer close(settled)
		ctx, cancel := context.WithTimeout(e.ctx, echoTimeout)
		defer cancel()
		if seal, answered := c.echo(ctx, successor.Process); answered {
			alive(seal)
		} else if e.ctx.Err() == nil {
			c.Close(errDeposed)
		}
	})
	return settled
}

// admitSuccessor lets a cell's new leader in after a short wait. If a link to an
// earlier one answers even after that, one of the two is a copy and is closed.
func (e *Endpoint) admitSuccessor(ctx context.Context, c *Conn) error {
	ctx, cancel := context.WithTimeout(ctx, successorWait)
	defer cancel()
	var pending []<-chan struct{}
	for _, earlier := range e.predecessors(c.peer) {
		pending = append(pending, e.challenge(earlier, c.peer, func(seal string) {
			if err := turnAwayLater(c, earlier, seal); err != nil {
				c.Close(err)
			}
		}))
	}
	for _, settled := range pending {
		select {
		case <-settled:
		case <-ctx.Done():
		}
	}
	return c.Err()
}

// predecessors lists the links to earlier leaders of a peer's cell.
func (e *Endpoint) predecessors(peer identity) (links []*Conn) {
	for _, n := range e.Neighbours() {
		if n.conn != nil && peer.succeeds(n.conn.peer) {
			links = append(links, n.conn)
		}
	}
	return links
}
