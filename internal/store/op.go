package store

import "math"

type opKind byte

// The operations of a batch, with their fields. Numbers are uvarints, and key,
// value and body carry a uvarint length.
const (
	opPut          opKind = iota + 1 // key, value
	opDelete                         // key
	opDeletePrefix                   // key
	opCreateList                     // list
	opDropList                       // list
	opBody                           // weight, body (its CRC-32C, then its bytes)
	opAppend                         // list, tag
	opMove                           // list, seq, to, tag
	opRemove                         // list, seq, last (8 bytes, so that a run can grow in place)
	opSetTag                         // list, seq, tag
	opReplace                        // list, seq
)

// op is a decoded operation. Only the fields of its kind are meaningful, and
// its slices alias the batch.
type op struct {
	kind           opKind
	list, to       ListID
	seq, last, tag uint64
	weight         uint32
	key, value     []byte
}

// decode reads the next operation of a batch and reports whether it is sound.
func (o *op) decode(d *decoder) bool {
	switch o.kind = opKind(d.byte()); o.kind {
	case opPut:
		o.key, o.value = d.bytes(1, 1+MaxKeyBytes), d.bytes(0, MaxValueBytes)
	case opDelete, opDeletePrefix:
		o.key = d.bytes(1, 1+MaxKeyBytes)
	case opCreateList, opDropList:
		o.list = ListID(d.uvarint())
	case opBody:
		weight := d.uvarint()
		if weight > math.MaxUint32 {
			return false
		}
		o.weight, o.value = uint32(weight), d.bytes(checksumBytes, checksumBytes+MaxBodyBytes)
	case opAppend:
		o.list, o.tag = ListID(d.uvarint()), d.uvarint()
	case opMove:
		o.list, o.seq, o.to, o.tag = ListID(d.uvarint()), d.uvarint(), ListID(d.uvarint()), d.uvarint()
	case opRemove:
		o.list, o.seq, o.last = ListID(d.uvarint()), d.uvarint(), d.uint64()
	case opSetTag:
		o.list, o.seq, o.tag = ListID(d.uvarint()), d.uvarint(), d.uvarint()
	case opReplace:
		o.list, o.seq = ListID(d.uvarint()), d.uvarint()
	default:
		return false
	}
	return !d.bad
}
