package destination

import (
	"errors"
	"fmt"
)

// The refusals of this package, each wrapped with its particulars. A refused
// permission is a *broker.Error, and a bad selector a *selector.Error.
var (
	ErrInvalid        = errors.New("invalid destination")
	ErrUnknown        = fmt.Errorf("%w: it does not exist", ErrInvalid) // And the settings forbid making it.
	ErrGone           = errors.New("the temporary destination does not exist")
	ErrNotOwner       = errors.New("the temporary destination belongs to another connection")
	ErrInUse          = errors.New("in use")
	ErrClientID       = errors.New("invalid client id")
	ErrNoSubscription = errors.New("no such durable subscription")
	ErrSchedule       = errors.New("invalid schedule")
	ErrUnsupported    = errors.New("not supported")
)
