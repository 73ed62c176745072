// Package wire is the codec of OpenWire, the protocol of ActiveMQ Classic.
//
// It does no I/O and knows no broker. The structs and their field order are
// generated from gen/commands.txt; this package adds framing, the two encodings,
// the cache, negotiation, property maps and bodies. Nothing is sized by a length
// that has not been checked against the input, and a serialised Java object is
// only ever bytes.
//
// An empty string and a null one are the same here.
package wire

//go:generate go run ./gen

import (
	"errors"
	"strconv"
	"strings"
)

// The limits of the codec.
const (
	// MaxVersion is the newest version of the protocol.
	MaxVersion = 12
	// MaxDepth bounds the nesting of objects, and of maps and lists.
	MaxDepth = 32
	// MaxObjects bounds the objects in one frame, which take more room decoded than on the wire.
	MaxObjects = 1 << 16
	// MaxStringBytes is the longest string field. The encoder cuts a longer one.
	MaxStringBytes = 1<<16 - 1
	// MaxCacheBytes bounds what a peer can make a Decoder remember.
	MaxCacheBytes = 4 << 20
)

var (
	// ErrMalformed reports bytes that are not OpenWire. A stream cannot go on after it.
	ErrMalformed = errors.New("malformed OpenWire")
	// ErrTooLarge reports a frame, or a body once expanded, that is above its limit.
	ErrTooLarge = errors.New("too large")
)

// Type is the byte that says what an object is.
type Type byte

type typeInfo struct {
	name  string
	since int32
}

func (t Type) String() string {
	if name := types[t].name; name != "" {
		return name
	}
	return "type " + strconv.Itoa(int(t))
}

// In reports whether a version of the protocol has the type.
func (t Type) In(version int32) bool {
	const blobsSince = 3
	return types[t].name != "" && types[t].since <= version && (t != BlobMessage || version >= blobsSince)
}

// IsMessage reports whether t is a kind of Message.
func (t Type) IsMessage() bool { return t >= PlainMessage && t <= BlobMessage }

// hasSpareBit reports whether the tight encoding gives a nested t one more bit, which is never set.
func (t Type) hasSpareBit() bool { return t.IsMessage() || t == TypeWireFormatInfo }

// Object is anything that a frame can hold. Ids and destinations are values, and the rest pointers.
type Object interface {
	Type() Type
	encode(*Encoder)
}

// Header starts every command.
type Header struct {
	CommandID        int32
	ResponseRequired bool
}

// Head returns the header, to read or to set.
func (h *Header) Head() *Header { return h }

// Command is an Object with a Header.
type Command interface {
	Object
	Head() *Header
}

// Throwable is a Java exception. Its stack trace is neither kept nor sent.
type Throwable struct { //nolint:errname // The protocol's own name.
	Class, Message string
	Cause          *Throwable
}

// Error returns what Java's toString would.
func (t *Throwable) Error() string {
	if t.Message == "" {
		return t.Class
	}
	return t.Class + ": " + t.Message
}

// The values of MessageAck.AckType.
const (
	AckDelivered byte = iota
	AckPoison
	AckStandard
	AckRedelivered
	AckIndividual
	AckUnmatched
	AckExpired
)

// The values of TransactionInfo.Operation.
const (
	TxBegin byte = iota
	TxPrepare
	TxCommitOnePhase
	TxCommitTwoPhase
	TxRollback
	TxRecover
	TxForget
	TxEnd
)

// The values of DestinationInfo.Operation.
const (
	AddDestination byte = iota
	RemoveDestination
)

// The values of RemoveInfo.LastDeliveredSequenceID that are not sequences.
const (
	NoneDelivered    = -1
	UnknownDelivered = -2
)

var schemes = map[Type]string{Queue: "queue://", Topic: "topic://", TempQueue: "temp-queue://", TempTopic: "temp-topic://"}

// String returns the name after its kind, as in queue://orders.
func (v Destination) String() string { return schemes[v.Kind] + v.Name }

// Temporary reports whether the destination belongs to a connection.
func (v Destination) Temporary() bool { return v.Kind == TempQueue || v.Kind == TempTopic }

func (v ProducerID) String() string { return joinID(v.ConnectionID, v.SessionID, v.Value) }

func (v ConsumerID) String() string { return joinID(v.ConnectionID, v.SessionID, v.Value) }

// String returns what a Java client gives as the JMSMessageID.
func (v MessageID) String() string {
	switch {
	case v.TextView == "":
		return joinID(v.ProducerID.ConnectionID, v.ProducerID.SessionID, v.ProducerID.Value, v.ProducerSequenceID)
	case strings.HasPrefix(v.TextView, "ID:"):
		return v.TextView
	}
	return "ID:" + v.TextView
}

func joinID(connection string, numbers ...int64) string {
	var room [96]byte
	id := append(room[:0], connection...)
	for _, n := range numbers {
		id = strconv.AppendInt(append(id, ':'), n, 10)
	}
	return string(id)
}

// WindowBytes returns what a message takes from its producer's window.
func (v *Message) WindowBytes() int32 {
	const overheadBytes = 1024
	return int32(overheadBytes + len(v.Content) + len(v.Properties))
}
