package store

import (
	"errors"
	"fmt"
)

// A journal segment is a header, then records with no padding, then whatever
// the file held before. Numbers are little-endian.
//
//	segment header                    record
//	 0  "WEFTJRNL"                     0  salt of the segment
//	 8  format version (4)             8  term
//	12  segment id (4)                16  index
//	16  salt                          24  length of the batch (4)
//	24  index of the first record     28  sync offset (4)
//	32  CRC-32C of bytes 0-31 (4)     32  CRC-32C of the batch (4)
//	                                  36  CRC-32C of bytes 0-35 (4)
//	                                  40  the batch
const (
	segmentMagic       = "WEFTJRNL"
	segmentHeaderBytes = 36
	recordHeaderBytes  = 40
)

var errNoRecord = errors.New("no record here")

type segmentHeader struct {
	id segmentID
	// salt is random and starts every record. It tells records from what an
	// earlier life of the file left behind, and from look-alikes in bodies.
	salt uint64
	// firstIndex voids any record of an earlier segment from that index on.
	firstIndex uint64
}

func (h segmentHeader) appendTo(dst []byte) []byte {
	start := len(dst)
	dst = append(dst, segmentMagic...)
	dst = le.AppendUint32(dst, formatVersion)
	dst = le.AppendUint32(dst, uint32(h.id))
	dst = le.AppendUint64(dst, h.salt)
	dst = le.AppendUint64(dst, h.firstIndex)
	return le.AppendUint32(dst, checksum(dst[start:]))
}

func decodeSegmentHeader(b []byte) (segmentHeader, error) {
	switch {
	case len(b) < segmentHeaderBytes || string(b[:8]) != segmentMagic:
		return segmentHeader{}, errors.New("not a journal segment")
	case le.Uint32(b[32:]) != checksum(b[:32]):
		return segmentHeader{}, fmt.Errorf("segment header: %w", errChecksum)
	case le.Uint32(b[8:]) != formatVersion:
		return segmentHeader{}, fmt.Errorf("%w: version %d", ErrFormat, le.Uint32(b[8:]))
	}
	return segmentHeader{id: segmentID(le.Uint32(b[12:])), salt: le.Uint64(b[16:]), firstIndex: le.Uint64(b[24:])}, nil
}

type recordHeader struct {
	term   uint64 // 0 on a broker that is not replicated.
	index  uint64 // Counts records from 1, without gaps.
	length uint32
	// synced is how much of the segment was durable when the record was written.
	// A bad record below any later record's mark is damage, not a torn tail.
	synced   uint32
	checksum uint32
}

func (h recordHeader) appendTo(dst []byte, salt uint64) []byte {
	start := len(dst)
	dst = le.AppendUint64(dst, salt)
	dst = le.AppendUint64(dst, h.term)
	dst = le.AppendUint64(dst, h.index)
	dst = le.AppendUint32(dst, h.length)
	dst = le.AppendUint32(dst, h.synced)
	dst = le.AppendUint32(dst, h.checksum)
	return le.AppendUint32(dst, checksum(dst[start:]))
}

func decodeRecordHeader(b []byte, salt uint64) (recordHeader, error) {
	switch {
	case len(b) < recordHeaderBytes || le.Uint64(b) != salt:
		return recordHeader{}, errNoRecord
	case le.Uint32(b[36:]) != checksum(b[:36]):
		return recordHeader{}, fmt.Errorf("record header: %w", errChecksum)
	case le.Uint32(b[24:]) > MaxBatchBytes:
		return recordHeader{}, fmt.Errorf("record length: %w", errMalformed)
	}
	return recordHeader{
		term:     le.Uint64(b[8:]),
		index:    le.Uint64(b[16:]),
		length:   le.Uint32(b[24:]),
		synced:   le.Uint32(b[28:]),
		checksum: le.Uint32(b[32:]),
	}, nil
}

// position is a place between two records of the journal.
type position struct {
	segment segmentID // 0 before the first segment.
	offset  uint32
	index   uint64 // Of the record before this place.
	term    uint64 // Likewise.
}
