package store

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
)

// Limits of a batch. Past one, Commit fails with ErrInvalid.
const (
	MaxKeyBytes   = 32000
	MaxValueBytes = 256 << 20
	MaxBodyBytes  = 256 << 20
	MaxBatchBytes = 1 << 30
)

// maxKeptBatchBytes is the largest buffer that Reset keeps for reuse.
const maxKeptBatchBytes = 4 << 20

// ListID names a list. It is never 0.
type ListID uint64

// Table names a key-value table. Each belongs to one package, and docs/storage.md
// lists the numbers that are taken.
type Table uint8

// Slot names an Append or Move within its batch. It is never 0.
type Slot int32

// Chain links batches so that none succeeds after an earlier one has failed.
// The zero value is ready. A failed chain stays failed.
type Chain struct {
	err error // Only the writer touches it.
}

// Batch is a sequence of operations that take effect together, in order, or not
// at all. It copies what it is given. The zero value is ready.
type Batch struct {
	data    []byte
	seqs    []uint64 // By slot, from 1. Filled in by the applier.
	chains  [2]*Chain
	err     error
	hasBody bool

	// The last removal, which the next may extend if it still ends data.
	runList ListID
	runLast uint64
	runEnd  int
}

// Reset empties the batch and takes it off its chains.
func (b *Batch) Reset() {
	if cap(b.data) > maxKeptBatchBytes {
		*b = Batch{}
		return
	}
	*b = Batch{data: b.data[:0], seqs: b.seqs[:0]}
}

// Empty reports whether no operation was added.
func (b *Batch) Empty() bool { return len(b.data) == 0 && b.err == nil }

// Size returns the encoded size of the operations in bytes.
func (b *Batch) Size() int { return len(b.data) }

// Follow puts the batch on a chain.
func (b *Batch) Follow(c *Chain) { b.chains[0] = c }

// AlsoFollow puts the batch on a second chain, for a layer beneath the one that may call Follow.
func (b *Batch) AlsoFollow(c *Chain) { b.chains[1] = c }

// chainErr returns why an earlier batch on one of its chains failed, if one has.
func (b *Batch) chainErr() error {
	for _, c := range b.chains {
		if c != nil && c.err != nil {
			return c.err
		}
	}
	return nil
}

// breakChains does nothing if err is nil.
func (b *Batch) breakChains(err error) {
	for _, c := range b.chains {
		if c != nil && c.err == nil {
			c.err = err
		}
	}
}

// Put sets a key's value.
func (b *Batch) Put(t Table, key, value []byte) {
	if b.within("value", len(value), MaxValueBytes) && b.addKey(opPut, t, key) {
		b.data = append(binary.AppendUvarint(b.data, uint64(len(value))), value...)
	}
}

// Delete removes a key.
func (b *Batch) Delete(t Table, key []byte) { b.addKey(opDelete, t, key) }

// DeletePrefix removes every key that starts with prefix.
func (b *Batch) DeletePrefix(t Table, prefix []byte) { b.addKey(opDeletePrefix, t, prefix) }

// CreateList creates an empty list, unless it exists.
func (b *Batch) CreateList(id ListID) {
	if id == 0 || id == math.MaxUint64 {
		b.fail("%d is not a list id", id)
		return
	}
	b.add(opCreateList, uint64(id))
}

// DropList removes a list and its entries.
func (b *Batch) DropList(id ListID) { b.add(opDropList, uint64(id)) }

// Body adds head followed by rest as one body, for the Appends that follow. It
// is stored once, however many they are. Each adds weight to its list's total.
func (b *Batch) Body(head, rest []byte, weight uint32) {
	size := len(head) + len(rest)
	if !b.within("body", size, MaxBodyBytes) || !b.within("batch", len(b.data)+size, MaxBatchBytes) {
		return
	}
	b.add(opBody, uint64(weight), uint64(checksumBytes+size))
	if cap(b.data)-len(b.data) < checksumBytes+size {
		// Doubling copies a growing batch far less often than append would.
		b.data = slices.Grow(b.data, max(checksumBytes+size, min(len(b.data), maxKeptBatchBytes/4)))
	}
	at := len(b.data)
	b.data = append(append(append(b.data, 0, 0, 0, 0), head...), rest...)
	le.PutUint32(b.data[at:], checksum(b.data[at+checksumBytes:]))
	b.hasBody = true
}

// Append adds an entry for the latest Body to the end of a list, if the list
// exists. Entries are numbered from 1 when the batch is applied; see Seq.
func (b *Batch) Append(list ListID, tag uint64) Slot {
	if !b.hasBody {
		b.fail("Append before any Body")
	}
	b.add(opAppend, uint64(list), tag)
	return b.newSlot()
}

// Replace makes the latest Body, with its weight, that of an entry, if the entry exists.
func (b *Batch) Replace(list ListID, seq uint64) {
	if !b.hasBody {
		b.fail("Replace before any Body")
	}
	b.add(opReplace, uint64(list), seq)
}

// Move takes an entry out of one list and appends it to another, or the same,
// with a new tag. It has no effect if the entry or the target is missing.
func (b *Batch) Move(from ListID, seq uint64, to ListID, tag uint64) Slot {
	b.add(opMove, uint64(from), seq, uint64(to), tag)
	return b.newSlot()
}

// Remove removes an entry, if it exists.
func (b *Batch) Remove(list ListID, seq uint64) { b.RemoveRange(list, seq, seq) }

// RemoveRange removes the entries from first to last inclusive. Calls for
// adjoining ranges are stored as one.
func (b *Batch) RemoveRange(list ListID, first, last uint64) {
	if first > last {
		return
	}
	if b.runEnd > 0 && b.runEnd == len(b.data) && list == b.runList && first > 0 && first-1 == b.runLast {
		b.data = b.data[:len(b.data)-8]
	} else {
		b.add(opRemove, uint64(list), first)
	}
	b.data = le.AppendUint64(b.data, last)
	b.runList, b.runLast, b.runEnd = list, last, len(b.data)
}

// SetTag changes an entry's tag, if the entry exists.
func (b *Batch) SetTag(list ListID, seq, tag uint64) { b.add(opSetTag, uint64(list), seq, tag) }

// Seq returns the number that an Append or Move gave its entry, or 0 if it had
// no effect. It is valid from the batch's done(nil) until Reset.
func (b *Batch) Seq(slot Slot) uint64 {
	if slot == 0 {
		return 0
	}
	return b.seqs[slot-1]
}

func (b *Batch) newSlot() Slot {
	b.seqs = append(b.seqs, 0)
	return Slot(len(b.seqs))
}

func (b *Batch) add(kind opKind, numbers ...uint64) {
	b.data = append(b.data, byte(kind))
	for _, n := range numbers {
		b.data = binary.AppendUvarint(b.data, n)
	}
}

// addKey writes the table as the key's first byte, as the checkpoint holds it.
func (b *Batch) addKey(kind opKind, t Table, key []byte) bool {
	if !b.within("key", len(key), MaxKeyBytes) {
		return false
	}
	b.add(kind, uint64(1+len(key)))
	b.data = append(append(b.data, byte(t)), key...)
	return true
}

func (b *Batch) within(what string, size, limit int) bool {
	if size > limit {
		b.fail("%s of %d bytes, limit %d", what, size, limit)
	}
	return size <= limit
}

// Refuse makes the batch's commit fail, for a caller that finds too late that it must not take effect.
func (b *Batch) Refuse(reason error) { b.err = cmp.Or(b.err, reason) }

func (b *Batch) fail(format string, args ...any) {
	if b.err == nil {
		b.err = fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
	}
}

// validate returns why the batch must not be written, if it must not.
func (b *Batch) validate() error {
	b.within("batch", len(b.data), MaxBatchBytes)
	return b.err
}
