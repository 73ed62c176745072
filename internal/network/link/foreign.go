package link

import (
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

var errUnknownOpening = errors.New("the peer is not Weft")

// connectForeign follows a handshake that failed with refusal. A port that
// detects protocols says nothing to one that it does not know, and closes.
func (d *dialler) connectForeign(target Target, refusal error) (serve func() error, err error) {
	foreign := d.endpoint.opts.Foreign
	if foreign == nil || !errors.Is(refusal, errUnknownOpening) && !errors.Is(refusal, errPeerClosed) {
		return nil, refusal
	}
	serve, err = foreign(d.ctx, target.key(), func() (net.Conn, error) { return d.dial(target) })
	if serve == nil && err == nil {
		err = refusal
	}
	return serve, err
}

func (d *dialler) dial(target Target) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(d.ctx, ConnectTimeout)
	defer cancel()
	socket, err := d.endpoint.opts.Dial(ctx, target.Address)
	if err != nil {
		return nil, fmt.Errorf("cannot connect: %w", plain(err))
	}
	return target.secure(socket), nil
}

// Reason words an error of a foreign connection as those of links are: the same
// for each cause, short, and safe to show.
func Reason(err error) string { return printable(plain(err).Error()) }
