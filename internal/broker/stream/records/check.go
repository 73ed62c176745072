package records

import (
	"cmp"
	"fmt"
	"math"
)

// Rules is what a stream asks of a producer's batch.
type Rules struct {
	MaxBytes         int // As it is stored.
	MaxRecordBytes   int // Of one record once it is expanded, unless that is zero.
	NeedsKeys        bool
	Earliest, Latest int64 // The timestamps that a record may have.
	Stamp            int64 // If not zero, it stands for them all.
	Recode           bool  // Store the batch in Codec, whatever it came in.
	Codec            Codec
}

// FaultsError refuses a batch for some of its records. It wraps the first one's fault.
type FaultsError struct {
	error
	Indexes []int32 // Of the first thousand.
}

func (e *FaultsError) Unwrap() error { return e.error }

// Check reads all of what a producer sent to one partition, and returns the batch to
// store: data itself, perhaps amended in place, unless it had to be recoded. What it
// expands is taken off budget, which the batches of one request share.
func Check(data []byte, rules Rules, budget *int) (Batch, error) {
	b, rest, err := Cut(data)
	switch {
	case err != nil:
		return nil, err
	case len(b) > rules.MaxBytes:
		return nil, fmt.Errorf("%w: %d bytes, and max.message.bytes is %d", ErrTooLarge, len(b), rules.MaxBytes)
	case be.Uint32(b[checksumAt:]) != b.checksum():
		return nil, fmt.Errorf("%w: its checksum is wrong", ErrCorrupt)
	case len(rest) > 0:
		return nil, fmt.Errorf("%w: a partition takes one batch in each request", ErrInvalid)
	}
	if err := b.checkHeader(); err != nil {
		return nil, err
	}
	attributes, latest, limit := b.attributes(), int64(math.MinInt64), min(*budget, MaxExpandedBytes)
	be.PutUint16(b[attributesAt:], attributes&(codecMask|transactional)) // The rest are the broker's to set.
	var recoded Batch
	spent := limit // If expanding fails, it may have got that far.
	err = b.expanded(limit, func(data []byte) (err error) {
		spent = len(data)
		if latest, err = b.checkRecords(data, &rules); err == nil && rules.Recode && rules.Codec != b.Codec() {
			recoded = b.withRecords(data, rules.Codec)
		}
		return err
	})
	if b.Codec() != None {
		*budget -= spent
	}
	if err != nil {
		return nil, err
	}
	if recoded != nil {
		if b = recoded; len(b) > rules.MaxBytes {
			return nil, fmt.Errorf("%w: %d bytes in the stream's compression.type, and max.message.bytes is %d", ErrTooLarge, len(b), rules.MaxBytes)
		}
	}
	if rules.Stamp != 0 {
		latest = rules.Stamp
		be.PutUint16(b[attributesAt:], b.attributes()|stamped)
	}
	if b.attributes() != attributes || b.MaxTimestamp() != latest { // Some clients leave that time to the broker.
		be.PutUint64(b[maxTimestampAt:], uint64(latest))
		b.seal()
	}
	return b, nil
}

func (b Batch) checkHeader() error {
	switch p := b.Producer(); {
	case b.Control():
		return fmt.Errorf("%w: only the broker writes control records", ErrInvalid)
	case b.Count() < 1 || int64(b.Count()) != b.Span():
		return fmt.Errorf("%w: it claims %d records over %d offsets", ErrInvalid, b.Count(), b.Span())
	case p.ID >= 0 && (p.Epoch < 0 || p.Sequence < 0):
		return fmt.Errorf("%w: its producer has no epoch or no sequence", ErrInvalid)
	case p.ID < 0 && b.Transactional():
		return fmt.Errorf("%w: it is transactional, and has no producer", ErrInvalid)
	}
	return nil
}

func (b Batch) checkRecords(data []byte, rules *Rules) (latest int64, err error) {
	const maxNamed = 1000
	var refused *FaultsError
	next, latest := int32(0), int64(noTimestamp)
	err = b.each(data, func(r *Record) error {
		if r.Delta != next {
			return fmt.Errorf("%w: record %d has the relative offset %d", ErrInvalid, next, r.Delta)
		} else if err := rules.check(r); err != nil {
			refused = cmp.Or(refused, &FaultsError{error: err})
			if refused.Indexes = append(refused.Indexes, next); len(refused.Indexes) == maxNamed {
				return refused
			}
		}
		next, latest = next+1, max(latest, r.Timestamp)
		return nil
	})
	if err == nil && refused != nil {
		err = refused
	}
	return latest, err
}

const noTimestamp = -1

func (rules *Rules) check(r *Record) error {
	switch {
	case r.Key == nil && rules.NeedsKeys:
		return fmt.Errorf("%w: record %d has no key, which a compacted stream needs", ErrInvalid, r.Delta)
	case rules.Stamp == 0 && r.Timestamp != noTimestamp && (r.Timestamp < rules.Earliest || r.Timestamp > rules.Latest):
		return fmt.Errorf("%w: record %d has %d, and the stream takes %d to %d", ErrTime, r.Delta, r.Timestamp, rules.Earliest, rules.Latest)
	case rules.MaxRecordBytes > 0 && r.Size() > rules.MaxRecordBytes:
		return fmt.Errorf("%w: record %d has %d bytes, and the limit for a message is %d", ErrTooLarge, r.Delta, r.Size(), rules.MaxRecordBytes)
	}
	return nil
}
