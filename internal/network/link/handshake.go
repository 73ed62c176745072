package link

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/network/routing"
	"github.com/weftmq/weft/internal/transport"
)

const (
	// Version is the protocol version, which both ends must share.
	Version = 1
	// HandshakeTimeout is how long a connection has to become a link.
	HandshakeTimeout = 5 * time.Second

	openingPrefix     = "WEFT"
	mechanismPassword = "password"
)

var errHandshakeTimeout = fmt.Errorf("the peer did not finish the handshake within %v", HandshakeTimeout)

// The handshake's frames are JSON, so that a later version can add fields.
type (
	identity struct {
		Broker routing.BrokerID `json:"broker"`
		Name   string           `json:"name"`
	}
	hello struct {
		identity
		Process   string         `json:"process"`
		Link      routing.LinkID `json:"link"`
		Mechanism string         `json:"mechanism"`
		User      string         `json:"user"`
		Secret    []byte         `json:"secret"`
	}
	answer struct {
		identity
		Refusal string `json:"refusal,omitempty"`
	}
)

func (i identity) check() error {
	if i.Broker == 0 || len(i.Name) > routing.MaxNameBytes {
		return errors.New("the peer's identity is not valid")
	}
	return nil
}

func (e *Endpoint) identity() identity { return identity{Broker: e.opts.ID, Name: e.opts.Name} }

func ownOpening() []byte { return binary.BigEndian.AppendUint32([]byte(openingPrefix), Version) }

func versionOf(opening transport.Opening) uint32 {
	return binary.BigEndian.Uint32(opening[len(openingPrefix):])
}

// handshake runs one end's part, and ends it when time is up or ctx is done.
func handshake(ctx context.Context, socket net.Conn, part func() (*Conn, error)) (*Conn, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, HandshakeTimeout, errHandshakeTimeout)
	defer cancel()
	spare := context.AfterFunc(ctx, func() { abort(socket) })
	c, err := part()
	if !spare() {
		return nil, context.Cause(ctx)
	}
	if err == nil {
		return c, nil
	}
	if err = plain(err); errors.Is(err, errPeerClosed) {
		err = fmt.Errorf("%w during the handshake; check that the port is Weft's, and that both ends use TLS or neither", err)
	}
	return nil, err
}

// greet is the dialler's part. It sends the password only to a peer that has
// answered as Weft.
func (e *Endpoint) greet(socket net.Conn, target Target) (*Conn, error) {
	if _, err := socket.Write(ownOpening()); err != nil {
		return nil, err
	}
	var opening transport.Opening
	if n, err := io.ReadFull(socket, opening[:]); err != nil && n == 0 {
		return nil, err
	}
	if string(opening[:len(openingPrefix)]) != openingPrefix {
		return nil, errNotWeft(socket, opening)
	}
	if v := versionOf(opening); v != Version {
		return nil, errVersion(v)
	}
	h := hello{
		identity: e.identity(), Process: e.process, Link: routing.LinkID(1 + rand.Uint64N(math.MaxUint64)),
		Mechanism: mechanismPassword, User: target.User, Secret: []byte(target.Password),
	}
	if err := writeHandshake(socket, h); err != nil {
		return nil, err
	}
	var a answer
	if err := readHandshake(socket, &a); err != nil {
		return nil, err
	}
	if a.Refusal != "" {
		return nil, fmt.Errorf("refused: %s", printable(a.Refusal))
	}
	if err := a.check(); err != nil {
		return nil, err
	}
	c := e.newConn(socket, h.Link, a.identity)
	c.Key = target.key()
	return c, nil
}

func errNotWeft(socket net.Conn, opening transport.Opening) error {
	const tlsAlert, tlsMajorVersion = 21, 3
	if _, secured := socket.(*tls.Conn); !secured && opening[0] == tlsAlert && opening[1] == tlsMajorVersion {
		return errors.New("the peer expects TLS")
	}
	if string(opening[:4]) == "AMQP" {
		return errors.New("the peer is not Weft: it is another AMQP broker")
	}
	return errUnknownOpening
}

func errVersion(theirs uint32) error {
	return fmt.Errorf("the peer speaks version %d of the link protocol, and this broker version %d", theirs, Version)
}

// accept is the acceptor's part.
func (e *Endpoint) accept(socket net.Conn, opening transport.Opening) (*Conn, error) {
	if _, err := socket.Write(ownOpening()); err != nil {
		return nil, err
	}
	if v := versionOf(opening); v != Version {
		return nil, errVersion(v)
	}
	var h hello
	if err := readHandshake(socket, &h); err != nil {
		return nil, err
	}
	user, err := e.admit(h, socket.RemoteAddr())
	if err != nil {
		_ = writeHandshake(socket, answer{Refusal: printable(err.Error())}) // The refusal stands, heard or not.
		return nil, err
	}
	if err := writeHandshake(socket, answer{identity: e.identity()}); err != nil {
		return nil, err
	}
	c := e.newConn(socket, h.Link, h.identity)
	c.User = user
	return c, nil
}

// admit says nothing about this broker to a peer that has not logged in.
func (e *Endpoint) admit(h hello, remote net.Addr) (*auth.User, error) {
	if h.Mechanism != mechanismPassword {
		return nil, fmt.Errorf("the login mechanism %.40q is not supported; use %q", h.Mechanism, mechanismPassword)
	}
	user, err := e.opts.Users.Login(h.User, string(h.Secret), remote)
	switch {
	case err != nil:
		return nil, err
	case !user.HasTag(auth.TagLink):
		return nil, fmt.Errorf("user %q lacks the tag %q", user.Name(), auth.TagLink)
	case h.Link == 0:
		return nil, errors.New("the link has no id")
	case h.Process == e.process:
		return nil, errors.New("the address leads back to this same broker")
	case h.Broker == e.opts.ID:
		return nil, errors.New("both brokers have the same identity, so one data directory is a copy of the other; " +
			"give one of them an empty data directory")
	}
	return user, h.check()
}

func writeHandshake(w io.Writer, frame any) error {
	payload, err := json.Marshal(frame)
	if err != nil {
		return err
	}
	if len(payload) > maxControlBytes {
		return fmt.Errorf("the names and the password are too long: the handshake is limited to %d bytes", maxControlBytes)
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(payload))), payload...))
	return err
}

// readHandshake reads no byte past the frame, for the link's frames follow it.
func readHandshake(r io.Reader, frame any) error {
	var header [headerBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size > maxControlBytes {
		return fmt.Errorf("handshake %w", errTooLarge(int(size), maxControlBytes))
	}
	payload := make([]byte, size)
	if _, err := io.ReadFull(r, payload); err != nil {
		return err
	}
	if json.Unmarshal(payload, frame) != nil { // Its error could quote the password.
		return errors.New("the peer's handshake is malformed")
	}
	return nil
}
