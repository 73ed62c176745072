package store

import (
	"fmt"
	"io"

	"github.com/weftmq/weft/internal/store/vfs"
)

// The mark makes a directory a replica's, and says how far its log was synced.
// Without it a journal that was cut short would pass for one with a torn tail, and
// the node would vote as if it had never had what it acknowledged.
//
//	0  index (8)
//	8  format version (4)
//	12 CRC-32C of bytes 0-11 (4)
const (
	markName  = "replica"
	markBytes = 16
)

func encodeMark(index uint64) []byte {
	b := le.AppendUint32(le.AppendUint64(make([]byte, 0, markBytes), index), formatVersion)
	return le.AppendUint32(b, checksum(b))
}

func (d directory) writeMark(index uint64) error {
	return vfs.WriteFile(d.fs, d.path(markName), encodeMark(index))
}

func (d directory) readMark(f vfs.File) (index uint64, err error) {
	b, err := io.ReadAll(io.NewSectionReader(f, 0, markBytes))
	switch {
	case err != nil:
		return 0, err
	case len(b) < markBytes || le.Uint32(b[12:]) != checksum(b[:12]):
		return 0, &DamageError{File: d.path(markName), Offset: 0, Err: errChecksum}
	case le.Uint32(b[8:]) != formatVersion:
		return 0, fmt.Errorf("%s: %w: version %d, this build reads %d", d.path(markName), ErrFormat, le.Uint32(b[8:]), formatVersion)
	}
	return le.Uint64(b), nil
}
