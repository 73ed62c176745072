package wire

import "encoding/binary"

// This file holds the performatives that come with every message. None allocates.

// TransferBytes is the most that Transfer.Append writes, without a State.
const TransferBytes = 40

// Transfer starts or continues a delivery.
type Transfer struct {
	Handle, ID, Format     uint32
	HasID                  bool
	Settled, More, Aborted bool
	State                  Value
}

// Parse reads a transfer's fields.
func (t *Transfer) Parse(v Value) error {
	f := v.Fields()
	t.Handle = f.Required()
	t.ID, t.HasID = f.Optional()
	f.Next() // The tag matters only to a link that resumes.
	t.Format, t.Settled, t.More = f.Uint(0), f.Bool(), f.Bool()
	f.Next()
	t.State = f.Next()
	f.Next()
	t.Aborted = f.Bool()
	return f.Err()
}

// Append appends a frame but for its payload, which must follow. The id serves as the tag too.
func (t *Transfer) Append(dst []byte, channel uint16, payloadBytes int) []byte {
	start, count, rare := len(dst), byte(6), t.State != nil || t.Aborted
	if rare {
		count = 10
	}
	dst, sizeAt := openShort(openFrame(dst, channel), CodeTransfer, count)
	dst = appendUint(appendUint(dst, t.Handle), t.ID)
	dst = binary.BigEndian.AppendUint32(append(dst, typeBinary8, 4), t.ID)
	if dst = appendBool(appendBool(appendUint(dst, t.Format), t.Settled), t.More); rare {
		dst = appendBool(append(appendValue(append(dst, typeNull), t.State), typeFalse), t.Aborted)
	}
	return closeFrame(closeShort(dst, sizeAt), start, payloadBytes)
}

// Disposition tells the state of a range of deliveries.
type Disposition struct {
	Receiver    bool // It comes from their receiver.
	First, Last uint32
	Settled     bool
	State       Value
}

// Parse reads a disposition's fields.
func (d *Disposition) Parse(v Value) error {
	f := v.Fields()
	d.Receiver, d.First = f.Bool(), f.Required()
	d.Last, d.Settled, d.State = f.Uint(d.First), f.Bool(), f.Next()
	return f.Err()
}

// Append appends a frame.
func (d *Disposition) Append(dst []byte, channel uint16) []byte {
	start := len(dst)
	dst = AppendDescriptor(openFrame(dst, channel), CodeDisposition)
	list := len(dst)
	dst = appendUint(appendBool(openCompound(dst, typeList8), d.Receiver), d.First)
	dst = appendValue(appendBool(appendOptional(dst, d.Last, d.Last != d.First), d.Settled), d.State)
	return closeFrame(closeCompound(dst, list, 5), start, 0)
}

// Flow tells the windows of a session and, if HasHandle, the credit of one of its links.
type Flow struct {
	NextIncoming, IncomingWindow uint32
	NextOutgoing, OutgoingWindow uint32
	Handle, Count, Credit        uint32
	HasHandle, HasCredit         bool
	Drain, Echo                  bool
	Properties                   Value // Read, and never written.
}

// Parse reads a flow's fields. An absent count is zero, which is where a
// sender's ids and counts must start for this to be right.
func (w *Flow) Parse(v Value) error {
	f := v.Fields()
	w.NextIncoming, w.IncomingWindow, w.NextOutgoing, w.OutgoingWindow = f.Uint(0), f.Required(), f.Required(), f.Required()
	w.Handle, w.HasHandle = f.Optional()
	w.Count = f.Uint(0)
	w.Credit, w.HasCredit = f.Optional()
	f.Next()
	w.Drain, w.Echo, w.Properties = f.Bool(), f.Bool(), f.Next()
	return f.Err()
}

// Append appends a frame.
func (w *Flow) Append(dst []byte, channel uint16) []byte {
	start := len(dst)
	dst, sizeAt := openShort(openFrame(dst, channel), CodeFlow, 10)
	for _, n := range [...]uint32{w.NextIncoming, w.IncomingWindow, w.NextOutgoing, w.OutgoingWindow} {
		dst = appendUint(dst, n)
	}
	for _, n := range [...]uint32{w.Handle, w.Count, w.Credit} {
		dst = appendOptional(dst, n, w.HasHandle)
	}
	dst = appendBool(appendBool(append(dst, typeNull), w.Drain), w.Echo)
	return closeFrame(closeShort(dst, sizeAt), start, 0)
}

// The outcomes that have no fields.
var (
	Accepted = Value(Append(nil, Compose(CodeAccepted)))
	Released = Value(Append(nil, Compose(CodeReleased)))
)

// State is the state of a delivery.
type State struct {
	Outcome       Code // Unknown if it has none yet.
	Transactional bool
	Transaction   []byte

	Error                 Value // Of rejected.
	Failed, Undeliverable bool  // Of modified, like Annotations.
	Annotations           Value
}

// Parse reads a state, which may be nil.
func (s *State) Parse(v Value) error {
	*s = State{}
	code, fields := v.Described()
	if code == CodeTransactional {
		f := fields.Fields()
		s.Transactional, s.Transaction = true, f.Bytes()
		if code, fields = f.Next().Described(); f.Err() != nil {
			return f.Err()
		}
	}
	if code < CodeAccepted || code > CodeModified {
		return nil
	}
	f := fields.Fields()
	if s.Outcome = code; code == CodeRejected {
		s.Error = f.Next()
	} else if code == CodeModified {
		s.Failed, s.Undeliverable, s.Annotations = f.Bool(), f.Bool(), f.Next()
	}
	return f.Err()
}
