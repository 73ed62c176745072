package wire

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"

	"github.com/weftmq/weft/internal/message"
)

// Property names one property of a message.
type Property uint8

// The properties, in wire order.
const (
	ContentType Property = iota
	ContentEncoding
	Headers
	DeliveryMode
	Priority
	CorrelationID
	ReplyTo
	Expiration
	MessageID
	Timestamp
	Type
	UserID
	AppID
	ClusterID

	propertyCount
)

// Persistent is the DeliveryMode of a message that must survive a restart.
const Persistent = 2

const (
	propertyFlagsBytes = 2
	// unknownFlags would announce a fifteenth property or a second word of
	// flags. Passed on, they would make a consumer misread the frame.
	unknownFlags = 1<<(16-propertyCount) - 1
)

var noProperties [propertyFlagsBytes]byte

func (f Property) flag() uint16 { return 0x8000 >> f }

// Properties is a view over a message's raw properties. The zero value has none.
type Properties struct {
	raw   []byte
	flags uint16
	spans [propertyCount]struct{ start, end uint32 } // Of each value, without its length.
}

// Parse checks raw, the header table included, and makes p a view of it. It
// allocates only on error, after which p has no properties.
func (p *Properties) Parse(raw []byte) error {
	p.raw, p.flags = raw, 0
	r := reader{rest: raw}
	flags := r.short()
	if flags&unknownFlags != 0 {
		return fmt.Errorf("%w: properties: unknown flags in %#04x", ErrSyntax, flags)
	}
	for left := flags; left != 0; {
		f := Property(bits.LeadingZeros16(left))
		left &^= f.flag()
		size := len(r.property(f))
		end := len(raw) - len(r.rest)
		p.spans[f].start, p.spans[f].end = uint32(end-size), uint32(end)
	}
	if !r.finished() {
		return r.failure("properties")
	}
	p.flags = flags
	return nil
}

func (r *reader) property(f Property) []byte {
	switch f {
	case Headers:
		return r.rawTable()
	case DeliveryMode, Priority:
		return r.take(1)
	case Timestamp:
		return r.take(8)
	default:
		return r.shortString()
	}
}

// Has reports whether the property is present, even if it is empty.
func (p *Properties) Has(f Property) bool { return p.flags&f.flag() != 0 }

// Get returns a property's bytes without their length, or nil if it is absent.
// The result aliases what Parse was given.
func (p *Properties) Get(f Property) []byte {
	if !p.Has(f) {
		return nil
	}
	span := p.spans[f]
	return p.raw[span.start:span.end:span.end]
}

// Headers returns the header table, which is empty if it is absent.
func (p *Properties) Headers() RawTable { return p.Get(Headers) }

// Persistent reports whether the delivery mode asks for the disk.
func (p *Properties) Persistent() bool { return p.octet(DeliveryMode) == Persistent }

// Priority returns the priority, or 0 if it is absent.
func (p *Properties) Priority() uint8 { return p.octet(Priority) }

func (p *Properties) octet(f Property) uint8 {
	if !p.Has(f) {
		return 0
	}
	return p.raw[p.spans[f].start]
}

// Edit is a change to a message's properties.
type Edit struct {
	// Set gives properties new values, in the form that Get returns: one byte
	// for DeliveryMode and Priority, and eight for Timestamp.
	Set    map[Property][]byte
	Remove []Property

	SetHeaders    message.Table // Each replaces any header of its name, and goes last.
	RemoveHeaders []string
}

// AppendEdited appends raw properties that are p's with the edit applied.
// Whatever the edit does not name keeps its bytes and its order.
func (p *Properties) AppendEdited(dst []byte, e Edit) []byte {
	start := len(dst)
	dst = append(dst, noProperties[:]...)
	var flags uint16
	for f := range propertyCount {
		value, present := e.Set[f]
		if !present && p.Has(f) && !slices.Contains(e.Remove, f) {
			value, present = p.Get(f), true
		}
		if !present && (f != Headers || len(e.SetHeaders) == 0) {
			continue
		}
		flags |= f.flag()
		switch f {
		case Headers:
			dst = e.appendHeaders(dst, value)
		case DeliveryMode, Priority, Timestamp:
			dst = append(dst, value...)
		default:
			dst = appendShortString(dst, value)
		}
	}
	binary.BigEndian.PutUint16(dst[start:], flags)
	return dst
}

func (e *Edit) appendHeaders(dst []byte, headers RawTable) []byte {
	dst, start := beginSized(dst)
	for r := (reader{rest: headers}); len(r.rest) > 0; {
		entry := r.rest
		name := r.shortString()
		r.value()
		if !e.drops(name) {
			dst = append(dst, entry[:len(entry)-len(r.rest)]...)
		}
	}
	return endSized(appendEntries(dst, e.SetHeaders), start)
}

func (e *Edit) drops(header []byte) bool {
	_, replaced := e.SetHeaders[string(header)]
	return replaced || slices.ContainsFunc(e.RemoveHeaders, func(name string) bool { return name == string(header) })
}
