package amqp091

import (
	"errors"
	"fmt"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
)

// fault is an error that the client is told of. Its code says whether it ends
// the channel or the connection.
type fault struct {
	code  wire.ReplyCode
	text  string
	cause wire.MethodID
	// routine is set if the fault only answers a client's question, and is not worth a warning.
	routine bool
}

func (f *fault) Error() string { return f.code.String() + " - " + f.text }

func fail(code wire.ReplyCode, format string, args ...any) error {
	return &fault{code: code, text: fmt.Sprintf(format, args...)}
}

var replyCodes = map[broker.Fault]wire.ReplyCode{
	broker.NotFound:           wire.NotFound,
	broker.AccessRefused:      wire.AccessRefused,
	broker.Locked:             wire.ResourceLocked,
	broker.PreconditionFailed: wire.PreconditionFailed,
	broker.NotAllowed:         wire.NotAllowed,
	broker.StoreFailed:        wire.ResourceError,
}

// asFault returns nil for an error that cannot be reported, such as a dead socket.
func asFault(err error) *fault {
	if f, ok := errors.AsType[*fault](err); ok {
		return f
	}
	if refusal, ok := errors.AsType[*broker.Error](err); ok {
		return &fault{code: replyCodes[refusal.Fault], text: refusal.Text}
	}
	switch {
	case errors.Is(err, wire.ErrFrameTooLarge), errors.Is(err, wire.ErrBadFrame), errors.Is(err, wire.ErrSyntax):
		return &fault{code: wire.FrameError, text: err.Error()}
	case errors.Is(err, wire.ErrUnknownMethod):
		return &fault{code: wire.NotImplemented, text: err.Error()}
	}
	return nil
}

// probed returns the outcome of a passive declaration. That is the protocol's
// only way to ask whether a thing exists, so "not found" is no one's mistake.
func probed(err error) error {
	if f := asFault(err); f != nil && f.code == wire.NotFound {
		f.routine = true
		return f
	}
	return err
}
