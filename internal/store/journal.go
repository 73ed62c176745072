package store

import (
	"crypto/rand"
	"errors"

	"github.com/weftmq/weft/internal/store/vfs"
)

// writeBufferBytes is the most that is gathered for one write. A batch of more
// than a quarter of it is written from where it lies.
const writeBufferBytes = 256 << 10

const (
	blockBytes     = 4 << 10
	smallSyncBytes = 2 * blockBytes
)

var zeroBlock [blockBytes]byte

// journal appends records to the newest segment. It belongs to one goroutine.
type journal struct {
	dir      directory
	counters *counters

	file      vfs.File // nil when there is no segment to append to.
	salt      uint64
	sizeBytes int64
	end       position // After the last record appended.
	synced    position
	cleared   int64  // How far clearAhead has written.
	buffer    []byte // The bytes before end that are not written yet.
}

// fits reports whether the segment has room for a batch.
func (j *journal) fits(batchBytes int) bool {
	return j.file != nil && int64(j.end.offset)+recordHeaderBytes+int64(batchBytes) <= j.sizeBytes
}

// append adds a record that fits, and returns the offset of batch in it.
func (j *journal) append(term uint64, batch []byte) (uint32, error) {
	if len(j.buffer) >= writeBufferBytes {
		if err := j.write(); err != nil {
			return 0, err
		}
	}
	j.end.index++
	j.end.term = term
	header := recordHeader{term: term, index: j.end.index, length: uint32(len(batch)), synced: j.synced.offset, checksum: checksum(batch)}
	j.buffer = header.appendTo(j.buffer, j.salt)
	j.end.offset += recordHeaderBytes
	offset := j.end.offset
	if len(batch) <= writeBufferBytes/4 {
		j.buffer = append(j.buffer, batch...)
		j.end.offset += header.length
		return offset, nil
	}
	if err := j.write(); err != nil {
		return 0, err
	}
	j.end.offset += header.length
	return offset, j.writeAt(batch, offset)
}

// write hands the buffer to the system, after which it survives the process.
func (j *journal) write() error {
	data := j.buffer
	if j.buffer = j.buffer[:0]; len(data) == 0 {
		return nil
	}
	return j.writeAt(data, j.end.offset-uint32(len(data)))
}

func (j *journal) writeAt(data []byte, offset uint32) error {
	n, err := j.file.WriteAt(data, int64(offset))
	j.counters.writtenBytes.Add(uint64(n))
	return err
}

// sync makes every record durable.
func (j *journal) sync() error {
	if j.synced == j.end {
		return nil
	}
	if err := j.write(); err != nil {
		return err
	}
	if err := j.clearAhead(); err != nil {
		return err
	}
	if err := j.file.Sync(); err != nil {
		return err
	}
	j.counters.syncs.Add(1)
	j.counters.commits.Add(j.end.index - j.synced.index)
	j.synced = j.end
	return nil
}

// clearAhead writes zeros past the end while syncs are small. The first write to
// a preallocated block changes the file's metadata, which doubles the cost of a
// sync; this way one sync pays that for hundreds.
func (j *journal) clearAhead() error {
	end := int64(j.end.offset)
	if j.end.offset-j.synced.offset > smallSyncBytes || end+smallSyncBytes <= j.cleared {
		return nil
	}
	from := max(end, j.cleared)
	for j.cleared = min(from+j.sizeBytes/64, j.sizeBytes); from < j.cleared; {
		// A block at a time, or the system caches them as one unit that each sync walks.
		n, err := j.file.WriteAt(zeroBlock[:min(blockBytes-from%blockBytes, j.cleared-from)], from)
		if err != nil {
			return err
		}
		from += int64(n)
	}
	return nil
}

// cut ends the segment after its last synced record. An error does no harm:
// the next segment's header voids whatever follows that record.
func (j *journal) cut() error {
	j.end, j.buffer = j.synced, j.buffer[:0]
	if j.file == nil {
		return nil
	}
	err := errors.Join(j.file.Truncate(int64(j.synced.offset)), j.file.Close())
	j.file, j.sizeBytes = nil, int64(j.synced.offset)
	return err
}

// start turns a spare file into the next segment. All records must be synced.
func (j *journal) start(id segmentID, spare string, sizeBytes int64) error {
	// Even a failed attempt may leave a header behind that ends the old segment.
	if j.file != nil {
		_ = j.file.Close() // It is synced, so closing can lose nothing.
		j.file = nil
	}
	var salt [8]byte
	_, _ = rand.Read(salt[:]) // It never fails.
	header := segmentHeader{id: id, salt: le.Uint64(salt[:]), firstIndex: j.synced.index + 1}
	path := j.dir.segmentPath(id, false)
	f, err := j.dir.fs.Open(spare)
	if err == nil {
		err = vfs.Publish(j.dir.fs, f, header.appendTo(nil), spare, path)
	}
	if err == nil {
		f, err = j.dir.fs.Open(path)
	}
	if err != nil {
		return errors.Join(err, j.dir.remove(spare), j.dir.remove(path))
	}
	j.file, j.salt, j.sizeBytes = f, header.salt, sizeBytes
	j.synced.segment, j.synced.offset = id, segmentHeaderBytes
	j.end, j.cleared = j.synced, 0
	return nil
}
