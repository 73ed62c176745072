package openwire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"syscall"

	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
)

// errLater is what a command's handler returns when it will answer by itself.
var errLater = errors.New("answered later")

// reader is one connection's goroutine. A socket carries one login at a time.
type reader struct {
	server   *Server
	conn     *Conn
	serving  context.Context // Ends when the broker stops.
	prefixes destination.Prefixes
	client   *client
	refused  bool                   // A login failed, so the connection is to end.
	forced   atomic.Pointer[string] // Why the broker has ended it.
	known    func()                 // Ends its time as a stranger.

	// Since the last read: how many commands came, and how many of them were one-way sends.
	commands, oneWay int
}

func (r *reader) run() error {
	defer func() { r.leave(nil) }() // Even after a panic, or its messages would stay unacknowledged.
	r.known = r.server.lobby.enter(r.conn.RemoteAddr(), r.force)
	defer r.known()
	for !r.refused {
		command, err := r.conn.Next()
		switch {
		case err != nil:
			r.lastWords(err.Error())
		case command == nil:
			err = r.fill()
		default:
			err = r.serve(command)
		}
		if err != nil {
			r.explainForced()
			return quietly(err)
		}
	}
	r.conn.linger()
	return nil
}

// quietly turns a client's abrupt end into an ordinary one.
func quietly(err error) error {
	if errors.Is(err, syscall.ECONNRESET) {
		return io.EOF
	}
	return err
}

func (r *reader) fill() error {
	if c := r.client; c != nil {
		c.broker.Flush()
		c.now = 0
	} else if err := r.conn.checkStranger(); err != nil {
		r.lastWords(err.Error())
		return err
	}
	if r.oneWay < r.commands {
		r.oneWay = 0
	}
	r.conn.in.Streamed(r.oneWay)
	r.commands, r.oneWay = 0, 0
	return r.conn.Fill()
}

// serve returns an error only if the connection is to end.
func (r *reader) serve(command wire.Command) error {
	head := *command.Head()
	if r.commands++; isOneWay(command) {
		r.oneWay++
	}
	var err error
	switch command := command.(type) {
	case *wire.BrokerInfo:
		if command.NetworkConnection {
			r.known() // A bridge's handshake has its own deadline.
			return r.handOver(command)
		}
	case *wire.ConnectionInfo:
		r.known()
		err = r.login(command)
		r.refused = err != nil && r.client == nil
	case *wire.ShutdownInfo:
		answer(r.conn, head, nil)
		return io.EOF
	case *wire.RemoveInfo:
		if c := r.client; c != nil && command.ObjectID == c.id {
			r.leave(command)
		} else if c != nil {
			c.remove(command)
		}
	case *wire.FlushCommand, *wire.ConnectionControl, *wire.ControlCommand, *wire.ConnectionError, *wire.Response, *wire.ExceptionResponse:
	default:
		if err = errNoLogin; r.client != nil {
			err = r.client.serve(command)
		}
	}
	if err != errLater { //nolint:errorlint // It is never wrapped, and this runs for each message.
		if err != nil {
			r.report(command, err)
		}
		answer(r.conn, head, err)
	}
	if c := r.client; c != nil && c.overrun != nil {
		return c.awaitRoom()
	}
	return nil
}

// isOneWay reports whether a command is a send that no answer, reply or commit is to follow.
func isOneWay(command wire.Command) bool {
	w, ok := command.(*wire.Message)
	return ok && !w.ResponseRequired && w.TransactionID == nil && w.ReplyTo.Kind == 0
}

var errNoLogin = refuse(stateException, "the connection has not logged in")

func (r *reader) report(command wire.Command, err error) {
	args := []any{"command", command.Type().String(), "client", r.conn.RemoteAddr().String(), "reason", Exception(err).Message}
	if r.client != nil {
		args = append(args, "user", r.client.user)
	}
	r.server.warn("OpenWire command refused", args...)
}

// answer tells of a command's outcome, if it failed or the client wants to know.
func answer(conn *Conn, to wire.Header, err error) {
	switch {
	case to.ResponseRequired && err == nil:
		conn.Send(&wire.Response{CorrelationID: to.CommandID})
	case to.ResponseRequired:
		conn.Send(&wire.ExceptionResponse{CorrelationID: to.CommandID, Exception: Exception(err)})
	case err != nil:
		conn.Send(&wire.ConnectionError{Exception: Exception(err)})
	}
}

func (r *reader) handOver(peer *wire.BrokerInfo) error {
	h := r.server.bridge.Load()
	if h == nil || *h == nil || r.client != nil {
		return fmt.Errorf("the broker %.100q asked for a network bridge, which this connection cannot be", peer.BrokerName)
	}
	(*h)(r.serving, r.conn, peer)
	return io.EOF
}

// leave ends the login, if there is one. goodbye is nil if the client did not ask for that.
func (r *reader) leave(goodbye *wire.RemoveInfo) {
	if c := r.client; c != nil {
		r.client = nil
		c.close(goodbye, r.serving.Err() != nil)
	}
}
