package store

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"math"
	"path/filepath"

	bolt "go.etcd.io/bbolt"
)

// census is what a checkpoint holds, from rows that agree with each other. Its
// memory grows with lists and segments, not with entries.
type census struct {
	at       position
	entries  int64
	rowBytes int64           // As a copy encodes them.
	segments []*segmentTally // Those with entries, in order.
}

type segmentTally struct {
	id     segmentID
	isCopy bool
	end    int64 // Of its last live body.
	refs   int64 // Not yet seen in a page.
}

// auditor reads each row once. Totals are loaded first, and pages count them down.
type auditor struct {
	census
	db       *database
	index    *index
	tallies  map[segmentID]*segmentTally
	page     page
	pageUses []segmentID
	// uses sums the hashes of the rows that pages imply, less those of the rows there are.
	uses uint64
	seed maphash.Seed
}

// audit checks every row's checksum, and the counts against each other.
func (db *database) audit() (*census, error) {
	a := &auditor{db: db, index: newIndex(db), tallies: map[segmentID]*segmentTally{}, seed: maphash.MakeSeed()}
	err := db.view(func(tx *bolt.Tx) error {
		if err := a.index.load(tx); err != nil {
			return err
		}
		if tx.Bucket(bucketMeta).Get(keyPosition) == nil {
			return db.damage(errors.New("it has no position"))
		}
		a.at = a.index.applied
		return db.eachRow(tx, func(bucket int, key, stored []byte) error {
			a.rowBytes += rowHeaderBytes + int64(len(key)+len(stored))
			value, err := db.verify(tx, key, stored)
			if err == nil && !a.row(copiedBuckets[bucket], key, value) {
				err = db.damage(fmt.Errorf("row %x of %q does not agree with the rest", key[:min(len(key), 20)], copiedBuckets[bucket]))
			}
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return &a.census, a.balance()
}

// copiedBuckets are in the order of a copy, and of an audit: totals before pages.
var copiedBuckets = [][]byte{bucketMeta, bucketTables, bucketLists, bucketSegments, bucketPages, bucketUses}

func (db *database) eachRow(tx *bolt.Tx, f func(bucket int, key, stored []byte) error) error {
	defer releaseMapped(tx)
	for i, name := range copiedBuckets {
		b := tx.Bucket(name)
		if b == nil {
			return db.damage(fmt.Errorf("bucket %q is missing", name))
		}
		if err := b.ForEach(func(key, stored []byte) error { return f(i, key, stored) }); err != nil {
			return err
		}
	}
	return nil
}

// row takes account of a row, and reports whether it is sound so far.
func (a *auditor) row(bucket, key, value []byte) bool {
	switch string(bucket) {
	case string(bucketMeta):
		return bytes.Equal(key, keyPosition) && a.at.index < math.MaxInt64
	case string(bucketLists):
		l := a.index.lists[ListID(be.Uint64(key))]
		return len(key) == 8 && l.id != 0 && l.id <= a.index.highestList && l.next != 0
	case string(bucketSegments):
		s := a.index.segments[segmentID(be.Uint32(key))]
		tally := &segmentTally{id: s.id, isCopy: s.isCopy, refs: s.refs}
		a.segments, a.tallies[s.id] = append(a.segments, tally), tally
		return len(key) == 4 && s.refs > 0
	case string(bucketPages):
		return len(key) == pageKeyBytes && a.page.decode(value) == nil && a.countPage(decodePageKey(key))
	case string(bucketUses):
		a.uses -= maphash.Bytes(a.seed, key)
	}
	return true
}

func (a *auditor) countPage(key pageKey) bool {
	p, l := &a.page, a.index.lists[key.list]
	if p.number = key.number; l == nil || p.live == 0 || p.number > l.next/pageEntries || p.firstSeq()+uint64(len(p.entries)) > l.next {
		return false
	}
	var tally *segmentTally
	for i := range p.entries {
		e := &p.entries[i]
		if !e.live() {
			continue
		}
		if tally == nil || tally.id != e.segment {
			if tally = a.tallies[e.segment]; tally == nil {
				return false
			}
		}
		tally.refs--
		tally.end = max(tally.end, extent{e.offset, e.span}.end())
		l.weight -= int64(e.weight)
	}
	l.count -= int64(p.live)
	a.entries += int64(p.live)
	a.pageUses = p.appendSegments(a.pageUses[:0])
	for _, id := range a.pageUses {
		a.uses += maphash.Bytes(a.seed, key.appendTo(id.key()))
	}
	return true
}

func (a *auditor) balance() error {
	for id, l := range a.index.lists {
		if l.count != 0 || l.weight != 0 {
			return a.db.damage(fmt.Errorf("the totals of list %d are not those of its entries", id))
		}
	}
	for _, s := range a.segments {
		if s.refs != 0 || s.end > maxFileBytes {
			return a.db.damage(fmt.Errorf("the totals of segment %d are not those of its entries", s.id))
		}
	}
	if a.uses != 0 {
		return a.db.damage(fmt.Errorf("bucket %q does not match the pages", bucketUses))
	}
	return nil
}

// verifyCheckpoint checks all of the checkpoint, and that the segments it points
// into are there and long enough. It reads no body. It must run before anything
// else reads the checkpoint, and only where dead segments outlast it, as in a replica.
func (e *engine) verifyCheckpoint() error {
	c, err := e.index.db.check(false)
	if err != nil {
		return err
	}
	files, err := e.dir.fs.List(e.dir.journal())
	if err != nil {
		return err
	}
	sizes := make(map[string]int64, len(files))
	for _, file := range files {
		sizes[file.Name] = file.Size
	}
	needed := c.segments
	if c.at.segment != 0 {
		needed = append(needed, &segmentTally{id: c.at.segment, end: int64(c.at.offset)})
	}
	for _, s := range needed {
		path := e.dir.segmentPath(s.id, s.isCopy)
		switch size, ok := sizes[filepath.Base(path)]; {
		case !ok:
			return &DamageError{File: path, Offset: -1, Err: fs.ErrNotExist}
		case size < s.end:
			return &DamageError{File: path, Offset: size, Err: io.ErrUnexpectedEOF}
		}
	}
	return nil
}
