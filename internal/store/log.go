package store

import (
	"bytes"
	"errors"
	"io/fs"
	"sort"
	"sync"
)

// maxRecentBytes bounds the batches that a log keeps in memory, so that applying
// them and sending them to followers reads no file.
const maxRecentBytes = 16 << 20

// ErrNotInLog reports a record that was trimmed, or has not been appended.
var ErrNotInLog = errors.New("record is not in the log")

// logged is where a record lies.
type logged struct {
	term    uint64
	total   int64 // Bytes of all records up to and including this one.
	segment segmentID
	offset  uint32 // Of the header.
	length  uint32 // Of the batch.
	isNote  bool
}

func (l logged) end() uint32 { return l.offset + recordHeaderBytes + l.length }

// log indexes the records of a replica's journal that the cell may still ask for.
type log struct {
	mu          sync.Mutex
	floor       position // Its index and term are of the record before records.
	records     []logged
	recent      [][]byte // The batches of the last records.
	recentBytes int
}

func (l *log) lastIndex() uint64 { return l.floor.index + uint64(len(l.records)) }

// add appends a record. Its batch may be nil if it is not empty; it is then read when needed.
func (l *log) add(r logged, batch []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r.total = recordHeaderBytes + int64(r.length)
	if n := len(l.records); n > 0 {
		r.total += l.records[n-1].total
	}
	l.records = append(l.records, r)
	if len(batch) != int(r.length) {
		l.recent, l.recentBytes = nil, 0
		return
	}
	l.recent, l.recentBytes = append(l.recent, batch), l.recentBytes+len(batch)
	l.evict()
}

func (l *log) evict() {
	for l.recentBytes > maxRecentBytes || len(l.recent) > len(l.records) {
		l.recentBytes -= len(l.recent[0])
		l.recent[0], l.recent = nil, l.recent[1:]
	}
}

// cutAfter forgets the records after index.
func (l *log) cutAfter(index uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.records, l.recent, l.recentBytes = l.records[:index-l.floor.index], nil, 0
}

// trim forgets the records up to index, and returns the oldest segment still needed.
func (l *log) trim(index uint64) segmentID {
	l.mu.Lock()
	defer l.mu.Unlock()
	if index > l.floor.index {
		n := index - l.floor.index
		last := l.records[n-1]
		l.floor, l.records = position{segment: last.segment, index: index, term: last.term}, l.records[n:]
		l.evict()
	}
	return l.floor.segment
}

func (l *log) term(index uint64) (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case index == l.floor.index:
		return l.floor.term, nil
	case index < l.floor.index || index > l.lastIndex():
		return 0, ErrNotInLog
	}
	return l.records[index-l.floor.index-1].term, nil
}

// within returns the lowest floor that leaves no more than these after it.
func (l *log) within(maxBytes int64, maxRecords int) uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := len(l.records)
	if n == 0 {
		return l.floor.index
	}
	excess := sort.Search(n, func(i int) bool {
		r := l.records[i]
		return l.records[n-1].total-r.total+recordHeaderBytes+int64(r.length) <= maxBytes
	})
	return l.floor.index + uint64(max(excess, n-maxRecords))
}

// fetched is a record with its batch.
type fetched struct {
	logged
	batch []byte
}

// fetch returns the records from first to last: at least one, and more up to maxBytes.
func (l *log) fetch(dir directory, first, last uint64, maxBytes uint64) ([]fetched, error) {
	found, err := l.find(first, last, maxBytes)
	for i := 0; i < len(found) && err == nil; {
		run := i
		for run < len(found) && found[run].segment == found[i].segment && len(found[run].batch) != int(found[run].length) {
			run++
		}
		if run > i {
			err = dir.readRecords(found[i:run], first+uint64(i))
		}
		i = max(run, i+1)
	}
	return found, err
}

func (l *log) find(first, last uint64, maxBytes uint64) (found []fetched, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if first <= l.floor.index || last > l.lastIndex() {
		return nil, ErrNotInLog
	}
	var size uint64
	for index := first; index <= last; index++ {
		at := int(index - l.floor.index - 1)
		r := fetched{logged: l.records[at]}
		if size += recordHeaderBytes + uint64(r.length); size > maxBytes && len(found) > 0 {
			break
		}
		if at -= len(l.records) - len(l.recent); at >= 0 {
			r.batch = l.recent[at]
		}
		found = append(found, r)
	}
	return found, nil
}

// readRecords fills in the batches of neighbours in one segment.
func (d directory) readRecords(records []fetched, firstIndex uint64) (err error) {
	id := records[0].segment
	reader, err := openSegmentReader(d, id, int64(records[len(records)-1].end()))
	if errors.Is(err, fs.ErrNotExist) {
		return &DamageError{File: d.segmentPath(id, false), Offset: -1, Err: fs.ErrNotExist}
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, reader.file.Close()) }()
	for i := range records {
		_, batch, err := reader.record(records[i].offset, firstIndex+uint64(i))
		if err != nil {
			return err
		}
		records[i].batch = bytes.Clone(batch)
	}
	return nil
}
