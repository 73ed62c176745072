package wire

import (
	"encoding/binary"
	"fmt"
	"iter"
)

// PropertyID names a property of MQTT 5.
type PropertyID uint8

// The properties that a client may send, and those that this server does.
const (
	PayloadFormat       PropertyID = 0x01
	MessageExpiry       PropertyID = 0x02
	ContentType         PropertyID = 0x03
	ResponseTopic       PropertyID = 0x08
	CorrelationData     PropertyID = 0x09
	SubscriptionID      PropertyID = 0x0b
	SessionExpiry       PropertyID = 0x11
	AssignedClientID    PropertyID = 0x12
	ServerKeepAlive     PropertyID = 0x13
	AuthenticationName  PropertyID = 0x15
	AuthenticationData  PropertyID = 0x16
	RequestProblemInfo  PropertyID = 0x17
	WillDelay           PropertyID = 0x18
	RequestResponseInfo PropertyID = 0x19
	ServerReference     PropertyID = 0x1c
	ReasonString        PropertyID = 0x1f
	ReceiveMaximum      PropertyID = 0x21
	TopicAliasMaximum   PropertyID = 0x22
	TopicAlias          PropertyID = 0x23
	UserProperty        PropertyID = 0x26
	MaximumPacketSize   PropertyID = 0x27
)

// shape is a property's type. Up to 4, it is the width of an integer.
type shape uint8

const (
	varintShape shape = iota + 5
	textShape
	binaryShape
	pairShape
)

var shapes = [256]shape{
	PayloadFormat: 1, RequestProblemInfo: 1, RequestResponseInfo: 1,
	ServerKeepAlive: 2, ReceiveMaximum: 2, TopicAliasMaximum: 2, TopicAlias: 2,
	MessageExpiry: 4, SessionExpiry: 4, WillDelay: 4, MaximumPacketSize: 4,
	ContentType: textShape, ResponseTopic: textShape, AssignedClientID: textShape, AuthenticationName: textShape,
	ServerReference: textShape, ReasonString: textShape,
	SubscriptionID: varintShape, CorrelationData: binaryShape, AuthenticationData: binaryShape, UserProperty: pairShape,
}

// propertySet has a bit for each PropertyID.
type propertySet uint64

func (s propertySet) has(id PropertyID) bool { return s>>id&1 != 0 }

// What each packet may hold.
const (
	anywhere     propertySet = 1 << UserProperty
	forwarded                = anywhere | 1<<PayloadFormat | 1<<ContentType | 1<<ResponseTopic | 1<<CorrelationData
	inPublish                = forwarded | 1<<MessageExpiry | 1<<TopicAlias
	inWill                   = forwarded | 1<<MessageExpiry | 1<<WillDelay
	inAck                    = anywhere | 1<<ReasonString
	inSubscribe              = anywhere | 1<<SubscriptionID
	inDisconnect             = inAck | 1<<SessionExpiry | 1<<ServerReference
	inConnect                = anywhere | 1<<SessionExpiry | 1<<ReceiveMaximum | 1<<MaximumPacketSize | 1<<TopicAliasMaximum |
		1<<RequestResponseInfo | 1<<RequestProblemInfo | 1<<AuthenticationName | 1<<AuthenticationData

	neverZero propertySet = 1<<SubscriptionID | 1<<ReceiveMaximum | 1<<MaximumPacketSize
)

// Properties is a packet's properties as they are on the wire, without their length.
type Properties []byte

// Property is one of them. An integer is in Number, and a string or binary data in Value.
type Property struct {
	ID          PropertyID
	Number      uint32
	Name, Value []byte // Only a UserProperty has a Name.
}

func (r *reader) property() (p Property) {
	p.ID = PropertyID(r.number(1))
	switch s := shapes[p.ID]; s {
	case 0:
		r.fail(Malformed, fmt.Sprintf("cannot have the property %#02x", p.ID))
	case varintShape:
		p.Number = r.varint()
	case textShape:
		p.Value = r.text()
	case binaryShape:
		p.Value = r.binary()
	case pairShape:
		p.Name, p.Value = r.text(), r.text()
	default:
		p.Number = r.number(int(s))
	}
	return p
}

func (r *reader) properties(v Version, allowed propertySet) Properties {
	if v != V5 {
		return nil
	}
	all := r.take(int(r.varint()))
	rest := r.rest
	r.rest = all
	for seen := propertySet(0); len(r.rest) > 0; {
		p := r.property()
		if reason, what := p.check(allowed, seen); reason != Success {
			r.fail(reason, fmt.Sprintf("%s the property %#02x", what, p.ID))
		}
		seen |= 1 << p.ID
	}
	if r.err == nil {
		r.rest = rest
	}
	return all
}

func (p *Property) check(allowed, seen propertySet) (reason Reason, what string) {
	switch {
	case p.ID == SubscriptionID && allowed == inPublish:
		return ProtocolError, "from a client cannot have"
	case !allowed.has(p.ID):
		return Malformed, "cannot have"
	case seen.has(p.ID) && p.ID != UserProperty:
		return ProtocolError, "repeats"
	case p.ID == TopicAlias && p.Number == 0:
		return InvalidAlias, "has a 0 in"
	case neverZero.has(p.ID) && p.Number == 0, shapes[p.ID] == 1 && p.Number > 1:
		return ProtocolError, "has a forbidden value in"
	case (p.ID == ResponseTopic || p.ID == ContentType) && !IsName(p.Value):
		return Malformed, "has a control character or a noncharacter in"
	case p.ID == ResponseTopic && !IsTopic(p.Value):
		return ProtocolError, "has no topic name in"
	}
	return Success, ""
}

// All yields the properties in order, as far as they can be read.
func (ps Properties) All() iter.Seq[Property] {
	return func(yield func(Property) bool) {
		for r := (reader{rest: ps}); len(r.rest) > 0; {
			if p := r.property(); r.err != nil || !yield(p) {
				return
			}
		}
	}
}

// Get returns the first property with this id.
func (ps Properties) Get(id PropertyID) (Property, bool) {
	for p := range ps.All() {
		if p.ID == id {
			return p, true
		}
	}
	return Property{}, false
}

// Number returns an integer property, or fallback if there is none.
func (ps Properties) Number(id PropertyID, fallback uint32) uint32 {
	if p, ok := ps.Get(id); ok {
		return p.Number
	}
	return fallback
}

// With appends a property, whose strings must be within MaxStringBytes.
func (ps Properties) With(p Property) Properties {
	ps = append(ps, byte(p.ID))
	switch s := shapes[p.ID]; s {
	case varintShape:
		return binary.AppendUvarint(ps, uint64(p.Number))
	case textShape, binaryShape:
		return appendString(ps, p.Value)
	case pairShape:
		return appendString(appendString(ps, p.Name), p.Value)
	default:
		for ; s > 0; s-- {
			ps = append(ps, byte(p.Number>>(8*(s-1))))
		}
		return ps
	}
}

// WithNumber appends an integer property.
func (ps Properties) WithNumber(id PropertyID, n uint32) Properties {
	return ps.With(Property{ID: id, Number: n})
}

// AppendForwarded appends those of a message's properties that reach its subscribers unchanged.
func (ps Properties) AppendForwarded(dst []byte) []byte {
	for p := range ps.All() {
		if forwarded.has(p.ID) {
			dst = Properties(dst).With(p)
		}
	}
	return dst
}

func (ps Properties) appendTo(dst []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(ps))), ps...)
}
