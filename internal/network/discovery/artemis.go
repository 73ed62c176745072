package discovery

import (
	"encoding/binary"
	"fmt"
	"net"
	"strconv"
	"strings"
	"unicode/utf16"
)

// Artemis's datagram has no magic number, version or checksum. Integers are big-endian.
//
//	datagram  = string(node id) string(id of this start) int32 connector...
//	connector = string(name) string(factory) int32 parameter...
//	parameter = string(key) type value
const nettyFactory = "org.apache.activemq.artemis.core.remoting.impl.netty.NettyConnectorFactory"

// The types of a parameter.
const (
	boolParameter = iota
	int32Parameter
	int64Parameter
	stringParameter
)

// A string's encoding depends on its number of UTF-16 units.
const (
	leastPackedUnits = 9
	leastLongUnits   = 4095
)

// artemisDatagram is what Weft reads and writes of one. Like Artemis, it keeps
// only the last connector.
type artemisDatagram struct {
	node, start, connector string
	hint
}

func formatUUID(id [16]byte) string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

func (d artemisDatagram) encode() []byte {
	host, port, _ := net.SplitHostPort(d.address)
	parameters := [][2]string{{"host", host}, {"port", port}} // Strings, as those of a URL are.
	if d.tls {
		parameters = append(parameters, [2]string{"sslEnabled", "true"})
	}
	b := binary.BigEndian.AppendUint32(appendString(appendString(nil, d.node), d.start), 1)
	b = binary.BigEndian.AppendUint32(appendString(appendString(b, d.connector), nettyFactory), uint32(len(parameters)))
	for _, p := range parameters {
		b = appendString(append(appendString(b, p[0]), stringParameter), p[1])
	}
	return b
}

// appendString takes fewer than leastLongUnits units, as all names have.
func appendString(b []byte, s string) []byte {
	units := utf16.Encode([]rune(s))
	b = binary.BigEndian.AppendUint32(b, uint32(len(units)))
	if len(units) < leastPackedUnits {
		for _, u := range units {
			b = binary.BigEndian.AppendUint16(b, u)
		}
		return b
	}
	var packed []byte // Not quite UTF-8: each half of a surrogate pair is packed alone.
	for _, u := range units {
		switch {
		case u > 0 && u < 0x80:
			packed = append(packed, byte(u))
		case u < 0x800:
			packed = append(packed, 0xc0|byte(u>>6), 0x80|byte(u)&0x3f)
		default:
			packed = append(packed, 0xe0|byte(u>>12), 0x80|byte(u>>6)&0x3f, 0x80|byte(u)&0x3f)
		}
	}
	return append(binary.BigEndian.AppendUint16(b, uint16(len(packed))), packed...)
}

// decodeArtemis ignores trailing bytes, as Artemis does.
func decodeArtemis(datagram []byte) (d artemisDatagram, ok bool) {
	r := &reader{rest: datagram}
	d.node, d.start = r.string(), r.string()
	for n := r.number(4); n > 0 && !r.failed; n-- {
		d.connector = r.string()
		netty := strings.HasSuffix(r.string(), "NettyConnectorFactory")
		values := map[string]string{"host": "localhost", "port": "61616", "sslEnabled": ""}
		for n := r.number(4); n > 0 && !r.failed; n-- {
			key, value := r.string(), r.value()
			if _, wanted := values[key]; wanted {
				values[key] = value
			}
		}
		d.address, ok = joinAddress(strings.Trim(values["host"], "[]"), values["port"])
		d.tls, ok = strings.EqualFold(values["sslEnabled"], "true"), ok && netty
	}
	return d, ok && !r.failed
}

// reader gives zero values once it has failed.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) take(n uint64) (taken []byte) {
	if r.failed = r.failed || n > uint64(len(r.rest)); !r.failed {
		taken, r.rest = r.rest[:n], r.rest[n:]
	}
	return taken
}

func (r *reader) number(bytes uint64) (n uint64) {
	for _, b := range r.take(bytes) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (r *reader) value() string {
	switch r.number(1) {
	case boolParameter:
		return strconv.FormatBool(r.number(1) != 0)
	case int32Parameter:
		return strconv.FormatUint(r.number(4), 10)
	case int64Parameter:
		return strconv.FormatUint(r.number(8), 10)
	case stringParameter:
		return r.string()
	}
	r.failed = true
	return ""
}

func (r *reader) string() string {
	var units []uint16
	count := r.number(4)
	switch {
	case count < leastPackedUnits:
		units = wideUnits(r.take(2*count), binary.BigEndian)
	case count < leastLongUnits:
		units = packedUnits(r.take(r.number(2)))
	default:
		units = wideUnits(r.take(r.number(4)), binary.LittleEndian)
	}
	r.failed = r.failed || uint64(len(units)) != count
	return string(utf16.Decode(units))
}

func wideUnits(b []byte, order binary.ByteOrder) (units []uint16) {
	for ; len(b) >= 2; b = b[2:] {
		units = append(units, order.Uint16(b))
	}
	return units
}

func packedUnits(b []byte) (units []uint16) {
	for len(b) > 0 {
		unit, size := uint16(b[0]), 1
		switch {
		case b[0] < 0x80:
		case b[0]>>5 == 0b110 && len(b) >= 2:
			unit, size = unit&0x1f<<6|uint16(b[1]&0x3f), 2
		case b[0]>>4 == 0b1110 && len(b) >= 3:
			unit, size = unit<<12|uint16(b[1]&0x3f)<<6|uint16(b[2]&0x3f), 3
		default:
			return nil
		}
		units, b = append(units, unit), b[size:]
	}
	return units
}
