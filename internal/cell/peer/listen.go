package peer

import (
	"cmp"
	"crypto/hmac"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/weftmq/weft/internal/pake"
)

const (
	// maxHandshakes bounds the connections that have proved nothing yet.
	maxHandshakes = 1024
	acceptPause   = 100 * time.Millisecond
	// A refused peer is heard out within these bounds, since closing on unread bytes could destroy the refusal.
	lingerTime  = time.Second
	lingerBytes = 16 << 10
)

// Listener accepts the other nodes' connections.
type Listener struct {
	endpoint *Endpoint
	socket   net.Listener
	serve    func(conn net.Conn, from string, kind byte)
	running  sync.WaitGroup

	mu      sync.Mutex
	pending []pending // The oldest first.
	closed  bool
}

// pending is a connection in its handshake.
type pending struct {
	socket  net.Conn
	machine netip.Prefix
}

// Listen calls serve for each connection on which a node has proved the secret,
// on a goroutine of its own. Serve owns conn, a *tls.Conn with no deadline. From
// is the name that the dialler gave itself, which need not be a member's.
func (e *Endpoint) Listen(address string, serve func(conn net.Conn, from string, kind byte)) (*Listener, error) {
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("listening for the cell's nodes: %w", err)
	}
	return e.listenOn(socket, serve), nil
}

func (e *Endpoint) listenOn(socket net.Listener, serve func(net.Conn, string, byte)) *Listener {
	l := &Listener{endpoint: e, socket: socket, serve: serve}
	l.running.Go(l.accept)
	return l
}

// Addr returns the address that is bound.
func (l *Listener) Addr() net.Addr { return l.socket.Addr() }

// Close stops accepting, and ends the handshakes. It leaves alone the connections
// that have completed theirs, and does not wait for serve to begin or end.
func (l *Listener) Close() error {
	l.mu.Lock()
	again := l.closed
	for _, p := range l.pending {
		_ = p.socket.Close()
	}
	l.pending, l.closed = nil, true
	l.mu.Unlock()
	defer l.running.Wait()
	if again {
		return nil
	}
	return l.socket.Close()
}

func (l *Listener) accept() {
	for {
		socket, err := l.socket.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // Most likely no file descriptor is left.
			l.endpoint.complaints.note("cannot accept on the cell's port", l.Addr().String(), fmt.Errorf("%w: %w", errCrowded, err))
			time.Sleep(acceptPause)
		case l.admit(socket):
			l.running.Go(func() { l.handshake(socket) })
		default:
			_ = socket.Close()
		}
	}
}

// admit makes room at the cost of the machine with the most handshakes, so that
// idle connections cannot keep a node out.
func (l *Listener) admit(socket net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return false
	}
	if len(l.pending) >= maxHandshakes {
		counts, most := map[netip.Prefix]int{}, 0
		for _, p := range l.pending {
			counts[p.machine]++
			most = max(most, counts[p.machine])
		}
		oldest := slices.IndexFunc(l.pending, func(p pending) bool { return counts[p.machine] == most })
		dropped := l.pending[oldest].socket
		l.complain(dropped, fmt.Errorf("%w: %d handshakes are under way, and this was the oldest from the machine with the most", errCrowded, maxHandshakes))
		_ = dropped.Close()
		l.pending = slices.Delete(l.pending, oldest, oldest+1)
	}
	l.pending = append(l.pending, pending{socket, pake.MachineOf(socket.RemoteAddr())})
	return true
}

// release reports whether a connection was still pending, and so has not been closed.
func (l *Listener) release(socket net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := len(l.pending)
	l.pending = slices.DeleteFunc(l.pending, func(p pending) bool { return p.socket == socket })
	return len(l.pending) < before
}

func (l *Listener) handshake(socket net.Conn) {
	_ = socket.SetDeadline(time.Now().Add(handshakeTimeout))
	secured := tls.Server(socket, l.endpoint.tls.Load().server)
	greeting, err := l.endpoint.verify(secured)
	if err != nil {
		var claim []slog.Attr
		if greeting.from != "" {
			claim = append(claim, slog.String("claims_to_be", greeting.from))
		}
		l.complain(socket, explain(err, errForeignClient), claim...)
		linger(socket)
	}
	if !l.release(socket) || err != nil {
		_ = socket.Close()
		return
	}
	_ = socket.SetDeadline(time.Time{})
	go l.serve(secured, greeting.from, greeting.kind)
}

func (l *Listener) complain(socket net.Conn, err error, more ...slog.Attr) {
	host, _, _ := net.SplitHostPort(socket.RemoteAddr().String())
	l.endpoint.complaints.note("refused a connection to the cell's port", host, err, more...)
}

func linger(socket net.Conn) {
	if tcp, ok := socket.(*net.TCPConn); ok && tcp.CloseWrite() == nil {
		_ = socket.SetDeadline(time.Now().Add(lingerTime))
		_, _ = io.CopyN(io.Discard, socket, lingerBytes)
	}
}

// verify is the acceptor's part of the handshake. It returns the hello even if that is not proved.
func (e *Endpoint) verify(secured *tls.Conn) (greeting step, err error) {
	session, err := pake.Session(secured, exporterLabel)
	if err != nil {
		return step{}, err
	}
	if greeting, err = readStep(secured, hello); err != nil {
		return step{}, err
	}
	// A pass holds for the two names that it was given for.
	pass := pake.Sign(e.passKey, step{from: greeting.from, to: greeting.to}.subject())
	signed, countersigned := greeting.signatures(pass, session)
	if hmac.Equal(greeting.signature, signed) {
		return greeting, writeStep(secured, step{stage: accepted, signature: countersigned})
	}
	x, err := pake.Begin(secured, exporterLabel, e.secret, greeting.subject())
	if err != nil {
		return greeting, err
	}
	if err := writeStep(secured, step{stage: challenge, share: x.Share}); err != nil {
		return greeting, err
	}
	reply, err := readStep(secured, response)
	switch {
	case err != nil:
		return greeting, err
	case hmac.Equal(reply.signature, signed):
		return greeting, writeStep(secured, step{stage: accepted, signature: countersigned})
	}
	answer, refusal := e.judge(x, greeting, reply, secured.RemoteAddr())
	if refusal == nil {
		answer.pass = pass
	}
	return greeting, cmp.Or(refusal, writeStep(secured, answer))
}

// judge returns the answer to a proof, and why the dialler is refused if it is.
func (e *Endpoint) judge(x *pake.Exchange, greeting, reply step, remote net.Addr) (answer step, refusal error) {
	expected, own, err := x.Proofs(reply.share, false)
	if err != nil {
		return step{stage: refused}, errMalformed
	}
	refund, allowed := e.guesses.Spend(remote)
	switch {
	case !allowed:
		return step{stage: slowed}, errSlowed
	case !hmac.Equal(reply.proof, expected):
		return step{stage: refused}, ErrWrongSecret
	}
	refund()
	if greeting.to != e.name {
		return step{stage: misdirected, from: e.name, proof: own},
			fmt.Errorf("%w: it takes this address for that of %q, but this node is %q; %s", ErrWrongNode, greeting.to, e.name, sameList)
	}
	return step{stage: accepted, proof: own}, nil
}
