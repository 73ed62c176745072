package peer

import (
	"context"
	"crypto/hmac"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/weftmq/weft/internal/pake"
)

const (
	// maxDials bounds the handshakes of one kind with one node. More wait their
	// turn, so that a cell's own nodes never fill an acceptor's maxHandshakes.
	maxDials = 64
	// After each proof that fails, a dialler shows that address none for twice as
	// long. It gives a false node few guesses, and keeps a node with a wrong
	// secret from using up those that its machine is allowed.
	firstPause = 125 * time.Millisecond
	lastPause  = 2 * time.Second
)

type targetKey struct{ name, address string }

// target is what a dialler remembers of a node.
type target struct {
	proving chan struct{} // Held while a proof awaits its answer, so that guesses cannot be made in parallel.

	mu       sync.Mutex
	dials    map[byte]chan struct{} // By kind, so that a crowd of one kind holds up no other.
	pass     []byte
	failure  error // Of the last proof.
	pause    time.Duration
	failedAt time.Time
}

func (e *Endpoint) target(name, address string) *target {
	e.mu.Lock()
	defer e.mu.Unlock()
	key := targetKey{name, address}
	if e.targets[key] == nil {
		e.targets[key] = &target{proving: make(chan struct{}, 1), dials: map[byte]chan struct{}{}}
	}
	return e.targets[key]
}

func (t *target) dialsOf(kind byte) chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.dials[kind] == nil {
		t.dials[kind] = make(chan struct{}, maxDials)
	}
	return t.dials[kind]
}

// currentPass returns the pass, which may be nil, or during a pause the failure that began it.
func (t *target) currentPass() ([]byte, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.failedAt) < t.pause {
		return nil, t.failure
	}
	return t.pass, nil
}

// settle records the outcome of a proof.
func (t *target) settle(pass []byte, failure error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if failure == nil {
		t.pass, t.pause = pass, 0
	} else {
		t.failure, t.failedAt, t.pause = failure, time.Now(), min(max(2*t.pause, firstPause), lastPause)
	}
}

// Dial connects to the node called name, and fails unless that node is at the
// address and knows the secret. Kind is the caller's own, and reaches the other
// end's serve. The connection is a *tls.Conn with no deadline, and outlives ctx.
//
// Failures that come from a wrong setting are logged, once in a while.
func (e *Endpoint) Dial(ctx context.Context, name, address string, kind byte) (net.Conn, error) {
	conn, err := e.dial(ctx, step{stage: hello, kind: kind, from: e.name, to: name}, address)
	if err == nil {
		return conn, nil
	}
	e.complaints.note("cannot connect to a node of the cell", address, err, slog.String("node", name))
	return nil, fmt.Errorf("connecting to node %s at %s: %w", name, address, err)
}

func (e *Endpoint) dial(ctx context.Context, greeting step, address string) (net.Conn, error) {
	if err := checkName(greeting.to); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	t := e.target(greeting.to, address)
	release, err := acquire(ctx, t.dialsOf(greeting.kind))
	if err != nil {
		return nil, err
	}
	defer release()
	if _, err := t.currentPass(); err != nil {
		return nil, err
	}
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	keep := context.AfterFunc(ctx, func() { _ = socket.Close() })
	secured := tls.Client(socket, e.clientFor(address))
	if err = e.greet(ctx, secured, t, greeting); !keep() {
		err = ctx.Err()
	}
	if err != nil {
		_ = socket.Close()
		return nil, explain(err, errForeignServer)
	}
	return secured, nil
}

// clientFor expects a certificate to bear the host that is dialled, unless the settings say otherwise.
func (e *Endpoint) clientFor(address string) *tls.Config {
	client := e.tls.Load().client
	if client.InsecureSkipVerify || client.ServerName != "" {
		return client
	}
	settings := client.Clone()
	settings.ServerName, _, _ = net.SplitHostPort(address)
	return settings
}

// greet is the dialler's part of the handshake.
func (e *Endpoint) greet(ctx context.Context, secured *tls.Conn, t *target, greeting step) error {
	session, err := pake.Session(secured, exporterLabel)
	switch {
	case hungUp(err):
		return errNoTLS
	case err != nil:
		return err
	case secured.ConnectionState().NegotiatedProtocol != protocol:
		return errForeignServer
	}
	tried, err := t.currentPass()
	if err != nil {
		return err
	}
	reply, err := showPass(secured, greeting, greeting, tried, session)
	if err != nil || reply.stage == accepted {
		return err
	}
	release, err := acquire(ctx, t.proving)
	if err != nil {
		return err
	}
	release = sync.OnceFunc(release)
	defer release()
	pass, err := t.currentPass()
	if err != nil {
		return err
	}
	if hmac.Equal(pass, tried) {
		return e.prove(secured, t, greeting, reply.share)
	}
	release() // Another connection has fetched a pass meanwhile.
	if reply, err = showPass(secured, step{stage: response}, greeting, pass, session); err == nil && reply.stage != accepted {
		return errStalePass
	}
	return err
}

// showPass sends a step, signed if there is a pass. The reply is a challenge, or an acceptance that is genuine.
func showPass(secured *tls.Conn, s, greeting step, pass, session []byte) (reply step, err error) {
	var expected []byte
	if pass != nil {
		s.signature, expected = greeting.signatures(pass, session)
	}
	if err := writeStep(secured, s); err != nil {
		return step{}, err
	}
	if reply, err = readStep(secured, challenge, accepted); reply.stage == accepted && (pass == nil || !hmac.Equal(reply.signature, expected)) {
		return step{}, ErrWrongSecret
	}
	return reply, err
}

// prove answers a challenge. Once its proof is out, anything but the acceptor's own counts as a guess.
func (e *Endpoint) prove(secured *tls.Conn, t *target, greeting step, share []byte) error {
	x, err := pake.Begin(secured, exporterLabel, e.secret, greeting.subject())
	if err != nil {
		return err
	}
	own, expected, err := x.Proofs(share, true)
	if err != nil {
		return errMalformed
	}
	var answer step
	if err = writeStep(secured, step{stage: response, share: x.Share, proof: own}); err == nil {
		answer, err = readStep(secured, accepted, misdirected, refused, slowed)
	}
	switch {
	case err != nil:
	case answer.stage == slowed:
		err = errSlowed
	case answer.stage == refused || !hmac.Equal(answer.proof, expected):
		err = ErrWrongSecret
	case answer.stage == misdirected:
		err = fmt.Errorf("%w: the node at this address is %q; %s", ErrWrongNode, answer.from, sameList)
	case len(answer.pass) == 0:
		err = errMalformed
	}
	t.settle(answer.pass, err)
	return err
}
