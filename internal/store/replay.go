package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"

	"github.com/weftmq/weft/internal/store/vfs"
)

const replayChunkBytes = 1 << 20

// replay is a walk along the journal, from the checkpoint's segment to the end.
type replay struct {
	at *position // Moved on past each record.
	// rewind starts at the first record of the checkpoint's segment, not at the checkpoint.
	rewind bool
	// synced is an index up to which the records are known to have been durable.
	synced uint64
	// visit gets each record and where it lies. batch is valid during the call.
	visit func(header recordHeader, batch []byte, at position) error
}

// recoverAll brings the index from the checkpoint to the end of the journal.
func (e *engine) recoverAll() error {
	x := e.index
	return e.recover(replay{at: &x.applied, visit: func(_ recordHeader, batch []byte, at position) error {
		return x.apply(batch, at.segment, at.offset+recordHeaderBytes, nil)
	}})
}

// recover accounts for the journal's files, walks its tail and cuts off a torn end.
func (e *engine) recover(walk replay) error {
	// A killed process may have left renames and deletions that are not durable.
	if err := errors.Join(e.dir.fs.SyncDir(e.dir.root), e.dir.fs.SyncDir(e.dir.journal())); err != nil {
		return err
	}
	x := e.index
	return x.locked(func() error {
		tail, err := e.takeInventory()
		if err != nil {
			return err
		}
		if err := e.replay(tail, walk); err != nil {
			return err
		}
		for id, seg := range x.segments {
			e.lastSegment.Store(max(e.lastSegment.Load(), uint32(id)))
			if seg.refs > 0 && seg.sizeBytes == 0 {
				e.options.Logger.Error("store is missing a segment; reading its messages will fail",
					"file", e.dir.segmentPath(id, seg.isCopy), "messages", seg.refs)
			}
		}
		return nil
	})
}

// takeInventory accounts for the journal's files and returns those to replay.
func (e *engine) takeInventory() (tail []segmentID, err error) {
	files, err := e.dir.fs.List(e.dir.journal())
	if err != nil {
		return nil, err
	}
	start := e.index.applied.segment
	for _, file := range files {
		number, suffix, ok := parseNumbered(file.Name)
		switch {
		case !ok:
		case suffix == journalSuffix || suffix == copySuffix:
			seg := e.index.segment(segmentID(number))
			seg.isCopy, seg.sizeBytes = suffix == copySuffix, file.Size
			if !seg.isCopy && seg.id >= start {
				tail = append(tail, seg.id)
			}
		case suffix == spareSuffix && file.Size == e.options.SegmentBytes:
			e.spares.push(e.dir.numbered(number, suffix))
			e.spares.lastNumber.Store(number)
		case suffix == spareSuffix:
			if err := e.dir.remove(e.dir.numbered(number, suffix)); err != nil {
				return nil, err
			}
		}
	}
	if start != 0 && !slices.Contains(tail, start) {
		return nil, &DamageError{File: e.dir.segmentPath(start, false), Offset: -1, Err: fs.ErrNotExist}
	}
	return tail, nil
}

func (e *engine) replay(tail []segmentID, walk replay) (err error) {
	readers := make([]*segmentReader, len(tail))
	for i, id := range tail {
		if readers[i], err = openSegmentReader(e.dir, id, e.index.segment(id).sizeBytes); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, readers[i].file.Close()) }()
	}
	if walk.rewind && len(readers) > 0 {
		*walk.at = position{index: readers[0].header.firstIndex - 1}
	}
	var buffer []byte
	ends := endIndexes(readers)
	for i, r := range readers {
		if i > 0 && r.header.firstIndex > ends[i] {
			continue // A later leader replaced all of it.
		}
		r.buffer = buffer[:0]
		if err := e.replaySegment(r, ends[i], walk); err != nil {
			return err
		}
		buffer, r.buffer = r.buffer, nil
	}
	if walk.at.index < walk.synced {
		return &DamageError{File: e.dir.journal(), Offset: -1, Err: fmt.Errorf("it ends at record %d, but had reached %d", walk.at.index, walk.synced)}
	}
	return nil
}

// endIndexes returns for each segment the index from which a later one voids its records.
func endIndexes(readers []*segmentReader) []uint64 {
	ends, end := make([]uint64, len(readers)), uint64(math.MaxUint64)
	for i, r := range slices.Backward(readers) {
		ends[i], end = end, min(end, r.header.firstIndex)
	}
	return ends
}

// replaySegment visits the records before endIndex, which must all be there
// unless this is the last segment and endIndex is the largest number.
func (e *engine) replaySegment(r *segmentReader, endIndex uint64, walk replay) error {
	at := walk.at
	if at.segment != r.header.id {
		if r.header.firstIndex != at.index+1 {
			return r.damage(0, fmt.Errorf("starts at record %d, but the journal before it ends at %d", r.header.firstIndex, at.index))
		}
		at.segment, at.offset = r.header.id, segmentHeaderBytes
	}
	synced := at.offset
	for at.index+1 < endIndex {
		header, batch, err := r.record(at.offset, at.index+1)
		if damage := (*DamageError)(nil); errors.As(err, &damage) && endIndex == math.MaxUint64 && at.index >= walk.synced {
			e.index.segment(at.segment).sizeBytes = int64(at.offset)
			return r.endTail(synced, at.offset, damage)
		}
		if err != nil {
			return err
		}
		if err := walk.visit(header, batch, *at); err != nil {
			if damage := (*DamageError)(nil); !errors.As(err, &damage) {
				err = r.damage(at.offset, err)
			}
			return err
		}
		synced = max(synced, header.synced)
		at.offset += recordHeaderBytes + header.length
		at.index, at.term = header.index, header.term
	}
	return nil
}

// segmentReader reads a journal segment forwards, in large chunks.
type segmentReader struct {
	file      vfs.File
	path      string
	header    segmentHeader
	sizeBytes int64
	buffer    []byte
	bufferAt  int64
}

func openSegmentReader(dir directory, id segmentID, sizeBytes int64) (*segmentReader, error) {
	r := &segmentReader{path: dir.segmentPath(id, false), sizeBytes: sizeBytes}
	var err error
	if r.file, err = dir.fs.Open(r.path); err != nil {
		return nil, err
	}
	head, err := io.ReadAll(io.NewSectionReader(r.file, 0, segmentHeaderBytes))
	if err == nil {
		if r.header, err = decodeSegmentHeader(head); err != nil {
			err = r.damage(0, err)
		} else if r.header.id != id {
			err = r.damage(0, fmt.Errorf("the header is that of segment %d", r.header.id))
		}
	}
	if err != nil {
		return nil, errors.Join(err, r.file.Close())
	}
	return r, nil
}

func (r *segmentReader) damage(offset uint32, err error) error {
	return &DamageError{File: r.path, Offset: int64(offset), Err: err}
}

// peek returns n bytes, or fewer where the file ends, until the next call.
func (r *segmentReader) peek(offset, n int64) ([]byte, error) {
	if n = min(n, r.sizeBytes-offset); n <= 0 {
		return nil, nil
	}
	if offset < r.bufferAt || offset+n > r.bufferAt+int64(len(r.buffer)) {
		size := int(min(max(n, replayChunkBytes), r.sizeBytes-offset))
		r.buffer, r.bufferAt = slices.Grow(r.buffer[:0], size)[:size], offset
		if _, err := r.file.ReadAt(r.buffer, offset); err != nil {
			return nil, err
		}
	}
	return r.buffer[offset-r.bufferAt:][:n], nil
}

// record returns the record with that index at offset, or a DamageError.
func (r *segmentReader) record(offset uint32, index uint64) (recordHeader, []byte, error) {
	head, err := r.peek(int64(offset), recordHeaderBytes)
	if err != nil {
		return recordHeader{}, nil, err
	}
	header, err := decodeRecordHeader(head, r.header.salt)
	if err == nil && header.index != index {
		err = fmt.Errorf("found record %d", header.index)
	}
	if err != nil {
		return header, nil, r.damage(offset, fmt.Errorf("record %d: %w", index, err))
	}
	batch, err := r.peek(int64(offset)+recordHeaderBytes, int64(header.length))
	if err == nil && (len(batch) != int(header.length) || checksum(batch) != header.checksum) {
		err = r.damage(offset, fmt.Errorf("record %d: %w", index, errChecksum))
	}
	return header, batch, err
}

// endTail deals with the first bad record of the last segment, at end. If it had
// been synced, that is damage. Otherwise the journal ends there, and what came
// after the last known sync is made durable.
func (r *segmentReader) endTail(synced, end uint32, damage error) error {
	switch proven, err := r.syncedBeyond(end); {
	case err != nil:
		return err
	case proven:
		return damage
	}
	if int64(end) > r.sizeBytes {
		return damage
	}
	// Writing these bytes again covers a sync that failed just before the last
	// process died, and left them in the page cache marked as clean.
	for at := int64(synced); at < int64(end); at += replayChunkBytes {
		chunk, err := r.peek(at, min(replayChunkBytes, int64(end)-at))
		if err == nil {
			_, err = r.file.WriteAt(chunk, at)
		}
		if err != nil {
			return err
		}
	}
	if err := r.file.Truncate(int64(end)); err != nil {
		return err
	}
	return r.file.Sync()
}

// syncedBeyond looks for a record that was written after offset had been synced.
func (r *segmentReader) syncedBeyond(offset uint32) (bool, error) {
	salt := le.AppendUint64(nil, r.header.salt)
	for at := int64(offset); at < r.sizeBytes; at += replayChunkBytes - recordHeaderBytes {
		chunk, err := r.peek(at, replayChunkBytes)
		if err != nil {
			return false, err
		}
		for i := bytes.Index(chunk, salt); i >= 0; i = bytes.Index(chunk, salt) {
			if header, err := decodeRecordHeader(chunk[i:], r.header.salt); err == nil && header.synced > offset {
				return true, nil
			}
			chunk = chunk[i+1:]
		}
	}
	return false, nil
}
