// Package records reads and writes record batches, the form in which a stream
// holds its messages. It is Kafka's format 2, so Kafka's batches are stored and
// served as they come.
//
// What it returns aliases its input. Nothing is sized by a length that has not
// been checked.
package records

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

// Where a batch's fields lie. Numbers are big-endian. The checksum covers all from the attributes on.
const (
	baseOffsetAt    = 0
	lengthAt        = 8 // Of all that follows it.
	leaderEpochAt   = 12
	magicAt         = 16
	checksumAt      = 17
	attributesAt    = 21
	lastDeltaAt     = 23
	baseTimestampAt = 27
	maxTimestampAt  = 35
	producerAt      = 43
	epochAt         = 51
	sequenceAt      = 53
	countAt         = 57

	// HeaderBytes is the size of a batch that has no records.
	HeaderBytes = 61

	magic = 2
)

// The attributes.
const (
	codecMask = 7
	stamped   = 1 << (iota + 2) // The broker's time stands for each record's.
	transactional
	control
)

// The reasons for which a batch is refused. Each is wrapped with its particulars.
var (
	ErrCorrupt  = errors.New("corrupt record batch")
	ErrInvalid  = errors.New("invalid record batch")
	ErrFormat   = errors.New("unsupported record format")
	ErrTooLarge = errors.New("record batch too large")
	ErrTime     = errors.New("timestamp out of range")
)

var (
	be         = binary.BigEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Batch is the bytes of one batch, whose length has been checked.
type Batch []byte

// Cut returns the first batch in data, and what follows it.
func Cut(data []byte) (b Batch, rest []byte, err error) {
	if len(data) > magicAt && data[magicAt] != magic {
		return nil, nil, fmt.Errorf("%w: version %d; only 2, of Kafka 0.11 and later, is read", ErrFormat, data[magicAt])
	} else if len(data) < HeaderBytes {
		return nil, nil, fmt.Errorf("%w: %d bytes are fewer than its header", ErrCorrupt, len(data))
	}
	size := leaderEpochAt + int64(be.Uint32(data[lengthAt:]))
	if size < HeaderBytes || size > int64(len(data)) {
		return nil, nil, fmt.Errorf("%w: it claims %d bytes, and has %d", ErrCorrupt, size, len(data))
	}
	return Batch(data[:size:size]), data[size:], nil
}

// Producer is who wrote a batch, and the number of its first record among theirs.
type Producer struct {
	ID       int64 // Negative if the producer is not idempotent.
	Epoch    int16
	Sequence int32
}

// Nobody is the Producer of a batch whose retries cannot be told.
var Nobody = Producer{-1, -1, -1}

// Producer returns who wrote the batch.
func (b Batch) Producer() Producer {
	return Producer{int64(be.Uint64(b[producerAt:])), int16(be.Uint16(b[epochAt:])), int32(be.Uint32(b[sequenceAt:]))}
}

// Span returns how many offsets the batch takes. After compaction it has fewer records.
func (b Batch) Span() int64 { return int64(int32(be.Uint32(b[lastDeltaAt:]))) + 1 }

// Count returns how many records the batch claims.
func (b Batch) Count() int { return int(int32(be.Uint32(b[countAt:]))) }

// MaxTimestamp returns the latest of the records' times.
func (b Batch) MaxTimestamp() int64 { return int64(be.Uint64(b[maxTimestampAt:])) }

// Codec returns how the records are compressed.
func (b Batch) Codec() Codec { return Codec(b.attributes() & codecMask) }

// Transactional reports whether the batch is part of a transaction, or ends one.
func (b Batch) Transactional() bool { return b.attributes()&transactional != 0 }

// Control reports whether the batch is the broker's own, and so not for applications.
func (b Batch) Control() bool { return b.attributes()&control != 0 }

// Place sets the fields that only the broker knows, which the checksum leaves out.
func (b Batch) Place(baseOffset int64) {
	be.PutUint64(b[baseOffsetAt:], uint64(baseOffset))
	be.PutUint32(b[leaderEpochAt:], 0)
}

func (b Batch) attributes() uint16 { return be.Uint16(b[attributesAt:]) }

func (b Batch) baseTimestamp() int64 { return int64(be.Uint64(b[baseTimestampAt:])) }

func (b Batch) checksum() uint32 { return crc32.Checksum(b[attributesAt:], castagnoli) }

// seal sets the length and the checksum.
func (b Batch) seal() Batch {
	be.PutUint32(b[lengthAt:], uint32(len(b)-leaderEpochAt))
	be.PutUint32(b[checksumAt:], b.checksum())
	return b
}
