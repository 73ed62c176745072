package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
)

// Foreign tries another vendor's protocol at an address that did not answer as
// Weft. It calls dial for a new connection, with TLS if the target has it, and
// returns a function that serves that connection until it ends, and says why.
// If the peer does not speak that protocol either, it returns nil and no error.
type Foreign func(ctx context.Context, key string, dial func() (net.Conn, error)) (serve func() error, err error)

var (
	errUnknownOpening = errors.New("the peer is not Weft")
	// ErrOpenWire reports a peer that has begun as ActiveMQ does.
	ErrOpenWire = fmt.Errorf("%w: it speaks OpenWire, as ActiveMQ does", errUnknownOpening)
)

// connectForeign follows a handshake that failed with refusal. A port that
// detects protocols says nothing to one that it does not know, and closes.
// No other protocol is tried with a password that may only be proved.
func (d *dialler) connectForeign(target Target, refusal error) (serve func() error, err error) {
	foreign := d.endpoint.opts.Foreign
	if foreign == nil || target.Trust.Login != SendPassword || !errors.Is(refusal, errUnknownOpening) && !errors.Is(refusal, errPeerClosed) {
		return nil, refusal
	}
	serve, err = foreign(d.ctx, target.key(), func() (net.Conn, error) { return d.endpoint.dial(d.ctx, target) })
	if serve == nil {
		return nil, cmp.Or(err, refusal)
	}
	bridged := serve
	return func() error { return d.endpoint.while(&Neighbour{Address: d.target.Address}, bridged) }, err
}

func (e *Endpoint) dial(ctx context.Context, target Target) (net.Conn, error) {
	if e.withdrawn.Load() {
		return nil, ErrIsCopy
	}
	ctx, cancel := context.WithTimeout(ctx, ConnectTimeout)
	defer cancel()
	socket, err := e.opts.Dial(ctx, target.Address)
	if err != nil {
		return nil, fmt.Errorf("cannot connect: %w", plain(err))
	}
	return target.secure(socket), nil
}

// Reason words an error of a foreign connection as those of links are: the same
// for each cause, short, and safe to show.
func Reason(err error) string { return printable(plain(err).Error()) }
