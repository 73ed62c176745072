package queue

import (
	"encoding/binary"
	"slices"

	"github.com/weftmq/weft/internal/binenc"
)

// maxEpochs bounds a band's record. The entries of an older epoch join the next.
const maxEpochs = 8

// epoch is the stored entries that one run of the broker may have been the first
// to deliver. A store that is restored from a copy gives their numbers to new
// entries, but those get an epoch with another id.
type epoch struct{ through, id uint64 }

// Epoch returns a random id that a stored entry keeps from its first delivery on.
// For a band that the queue lacks, it returns the id of this run. It needs no lock.
func (q *Queue) Epoch(band, seq uint64) uint64 {
	if band < uint64(len(q.bands)) {
		for _, e := range q.bands[band].mark.epochs {
			if seq <= e.through {
				return e.id
			}
		}
	}
	return q.epoch
}

// encodeMark returns the mark, which ends this run's epoch, and then the earlier epochs, newest first.
func (q *Queue) encodeMark(b *band, at uint64) []byte {
	value := binary.AppendUvarint(binary.AppendUvarint(nil, at), q.epoch)
	for _, e := range slices.Backward(b.mark.epochs) {
		value = binary.AppendUvarint(binary.AppendUvarint(value, e.through), e.id)
	}
	return value
}

// decodeEpochs returns, oldest first, the epochs in a mark's record that hold a number up to last.
func decodeEpochs(value []byte, last uint64) (epochs []epoch) {
	for r := binenc.NewReader(value); len(epochs) < maxEpochs; {
		e := epoch{through: min(r.Uvarint(), last), id: r.Uvarint()}
		if r.Err() != nil {
			break
		}
		if n := len(epochs); n > 0 && epochs[n-1].through <= e.through {
			epochs = epochs[:n-1]
		}
		epochs = append(epochs, e)
	}
	slices.Reverse(epochs)
	return epochs
}
