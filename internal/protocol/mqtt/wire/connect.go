package wire

import "strings"

// Hello is a CONNECT.
type Hello struct {
	Version Version // Set as soon as it is known, even if an error follows.
	// Bridge is Mosquitto's mark, the level's top bit, for a client that is a broker.
	Bridge     bool
	CleanStart bool
	KeepAlive  uint16 // In seconds.
	Properties Properties
	ClientID   []byte

	HasWill bool
	Will    Message

	User, Password []byte
}

// The flags of a CONNECT.
const (
	reservedFlag = 1 << iota
	cleanFlag
	willFlag
	willQoS1Flag
	willQoS2Flag
	willRetainFlag
	passwordFlag
	userFlag
)

// MayOpen reports whether a CONNECT can start with these bytes, of which there is at least one.
func MayOpen(start []byte) bool {
	const leastBodyBytes = 12
	size, width := readVarint(start[1:])
	return start[0] == Connect.first() && (width == 0 || size >= leastBodyBytes)
}

// ParseConnect reads a CONNECT.
func ParseConnect(p Packet) (h Hello, err error) {
	r := p.reader()
	name, level := string(r.binary()), Version(r.number(1))
	v := level & 0x7f
	switch {
	case r.err != nil:
		return h, r.err
	case name != "MQTT" && name != "MQIsdp":
		return h, Fail(Malformed, "CONNECT is for the protocol %.20q", name)
	case v < V31 || level != v && v == V5 || v > V5 || (name == "MQIsdp") != (v == V31):
		return h, Fail(UnsupportedVersion, "%s has no level %d", name, level)
	}
	flags := r.number(1)
	h.Version, h.Bridge, h.CleanStart, h.HasWill = v, level != v, flags&cleanFlag != 0, flags&willFlag != 0
	h.Will.QoS, h.Will.Retain = uint8(flags/willQoS1Flag&3), flags&willRetainFlag != 0
	switch {
	case h.Will.QoS > 2, v != V31 && (flags&reservedFlag != 0 || !h.HasWill && (h.Will.QoS > 0 || h.Will.Retain)):
		r.fail(Malformed, "has flags that are reserved, or contradict each other")
	case flags&(userFlag|passwordFlag) == passwordFlag && v != V5:
		r.fail(Malformed, "has a password and no user name")
	}
	h.KeepAlive, h.Properties, h.ClientID = uint16(r.number(2)), r.properties(v, inConnect), r.name()
	if h.HasWill {
		h.Will.Properties, h.Will.Topic, h.Will.Payload = r.properties(v, inWill), r.name(), r.binary()
		if !IsTopic(h.Will.Topic) {
			r.fail(ProtocolError, "has a will whose topic is empty or holds a wildcard")
		}
	}
	// In 3.1 the packet's length outranks these two flags.
	if flags&userFlag != 0 && (v != V31 || len(r.rest) > 0) {
		h.User = r.name()
	}
	if flags&passwordFlag != 0 && (v != V31 || len(r.rest) > 0) {
		h.Password = r.binary()
	}
	_, named := h.Properties.Get(AuthenticationName)
	if _, data := h.Properties.Get(AuthenticationData); data && !named {
		r.fail(ProtocolError, "has authentication data and no method")
	}
	return h, r.end()
}

// returnCodes holds what a CONNACK could say before MQTT 5.
var returnCodes = map[Reason]byte{
	Success: 0, UnsupportedVersion: 1, InvalidClientID: 2, BadCredentials: 4, NotAuthorized: 5,
	Unavailable: 3, QuotaExceeded: 3, Unspecified: 3,
}

// AppendConnAck appends a CONNACK, or nothing if the version has no code for the reason.
func AppendConnAck(dst []byte, v Version, present bool, reason Reason, ps Properties) []byte {
	var flags byte
	if present && v != V31 {
		flags = 1
	}
	if v == V5 {
		return ps.appendTo(append(appendHeader(dst, ConnAck.first(), 2+varintBytes(len(ps))+len(ps)), flags, byte(reason)))
	}
	if code, ok := returnCodes[reason]; ok {
		return append(appendHeader(dst, ConnAck.first(), 2), flags, code)
	}
	return dst
}

// ParseDisconnect reads a DISCONNECT.
func ParseDisconnect(p Packet, v Version) (Reason, Properties, error) {
	r := p.reader()
	reason, ps := r.verdict(v, inDisconnect)
	return reason, ps, r.end()
}

// The reason codes beside Success that the specification gives each packet.
var reasonsOf = [Auth + 1]string{
	PubAck:     "\x10\x80\x83\x87\x90\x91\x97\x99",
	PubRec:     "\x10\x80\x83\x87\x90\x91\x97\x99",
	PubRel:     "\x92",
	PubComp:    "\x92",
	Disconnect: "\x04\x80\x81\x82\x83\x87\x89\x8b\x8c\x8d\x8e\x8f\x90\x93\x94\x95\x96\x97\x98\x99\x9a\x9b\x9c\x9d\x9e\x9f\xa0\xa1\xa2",
}

// verdict reads a reason and properties, each of which may be left out.
func (r *reader) verdict(v Version, allowed propertySet) (reason Reason, ps Properties) {
	if v == V5 && len(r.rest) > 0 {
		if reason = Reason(r.number(1)); len(r.rest) > 0 {
			ps = r.properties(v, allowed)
		}
		if reason != Success && strings.IndexByte(reasonsOf[r.of], byte(reason)) < 0 {
			r.fail(ProtocolError, "has an unknown reason code")
		}
	}
	return reason, ps
}

// AppendDisconnect appends a DISCONNECT, which a server sends only in MQTT 5.
func AppendDisconnect(dst []byte, reason Reason, ps Properties) []byte {
	if len(ps) == 0 {
		return append(appendHeader(dst, Disconnect.first(), 1), byte(reason))
	}
	return ps.appendTo(append(appendHeader(dst, Disconnect.first(), 1+varintBytes(len(ps))+len(ps)), byte(reason)))
}
