package link

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"
)

// Two running brokers with one identity come from a copied data directory. The
// one that started later is kept out before any of its frames is read, by the
// other or by any neighbour of the other. A broker that has merely restarted is
// told from a copy by asking its former self for an echo.

// echoTimeout is how long a link has to show that its peer is alive.
const echoTimeout = 2 * time.Second

// The first byte of a control frame that is no goodbye, since those are printable.
// Only a peer that has said when it started knows them.
const (
	echoRequest = "\x00"
	echoReply   = "\x01"
)

var (
	// ErrIsCopy is why a broker has no links once it has found that it is a copy.
	ErrIsCopy = errors.New("another running broker has this broker's identity, so this data directory is a copy; " +
		"stop this broker, run `weft data reset-identity` on its data directory, and give it a name of its own")
	// errPeerIsCopy is recognised by its text at the other end.
	errPeerIsCopy = errors.New("the peer has the identity of a broker that was running before it, so its data directory is a copy; " +
		"it is kept out until `weft data reset-identity` has been run there")
	// errWasCopy is ErrIsCopy as the copy's peers are told it.
	errWasCopy = errors.New("that broker's data directory is a copy, so it has left the network; run `weft data reset-identity` there")
	// ErrSelf reports an address that is this broker's own.
	ErrSelf = errors.New("the address leads back to this same broker")
)

// forPeer words a reason for the other end.
func forPeer(reason error) string {
	if errors.Is(reason, ErrIsCopy) {
		reason = errWasCopy
	}
	return printable(reason.Error())
}

// before orders two runs of one broker.
func (i identity) before(j identity) bool {
	return i.Started < j.Started || i.Started == j.Started && i.Process < j.Process
}

// meet judges a peer that has logged in and may have this broker's identity.
func (e *Endpoint) meet(peer identity) error {
	switch {
	case peer.Process == e.process:
		return ErrSelf
	case e.withdrawn.Load():
		return ErrIsCopy
	case peer.Broker != e.opts.ID:
		return nil
	case peer.Started != 0 && peer.before(e.identity()):
		return e.withdraw()
	}
	return errPeerIsCopy
}

// withdraw ends all links until the next start, so that the copy cannot slip in
// while the original restarts.
func (e *Endpoint) withdraw() error {
	if !e.withdrawn.Swap(true) {
		e.opts.Logger.Error("leaving the network; this broker's messages stay on its disk", "reason", ErrIsCopy.Error())
		for _, n := range e.Neighbours() {
			if n.conn != nil {
				n.conn.Close(ErrIsCopy)
			}
		}
	}
	return ErrIsCopy
}

// keepOutCopies compares a new link's peer with the neighbours of the same
// identity. It returns an error if that peer is the copy.
func (e *Endpoint) keepOutCopies(ctx context.Context, c *Conn) error {
	ctx, cancel := context.WithTimeout(ctx, echoTimeout)
	defer cancel()
	for _, n := range e.Neighbours() {
		other := n.conn
		switch {
		case other == nil || other.Peer != c.Peer || other.peer.Process == c.peer.Process || other.peer.Started == 0 || c.peer.Started == 0:
		case !other.echoes(ctx):
		case other.peer.before(c.peer):
			return errPeerIsCopy
		default:
			other.Close(errPeerIsCopy)
		}
	}
	return nil
}

// echoes reports whether the peer answers something that is sent only now.
func (c *Conn) echoes(ctx context.Context) bool {
	word, heard := rand.Text(), make(chan struct{})
	c.awaited.Store(word, heard)
	defer c.awaited.Delete(word)
	c.out.Send(appendControl(nil, echoRequest+word))
	select {
	case <-heard:
		return true
	case <-c.ended:
	case <-ctx.Done():
	}
	return false
}

// control acts on a control frame that is not a heartbeat.
func (c *Conn) control(payload string) (goodbye bool, err error) {
	switch kind, word := payload[:1], payload[1:]; {
	case kind == echoRequest && c.out.Buffered() > c.maxBuffered:
		return false, ErrBufferFull
	case kind == echoRequest:
		c.out.Send(appendControl(nil, echoReply+word))
	case kind == echoReply:
		if heard, ok := c.awaited.LoadAndDelete(word); ok {
			close(heard.(chan struct{}))
		}
	case payload == errPeerIsCopy.Error():
		c.Close(ErrIsCopy)
		return true, c.endpoint.withdraw()
	default:
		return true, fmt.Errorf("closed by the peer: %s", printable(payload))
	}
	return false, nil
}
