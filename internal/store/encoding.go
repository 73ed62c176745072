package store

import (
	"encoding/binary"
	"hash/crc32"
)

const checksumBytes = 4

var (
	le         = binary.LittleEndian
	be         = binary.BigEndian // For keys, which must sort.
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

// decoder reads fields from data. After the first that is cut short or too
// large, bad is set and every field is zero.
type decoder struct {
	data []byte
	at   int
	bad  bool
}

func (d *decoder) more() bool { return d.at < len(d.data) }

func (d *decoder) fail() { d.at, d.bad = len(d.data), true }

func (d *decoder) byte() byte {
	if !d.more() {
		d.fail()
		return 0
	}
	d.at++
	return d.data[d.at-1]
}

func (d *decoder) uvarint() uint64 {
	v, n := binary.Uvarint(d.data[d.at:])
	if n <= 0 {
		d.fail()
		return 0
	}
	d.at += n
	return v
}

func (d *decoder) varint() int64 {
	v := d.uvarint()
	return int64(v>>1) ^ -int64(v&1)
}

func (d *decoder) uint64() uint64 {
	if len(d.data)-d.at < 8 {
		d.fail()
		return 0
	}
	d.at += 8
	return le.Uint64(d.data[d.at-8:])
}

// bytes reads a length between least and most, and aliases that many bytes.
func (d *decoder) bytes(least, most uint64) []byte {
	n := d.uvarint()
	if n < least || n > most || n > uint64(len(d.data)-d.at) {
		d.fail()
		return nil
	}
	d.at += int(n)
	return d.data[d.at-int(n) : d.at]
}
