package store

import "bytes"

// A note is what a cell records about itself. It is one row, so the latest is in
// every checkpoint and copy, and its record is a batch that puts only that row.
const (
	noteTable Table = 176
	noteKey         = "cell"
)

func noteRow() []byte { return append([]byte{byte(noteTable)}, noteKey...) }

func noteBatch(note []byte) []byte {
	var b Batch
	b.Put(noteTable, []byte(noteKey), note)
	return b.data
}

// noteIn returns the note that a batch is the record of, if it is one.
func noteIn(batch []byte) (note []byte, ok bool) {
	var o op
	if len(batch) == 0 || opKind(batch[0]) != opPut || !o.decode(&decoder{data: batch}) || Table(o.key[0]) != noteTable {
		return nil, false
	}
	return o.value, true
}

// note returns the latest note that was applied, or nil.
func (e *engine) note() (note []byte, err error) {
	key := string(noteRow())
	err = e.index.locked(func() error {
		rows, _, err := e.index.scanStep(key, key)
		if len(rows) > 0 {
			note = bytes.Clone(rows[0].value)
		}
		return err
	})
	return note, err
}
