package link

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha512"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/pake"
)

// Two running brokers with one identity come from a copied data directory. The
// one that started later is kept out before any of its frames is read, by the
// other or by any neighbour of the other. A broker that has merely restarted is
// told from a copy by asking its former self for an echo.
//
// A broker leaves the network on nobody's word, but only on a testimony: its own
// process id, which is new at each start, sealed by an earlier process with the
// secret in their data directory.

// echoTimeout is how long a link has to show that its peer is alive.
const echoTimeout = 2 * time.Second

var (
	// ErrIsCopy is why a broker has no links once it has found that it is a copy.
	ErrIsCopy = errors.New("another running broker has this broker's identity, so this data directory is a copy; " +
		"stop this broker, run `weft data reset-identity` on its data directory, and give it a name of its own")
	errPeerIsCopy = errors.New("the peer has the identity of a broker that was running before it, so its data directory is a copy; " +
		"it is kept out until `weft data reset-identity` has been run there")
	// errWasCopy is ErrIsCopy as the copy's peers are told it.
	errWasCopy = errors.New("that broker's data directory is a copy, so it is kept out; run `weft data reset-identity` there")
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
	}
	return errPeerIsCopy
}

// testimony shows that the witness was running after another process had started.
type testimony struct {
	Witness identity `json:"witness"`
	Seal    []byte   `json:"seal"`
}

func (e *Endpoint) seal(witness identity, process string) []byte {
	return pake.Sign(e.opts.Secret, fmt.Appendf(nil, "%d %d %q %q", witness.Broker, witness.Started, witness.Process, process))
}

// vouch seals another process, unless this one may have been deposed by it.
func (e *Endpoint) vouch(process string) []byte {
	if process == e.process || !e.stillLeads() {
		return nil
	}
	return e.seal(e.identity(), process)
}

// judge withdraws this broker if a testimony shows that it is the later of two.
func (e *Endpoint) judge(t testimony) error {
	if w := t.Witness; w.Broker == e.opts.ID && w.before(e.identity()) && hmac.Equal(t.Seal, e.seal(w, e.process)) && e.stillLeads() {
		return e.withdraw()
	}
	return nil
}

func (c *Conn) hearTestimony(body string) error {
	var t testimony
	if json.Unmarshal([]byte(body), &t) != nil {
		return errors.New("the peer's testimony is malformed")
	}
	return c.endpoint.judge(t)
}

// withdraw ends all links until the next start, so that the copy cannot slip in
// while the original restarts.
func (e *Endpoint) withdraw() error {
	if !e.withdrawn.Swap(true) {
		e.opts.Logger.Error("leaving the network; this broker's messages stay on its disk", "reason", ErrIsCopy.Error())
		if e.opts.Copied != nil {
			e.opts.Copied()
		}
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
	if err := e.admitSuccessor(ctx, c); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, echoTimeout)
	defer cancel()
	for _, n := range e.Neighbours() {
		other := n.conn
		if other == nil || other.Peer != c.Peer || other.peer.Process == c.peer.Process || c.peer.succeeds(other.peer) {
			continue
		}
		if seal, alive := other.echo(ctx, c.peer.Process); alive {
			if err := turnAwayLater(c, other, seal); err != nil {
				return err
			}
		}
	}
	return nil
}

// turnAwayLater decides between a new link and one whose peer has just sealed the
// newcomer's process. It returns an error if the newcomer is the copy.
func turnAwayLater(c, other *Conn, seal string) error {
	w := other.peer
	if !w.before(c.peer) {
		other.Close(errPeerIsCopy) // It hears the testimony when it comes again.
		return nil
	}
	body, _ := json.Marshal(testimony{identity{Broker: w.Broker, Process: w.Process, Started: w.Started}, []byte(seal)}) // It cannot fail.
	c.sendControl(controlTestimony, string(body))
	return errPeerIsCopy
}

// echo reports whether the peer answers something that is sent only now, and
// returns its seal on another process.
func (c *Conn) echo(ctx context.Context, process string) (seal string, alive bool) {
	word, heard := rand.Text(), make(chan string, 1)
	c.awaited.Store(word, heard)
	defer c.awaited.Delete(word)
	c.sendControl(controlEcho, word+" "+process)
	select {
	case seal = <-heard:
		return seal, true
	case <-c.ended:
	case <-ctx.Done():
	}
	return "", false
}

func (c *Conn) answerEcho(body string) error {
	if c.out.Buffered() > c.maxBuffered {
		return ErrBufferFull
	}
	word, process, _ := strings.Cut(body, " ")
	if seal := c.endpoint.vouch(process); seal != nil {
		c.sendControl(controlEchoReply, word+" "+string(seal))
	}
	return nil
}

func (c *Conn) hearEcho(body string) {
	word, seal, _ := strings.Cut(body, " ")
	if heard, ok := c.awaited.LoadAndDelete(word); ok {
		heard.(chan string) <- seal[:min(len(seal), sha512.Size)]
	}
}
