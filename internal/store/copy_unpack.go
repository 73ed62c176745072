package store

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	bolt "go.etcd.io/bbolt"

	"github.com/weftmq/weft/internal/store/vfs"
)

// rowsPerCommitBytes of rows go into the new checkpoint at once, which bounds memory.
const rowsPerCommitBytes = 4 << 20

// unpacker builds a data directory from a copy. It trusts nothing in it: files
// are named by numbers, and sizes are checked against rows that add up.
type unpacker struct {
	dir     directory // Empty, but for its journal directory.
	options Options
	single  bool // Leave out what only a cell's node has.

	copy   *copyReader
	in     *bufio.Reader // Of the present member.
	out    *bufio.Writer
	db     *database
	census *census
}

// unpack writes and syncs all but the identity, which is left to seal.
func (u *unpacker) unpack(r io.Reader) (info CopyInfo, err error) {
	if u.copy, info, err = openCopy(r); err != nil {
		return CopyInfo{}, err
	}
	free, err := u.dir.fs.FreeBytes(u.dir.root)
	if err != nil {
		return CopyInfo{}, err
	}
	if free < info.Bytes {
		return CopyInfo{}, fmt.Errorf("%w: the copy needs at least %d bytes, and %s has %d free", ErrFull, info.Bytes, u.dir.root, free)
	}
	u.in, u.out = bufio.NewReaderSize(u.copy, copyBufferBytes), bufio.NewWriterSize(nil, copyBufferBytes)
	if u.db, err = openDatabase(vfs.OS{}, u.dir.path(checkpointName), true); err != nil {
		return CopyInfo{}, markFull(err)
	}
	err = errors.Join(u.fill(info), u.db.bolt.Close())
	if damage, ok := errors.AsType[*DamageError](err); ok {
		err = badCopy("%v", damage.Err) // It is the stream's fault, and not this disk's.
	}
	if err != nil {
		return CopyInfo{}, markFull(err)
	}
	return info, nil
}

func (u *unpacker) fill(claimed CopyInfo) (err error) {
	if err := u.readRows(); err != nil {
		return err
	}
	if u.census, err = u.db.audit(); err != nil {
		return err
	}
	var found CopyInfo
	if err := u.db.view(func(tx *bolt.Tx) error { return found.describe(u.db, tx) }); err != nil {
		return err
	}
	if found.Index != claimed.Index || found.Term != claimed.Term || found.Entries != claimed.Entries || !bytes.Equal(found.Note, claimed.Note) {
		return badCopy("its manifest is not that of its checkpoint")
	}
	for _, s := range u.census.segments {
		if err := u.readBodies(s.id); err != nil {
			return err
		}
	}
	if err := u.copy.next(); err != nil {
		return err
	}
	if err := u.copy.finish(); err != nil {
		return err
	}
	return u.startJournal()
}

func (u *unpacker) readRows() error {
	err := u.db.update(func(tx *bolt.Tx) error {
		for _, name := range copiedBuckets {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		return nil
	})
	var last copiedRow
	for left := u.copy.header.Size; left > 0 && err == nil; {
		err = u.db.update(func(tx *bolt.Tx) error {
			for memory := 0; left > 0 && memory < rowsPerCommitBytes; {
				r, err := u.readRow(last, left)
				if err != nil {
					return err
				}
				b := tx.Bucket(copiedBuckets[r.bucket])
				b.FillPercent = appendFillPercent
				if err := b.Put(r.key, r.stored); err != nil {
					return err
				}
				last, left = r, left-int64(rowHeaderBytes+len(r.key)+len(r.stored))
				memory += rowOverheadBytes + len(r.key) + len(r.stored)
			}
			return nil
		})
	}
	return err
}

type copiedRow struct {
	bucket      int
	key, stored []byte
}

func (u *unpacker) readRow(last copiedRow, left int64) (r copiedRow, err error) {
	if left < rowHeaderBytes {
		return r, badCopy("its last row is cut short")
	}
	var head [rowHeaderBytes]byte
	if _, err := io.ReadFull(u.in, head[:]); err != nil {
		return r, err
	}
	r.bucket = int(head[0])
	keyBytes, storedBytes := int64(le.Uint16(head[1:])), int64(le.Uint32(head[3:]))
	if r.bucket >= len(copiedBuckets) || keyBytes == 0 || keyBytes > 1+MaxKeyBytes ||
		storedBytes > MaxValueBytes+checksumBytes || rowHeaderBytes+keyBytes+storedBytes > left {
		return r, badCopy("a row's header is malformed")
	}
	// Memory follows the bytes that arrive, and not the length that is claimed.
	data := bytes.NewBuffer(make([]byte, 0, min(keyBytes+storedBytes, copyBufferBytes)))
	for missing := int(keyBytes + storedBytes); missing > 0; {
		chunk, err := u.in.Peek(min(missing, u.in.Size()))
		if err != nil {
			return r, err
		}
		data.Write(chunk)
		n, _ := u.in.Discard(len(chunk)) // It is buffered.
		missing -= n
	}
	r.key, r.stored = data.Bytes()[:keyBytes], data.Bytes()[keyBytes:]
	if r.bucket < last.bucket || r.bucket == last.bucket && bytes.Compare(r.key, last.key) <= 0 {
		return r, badCopy("its rows are out of order")
	}
	return r, nil
}

// readBodies puts a segment's bodies where the checkpoint says they are. The
// file has no records, so it becomes a copy segment, whatever it was.
func (u *unpacker) readBodies(id segmentID) error {
	if err := u.copy.expect(bodiesMember(id), maxFileBytes); err != nil {
		return err
	}
	live, err := u.db.liveBodies(id, true)
	if err != nil {
		return err
	}
	if live.bytes != u.copy.header.Size {
		return badCopy("%s has %d bytes, and should have %d", bodiesMember(id), u.copy.header.Size, live.bytes)
	}
	file, err := u.dir.fs.Create(u.dir.segmentPath(id, true))
	if err != nil {
		return err
	}
	if err = u.placeBodies(file, live); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func (u *unpacker) placeBodies(file vfs.File, live liveBodies) error {
	u.in.Reset(u.copy)
	u.out.Reset(io.NewOffsetWriter(file, 0))
	var at int64
	for _, e := range live.extents {
		var err error
		if gap := int64(e.offset) - at; gap <= blockBytes {
			_, err = u.out.Write(zeroBlock[:gap])
		} else { // A hole takes no room.
			err = u.out.Flush()
			u.out.Reset(io.NewOffsetWriter(file, int64(e.offset)))
		}
		if err == nil {
			err = passBody(u.out, u.in, e.span)
		}
		if errors.Is(err, errChecksum) {
			err = badCopy("the body at offset %d of segment %d: %v", e.offset, live.id, err)
		}
		if err != nil {
			return err
		}
		at = e.end()
	}
	return u.out.Flush()
}

// startJournal begins an empty journal after the copy's last record, and points
// the checkpoint at it.
func (u *unpacker) startJournal() error {
	x := newIndex(u.db)
	if err := u.db.view(x.load); err != nil {
		return err
	}
	var last segmentID
	for id := range x.segments {
		x.changeSegment(id).isCopy, last = true, max(last, id)
	}
	if last >= math.MaxUint32-1 {
		return badCopy("it leaves no number for another segment")
	}
	x.applied.segment, x.applied.offset = last+1, segmentHeaderBytes
	if u.single {
		x.applied.term = 0
		x.tables.apply(&op{kind: opDelete, key: noteRow()})
	}
	var salt [8]byte
	_, _ = rand.Read(salt[:]) // It never fails.
	header := segmentHeader{id: x.applied.segment, salt: le.Uint64(salt[:]), firstIndex: x.applied.index + 1}
	if err := vfs.WriteFile(u.dir.fs, u.dir.segmentPath(header.id, false), header.appendTo(nil)); err != nil {
		return err
	}
	s := x.takeSnapshot()
	if err := u.db.update(func(tx *bolt.Tx) error { return s.write(u.db, tx) }); err != nil || u.options.noCheckpointSync {
		return err
	}
	return u.db.bolt.Sync()
}

// seal writes the identity, which makes what was unpacked a data directory.
func (d directory) seal(identity [16]byte) error {
	if err := d.fs.SyncDir(d.root); err != nil {
		return err
	}
	return d.writeIdentity(identity)
}

// removeUnpacked deletes what unpack and seal may have made, and the journal's directory.
func (d directory) removeUnpacked() error {
	err := errors.Join(d.remove(d.path(identityName)), d.remove(d.path(identityName+".new")), os.RemoveAll(d.path(checkpointName)))
	return errors.Join(err, d.eachJournalFile(d.remove), os.RemoveAll(d.journal()))
}
