package amqp10

import (
	"errors"
	"fmt"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/protocol/amqp10/wire"
	"github.com/weftmq/weft/internal/selector"
)

func fail(condition wire.Symbol, format string, args ...any) *wire.Error {
	return &wire.Error{Condition: condition, Description: fmt.Sprintf(format, args...)}
}

var brokerConditions = map[broker.Fault]wire.Symbol{
	broker.NotFound: wire.NotFound, broker.AccessRefused: wire.UnauthorizedAccess, broker.Locked: wire.ResourceLocked,
	broker.PreconditionFailed: wire.PreconditionFailed, broker.NotAllowed: wire.NotAllowed, broker.StoreFailed: wire.InternalError,
}

var conditions = []struct {
	cause     error
	condition wire.Symbol
}{
	{wire.ErrMalformed, wire.DecodeError}, {wire.ErrFraming, wire.FramingError},
	{destination.ErrInvalid, wire.InvalidField}, {destination.ErrClientID, wire.InvalidField}, {destination.ErrSchedule, wire.InvalidField},
	{destination.ErrGone, wire.NotFound}, {destination.ErrUnknown, wire.NotFound}, {destination.ErrNoSubscription, wire.NotFound},
	{destination.ErrNotOwner, wire.ResourceLocked}, {destination.ErrInUse, wire.ResourceLocked}, {destination.ErrUnsupported, wire.NotImplemented},
}

// asFault returns err as a client is told of it, and whether it is a refusal at
// all, rather than a failure of the connection.
func asFault(err error) (fault *wire.Error, known bool) {
	if err == nil {
		return nil, false
	} else if fault, ok := errors.AsType[*wire.Error](err); ok {
		return fault, true
	} else if refusal, ok := errors.AsType[*broker.Error](err); ok {
		return fail(brokerConditions[refusal.Fault], "%v", err), true
	} else if _, ok := errors.AsType[*selector.Error](err); ok {
		return fail(wire.InvalidField, "%v", err), true
	}
	for _, c := range conditions {
		if errors.Is(err, c.cause) {
			return fail(c.condition, "%v", err), true
		}
	}
	return fail(wire.InternalError, "%v", err), false
}

// errorField returns err, which may be nil, as the field of a performative.
func errorField(err error) any {
	fault, _ := asFault(err)
	return fault.Field()
}

func rejected(err error) wire.Value {
	return wire.Append(nil, wire.Compose(wire.CodeRejected, errorField(err)))
}
