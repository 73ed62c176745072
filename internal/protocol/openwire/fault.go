package openwire

import (
	"errors"
	"fmt"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
	"github.com/weftmq/weft/internal/selector"
)

// The classes that clients throw. Those of 6.x turn javax into jakarta by themselves.
const (
	jmsException         = "javax.jms.JMSException"
	stateException       = "javax.jms.IllegalStateException"
	formatException      = "javax.jms.MessageFormatException"
	clientIDException    = "javax.jms.InvalidClientIDException"
	destinationException = "javax.jms.InvalidDestinationException"
	selectorException    = "javax.jms.InvalidSelectorException"
	resourceException    = "javax.jms.ResourceAllocationException"
	rolledBackException  = "javax.jms.TransactionRolledBackException"
	ioException          = "java.io.IOException"
	securityException    = "java.lang.SecurityException"
	xaException          = "javax.transaction.xa.XAException"
)

// The error codes of XA.
const (
	xaRolledBack = 100
	xaError      = -3
	xaUnknown    = -4
	xaInvalid    = -5
	xaProtocol   = -6
	xaFailed     = -7
)

func refuse(class, format string, args ...any) error {
	return &wire.Throwable{Class: class, Message: fmt.Sprintf(format, args...)}
}

// refuseXA ends the text with the code, which is where clients look for it.
func refuseXA(code int, format string, args ...any) error {
	return refuse(xaException, "%s. xaErrorCode:%d", fmt.Sprintf(format, args...), code)
}

// Exception returns an error of the broker as the exception that a client expects for it.
func Exception(err error) *wire.Throwable {
	if t, ok := errors.AsType[*wire.Throwable](err); ok {
		return t
	}
	return &wire.Throwable{Class: classOf(err), Message: err.Error()}
}

func classOf(err error) string {
	if refusal, ok := errors.AsType[*broker.Error](err); ok {
		switch refusal.Fault {
		case broker.AccessRefused:
			return securityException
		case broker.NotFound, broker.Locked:
			return destinationException
		case broker.StoreFailed:
			return resourceException
		}
	}
	var badSelector *selector.Error
	switch is := func(target error) bool { return errors.Is(err, target) }; {
	case errors.As(err, &badSelector):
		return selectorException
	case is(destination.ErrClientID):
		return clientIDException
	case is(destination.ErrSchedule):
		return formatException
	case is(destination.ErrInvalid), is(destination.ErrGone), is(destination.ErrNotOwner), is(destination.ErrNoSubscription):
		return destinationException
	}
	return jmsException
}
