package wire

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"iter"
	"math"
	"net/netip"
)

// The limits of a stored message. Java's client reads both lengths as signed.
const (
	MaxTopicBytes      = math.MaxInt8
	MaxPropertiesBytes = math.MaxInt16
)

const (
	messageMagic = 0xDAA320A7
	hexDigits    = "0123456789ABCDEF"
	offsetDigits = 16

	endOfName     = 1
	endOfProperty = 2
)

// Host is where a message was born or is stored. The zero value is written as 0.0.0.0:0.
type Host = netip.AddrPort

// Message is a message as consumers get it.
type Message struct {
	Topic               string
	Queue               int32
	Offset, Physical    int64 // In its queue, and among all of the broker's.
	Flag, SysFlag       int32
	BornAt, StoredAt    int64
	BornHost, StoreHost Host
	Retries             int32
	Body, Properties    []byte
}

// AppendTo appends the message, whose topic and properties must be within their limits.
func (m *Message) AppendTo(dst []byte) []byte {
	sysFlag := m.SysFlag
	if isIPv6(m.BornHost) {
		sysFlag |= bornOnIPv6
	}
	if isIPv6(m.StoreHost) {
		sysFlag |= storedOnIPv6
	}
	b := be.AppendUint32(be.AppendUint32(dst, 0), messageMagic)
	b = be.AppendUint32(be.AppendUint32(b, crc32.ChecksumIEEE(m.Body)&math.MaxInt32), uint32(m.Queue))
	b = be.AppendUint64(be.AppendUint64(be.AppendUint32(b, uint32(m.Flag)), uint64(m.Offset)), uint64(m.Physical))
	b = appendHost(be.AppendUint64(be.AppendUint32(b, uint32(sysFlag)), uint64(m.BornAt)), m.BornHost)
	b = appendHost(be.AppendUint64(b, uint64(m.StoredAt)), m.StoreHost)
	b = be.AppendUint64(be.AppendUint32(b, uint32(m.Retries)), 0) // The offset of its half, which no client reads.
	b = append(be.AppendUint32(b, uint32(len(m.Body))), m.Body...)
	b = append(append(b, byte(len(m.Topic))), m.Topic...)
	b = append(be.AppendUint16(b, uint16(len(m.Properties))), m.Properties...)
	be.PutUint32(b[len(dst):], uint32(len(b)-len(dst)))
	return b
}

func isIPv6(h Host) bool { return h.Addr().Unmap().Is6() }

func appendHost(dst []byte, h Host) []byte {
	address := h.Addr().As16()
	if isIPv6(h) {
		dst = append(dst, address[:12]...)
	}
	return be.AppendUint32(append(dst, address[12:]...), uint32(h.Port()))
}

// AppendID appends the id of the message at a physical offset.
func AppendID(dst []byte, store Host, physical int64) []byte {
	for _, b := range appendHost(make([]byte, 0, 20), store) {
		dst = append(dst, hexDigits[b>>4], hexDigits[b&15])
	}
	return appendOffset(dst, physical)
}

func appendOffset(dst []byte, physical int64) []byte {
	var digits [offsetDigits]byte
	for i := range digits {
		digits[offsetDigits-1-i] = hexDigits[physical>>(4*i)&15]
	}
	return append(dst, digits[:]...)
}

// Sent is one message of a producer.
type Sent struct {
	Flag             int32
	Body, Properties []byte
}

// CutSent returns the first message of a batch, and what follows it.
func CutSent(batch []byte) (m Sent, rest []byte, err error) {
	const ignoredBytes = 12 // A size that the rest implies, and a magic number and a checksum that clients leave zero.
	r := reader{rest: batch}
	r.bytes(ignoredBytes)
	if m = (Sent{int32(r.number(4)), r.sized(4), r.sized(2)}); r.short {
		return Sent{}, nil, fmt.Errorf("%w batch: a message is cut short", ErrMalformed)
	}
	return m, r.rest, nil
}

// Properties yields each name and value. Like the clients, it passes over a piece that is no property.
func Properties(text []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for rest := text; len(rest) > 0; {
			var property []byte
			property, rest, _ = bytes.Cut(rest, []byte{endOfProperty})
			if i := bytes.IndexByte(property, endOfName); i > 0 && !yield(property[:i], property[i+1:]) {
				return
			}
		}
	}
}

// AppendProperty appends one to a message's others, unless it holds a separator or there is no room for it.
func AppendProperty[S string | []byte](properties []byte, name S, value []byte) []byte {
	if len(name) == 0 || len(properties)+len(name)+len(value)+2 > MaxPropertiesBytes || separates(name) || separates(value) {
		return properties
	}
	return append(append(append(append(properties, name...), endOfName), value...), endOfProperty)
}

func separates[S string | []byte](text S) bool {
	for i := range len(text) {
		if text[i] == endOfName || text[i] == endOfProperty {
			return true
		}
	}
	return false
}
