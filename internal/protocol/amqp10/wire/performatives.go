package wire

import (
	"cmp"
	"fmt"
	"math"
	"strings"
)

// OrNull returns nil for a zero value, and otherwise v.
func OrNull[T comparable](v T) any {
	var zero T
	if v == zero {
		return nil
	}
	return v
}

// Error is an error as a peer is told of it.
type Error struct {
	Condition   Symbol
	Description string
	Info        Map
}

func (e *Error) Error() string { return string(e.Condition) + ": " + e.Description }

// Field returns e, which may be nil, for Append. It is short enough for the smallest frame.
func (e *Error) Field() any {
	if e == nil {
		return nil
	}
	const maxDescriptionBytes = 320
	text := strings.ToValidUTF8(e.Description[:min(len(e.Description), maxDescriptionBytes)], "")
	if e.Info == nil {
		return Compose(CodeError, e.Condition, text)
	}
	return Compose(CodeError, e.Condition, text, e.Info)
}

// ParseError returns nil if v is not an error.
func ParseError(v Value) *Error {
	code, fields := v.Described()
	if code != CodeError {
		return nil
	}
	f := fields.Fields()
	return &Error{Condition: Symbol(f.Text()), Description: f.Text()}
}

// Open starts a connection.
type Open struct {
	Container, Hostname                   string
	MaxFrameBytes, ChannelMax, IdleMillis uint32
	Offered, Desired                      Symbols
	Properties                            Value
}

// Parse reads an open's fields.
func (o *Open) Parse(v Value) error {
	f := v.Fields()
	o.Container, o.Hostname = f.Text(), f.Text()
	o.MaxFrameBytes, o.ChannelMax, o.IdleMillis = f.Uint(math.MaxUint32), f.Uint(math.MaxUint16), f.Uint(0)
	_, _ = f.Next(), f.Next() // Locales.
	o.Offered, o.Desired, o.Properties = f.Symbols(), f.Symbols(), f.Next()
	return f.Err()
}

// Compose returns the performative.
func (o *Open) Compose() Composite {
	return Compose(CodeOpen, o.Container, OrNull(o.Hostname), o.MaxFrameBytes, uint16(o.ChannelMax), OrNull(o.IdleMillis),
		nil, nil, o.Offered, o.Desired, o.Properties)
}

// Begin starts a session.
type Begin struct {
	Answers                                      bool // It answers the begin on RemoteChannel.
	RemoteChannel                                uint32
	NextOutgoing, IncomingWindow, OutgoingWindow uint32
	HandleMax                                    uint32
}

// Parse reads a begin's fields.
func (b *Begin) Parse(v Value) error {
	f := v.Fields()
	b.RemoteChannel, b.Answers = f.Optional()
	b.NextOutgoing, b.IncomingWindow, b.OutgoingWindow, b.HandleMax = f.Required(), f.Required(), f.Required(), f.Uint(math.MaxUint32)
	return f.Err()
}

// Compose returns the performative.
func (b *Begin) Compose() Composite {
	var remote any
	if b.Answers {
		remote = uint16(b.RemoteChannel)
	}
	return Compose(CodeBegin, remote, b.NextOutgoing, b.IncomingWindow, b.OutgoingWindow, b.HandleMax)
}

// The sender's settle modes, and the receiver's second one.
const (
	SendUnsettled = 0
	SendSettled   = 1
	SendMixed     = 2
	ReceiveSecond = 1
)

// Attach starts a link.
type Attach struct {
	Name                  string
	Handle                uint32
	Receiver              bool
	SendMode, ReceiveMode uint32
	Source, Target        Value
	InitialCount          uint32
	MaxMessageBytes       uint64
	Offered, Desired      Symbols
	Properties            Value
}

// Parse reads an attach's fields.
func (a *Attach) Parse(v Value) error {
	f := v.Fields()
	a.Name, a.Handle, a.Receiver, a.SendMode, a.ReceiveMode = f.Text(), f.Required(), f.Bool(), f.Uint(SendMixed), f.Uint(0)
	a.Source, a.Target = f.Next(), f.Next()
	_, _ = f.Next(), f.Next() // What is unsettled, for a link that resumes.
	a.InitialCount = f.Uint(0)
	a.MaxMessageBytes, _ = f.Next().Uint()
	a.Offered, a.Desired, a.Properties = f.Symbols(), f.Symbols(), f.Next()
	if a.SendMode > SendMixed || a.ReceiveMode > ReceiveSecond {
		return fmt.Errorf("%w: settle modes %d and %d", ErrMalformed, a.SendMode, a.ReceiveMode)
	}
	return cmp.Or(f.Err(), a.Source.Check(), a.Target.Check())
}

// Compose returns the performative.
func (a *Attach) Compose() Composite {
	var count any
	if !a.Receiver {
		count = a.InitialCount
	}
	return Compose(CodeAttach, a.Name, a.Handle, a.Receiver, uint8(a.SendMode), uint8(a.ReceiveMode), a.Source, a.Target,
		nil, nil, count, OrNull(a.MaxMessageBytes), a.Offered, a.Desired, a.Properties)
}

// Terminus is a source, a target or a coordinator, as its Code says. That is Unknown if there is none.
type Terminus struct {
	Code         Code
	Address      string
	Durable      uint32
	Expiry       Symbol
	Dynamic      bool
	Capabilities Symbols

	// Of a source.
	Distribution           Symbol
	Filter, DefaultOutcome Value
	Outcomes               Symbols
}

// Parse reads a terminus.
func (t *Terminus) Parse(v Value) error {
	code, fields := v.Described()
	f := fields.Fields()
	switch *t = (Terminus{Code: code}); {
	case code == CodeSource || code == CodeTarget:
		t.Address, t.Durable, t.Expiry = f.Text(), f.Uint(0), Symbol(f.Text())
		_, t.Dynamic, _ = f.Next(), f.Bool(), f.Next()
	case code != CodeCoordinator && v != nil:
		return fmt.Errorf("%w: a terminus with the descriptor %#x", ErrMalformed, code)
	}
	if code == CodeSource {
		t.Distribution, t.Filter, t.DefaultOutcome, t.Outcomes = Symbol(f.Text()), f.Next(), f.Next(), f.Symbols()
	}
	t.Capabilities = f.Symbols()
	return f.Err()
}

// Encode returns the terminus for an Attach.
func (t *Terminus) Encode() Value {
	var fields []any
	if t.Code != CodeCoordinator {
		fields = []any{OrNull(t.Address), t.Durable, OrNull(t.Expiry), nil, t.Dynamic, nil}
	}
	if t.Code == CodeSource {
		fields = append(fields, OrNull(t.Distribution), t.Filter, t.DefaultOutcome, t.Outcomes)
	}
	return Append(nil, Composite{t.Code, append(fields, t.Capabilities)})
}
