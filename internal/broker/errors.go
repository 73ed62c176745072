package broker

import "fmt"

// Fault is the kind of a refusal. Each protocol maps it to its own code.
type Fault uint8

// The faults.
const (
	NotFound           Fault = iota + 1
	AccessRefused            // The user may not, or no one may.
	Locked                   // It belongs to another connection.
	PreconditionFailed       // The request is wrong, or disagrees with what exists.
	NotAllowed               // The connection cannot go on.
	StoreFailed              // The change could not be made durable.
)

// Error is a refusal. Its text is what RabbitMQ says in the same case, because
// clients match on it.
type Error struct {
	Fault Fault
	Text  string
}

func (e *Error) Error() string { return e.Text }

func refuse(fault Fault, format string, args ...any) error {
	return &Error{fault, fmt.Sprintf(format, args...)}
}

// resource names a queue or an exchange in an error's text.
type resource struct{ kind, name, vhost string }

func (r resource) String() string {
	return fmt.Sprintf("%s '%s' in vhost '%s'", r.kind, r.name, r.vhost)
}

func (r resource) notFound() error { return refuse(NotFound, "no %s", r) }

func (v *VHost) queueNamed(name string) resource { return resource{"queue", name, v.name} }

func (v *VHost) exchangeNamed(name string) resource { return resource{"exchange", name, v.name} }

func (v *VHost) targetNamed(t Target) resource {
	if t.Kind == ToExchange {
		return v.exchangeNamed(t.Name)
	}
	return v.queueNamed(t.Name)
}
