package stream

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/broker/stream/records"
)

// Entry is a record in its place.
type Entry struct {
	records.Record
	Partition int32
	Offset    int64
	origin    []byte // What a record cannot say of the message that it was made from.
}

// spareBytes is how far past its limit a read goes to finish a batch, which would otherwise be expanded again.
const spareBytes = 4 << 20

var errEnough = errors.New("enough")

// Entries returns committed records from offset on, and the offset at which to go on. It
// reads about maxBytes, and at least one record. It may find none before the end.
func (p *Partition) Entries(offset int64, maxBytes int) (entries []Entry, next int64, err error) {
	batches, found, err := p.batchesFrom(offset, maxBytes)
	if err != nil {
		return nil, offset, err
	}
	next = found.Next
	if len(batches) == 0 { // Compaction has left nothing before the first open transaction.
		next = max(offset, found.Stable)
	}
	for _, s := range batches {
		if maxBytes < 0 { // They were compressed.
			return entries, s.offset, nil
		} else if s.Control() || s.Transactional() && aborted(found.Aborted, s.Producer().ID, s.offset) {
			continue
		}
		origins := originReader{binenc.NewReader(s.origins), -1, nil}
		err := s.Each(func(r *records.Record) error {
			const entryBytes = 128
			e := Entry{*r, p.index, s.offset + int64(r.Delta), origins.of(r.Delta)}
			switch {
			case e.Offset < offset:
				return nil
			case maxBytes < -spareBytes:
				next = e.Offset
				return errEnough
			case s.Codec() != records.None:
				e.Record = r.Clone()
			}
			entries, maxBytes = append(entries, e), maxBytes-entryBytes-r.Size()
			return nil
		})
		if errors.Is(err, errEnough) {
			break
		} else if err != nil {
			return nil, offset, err
		}
	}
	return entries, next, nil
}

// batchesFrom returns copies of those before the first open transaction.
func (p *Partition) batchesFrom(offset int64, maxBytes int) (batches []stored, found Fetched, err error) {
	found, err = p.read(Request{Offset: offset, MaxBytes: maxBytes, Whole: true, Committed: true}, func(int) { batches = nil }, func(s stored) error {
		s.Batch, s.origins = bytes.Clone(s.Batch), bytes.Clone(s.origins)
		batches = append(batches, s)
		return nil
	})
	return batches, found, err
}

// The origins that follow a stored batch are pairs of a record's delta and its origin, in order.
func appendOrigin(dst []byte, delta int32, origin []byte) []byte {
	return binenc.AppendString(binary.AppendUvarint(dst, uint64(delta)), origin)
}

type originReader struct {
	rest   binenc.Reader
	delta  int32
	origin []byte
}

// of must be asked for rising deltas.
func (o *originReader) of(delta int32) []byte {
	for o.delta < delta && o.rest.Err() == nil {
		o.delta, o.origin = int32(o.rest.Uvarint()), o.rest.Bytes()
	}
	if o.delta != delta {
		return nil
	}
	return o.origin
}
