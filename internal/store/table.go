package store

import (
	"bytes"
	"slices"
	"strings"

	"github.com/google/btree"
)

const (
	rowOverheadBytes = 96
	treeDegree       = 16

	// A Scan holds the index's lock for at most this many rows or bytes at once.
	scanStepRows  = 256
	scanStepBytes = 1 << 20
)

// row is a change to a key, whose first byte is its table.
type row struct {
	key, value string
	deleted    bool
}

// layer is the changes to tables in one epoch. Its rows are newer than its
// deleted prefixes, and none of those starts with another.
type layer struct {
	rows     *btree.BTreeG[row]
	prefixes *btree.BTreeG[row]
}

func newLayer() layer {
	less := func(a, b row) bool { return a.key < b.key }
	return layer{rows: btree.NewG(treeDegree, less), prefixes: btree.NewG(treeDegree, less)}
}

// hides reports whether a deleted prefix covers key.
func (l layer) hides(key string) (hidden bool) {
	l.prefixes.DescendLessOrEqual(row{key: key}, func(prefix row) bool {
		hidden = strings.HasPrefix(key, prefix.key)
		return false
	})
	return hidden
}

func (l layer) deletePrefix(prefix string) {
	deleteRows(l.rows, prefix)
	if !l.hides(prefix) {
		deleteRows(l.prefixes, prefix)
		l.prefixes.ReplaceOrInsert(row{key: prefix})
	}
}

// ceiling returns the first row at or after key.
func ceiling(tree *btree.BTreeG[row], key string) (found row, ok bool) {
	tree.AscendGreaterOrEqual(row{key: key}, func(r row) bool {
		found, ok = r, true
		return false
	})
	return found, ok
}

func deleteRows(tree *btree.BTreeG[row], prefix string) {
	for r, ok := ceiling(tree, prefix); ok && strings.HasPrefix(r.key, prefix); r, ok = ceiling(tree, prefix) {
		tree.Delete(r)
	}
}

// tables overlays the checkpoint's rows. The first layer takes changes. While a
// checkpoint is under way there is a second, older one, which it is writing.
type tables []layer

func (t tables) apply(o *op) {
	switch o.kind {
	case opPut:
		t[0].rows.ReplaceOrInsert(row{key: string(o.key), value: string(o.value)})
	case opDelete:
		t[0].rows.ReplaceOrInsert(row{key: string(o.key), deleted: true})
	default:
		t[0].deletePrefix(string(o.key))
	}
}

// merged folds the layers into one again, after a checkpoint has failed.
func (t tables) merged() tables {
	newer, older := t[0], t[1]
	newer.prefixes.Ascend(func(prefix row) bool {
		older.deletePrefix(prefix.key)
		return true
	})
	newer.rows.Ascend(func(r row) bool {
		older.rows.ReplaceOrInsert(r)
		return true
	})
	return tables{older}
}

// get returns the latest change to key, if there is one.
func (t tables) get(key string) (row, bool) {
	for _, l := range t {
		if r, ok := l.rows.Get(row{key: key}); ok {
			return r, true
		}
		if l.hides(key) {
			return row{deleted: true}, true
		}
	}
	return row{}, false
}

// Scan calls f for each key of a table that starts with prefix, in key order,
// until f returns an error. It sees every commit whose done had begun when it
// was called, and may see parts of later ones. f runs with no lock held, and may
// keep key and value.
func (s *Store) Scan(t Table, prefix []byte, f func(key, value []byte) error) error {
	within := string(append([]byte{byte(t)}, prefix...))
	for from := within; from != ""; {
		var rows []scanned
		err := s.locked(func() (err error) {
			rows, from, err = s.index.scanStep(within, from)
			return err
		})
		if err != nil {
			return err
		}
		for _, r := range rows {
			if err := f(r.key, r.value); err != nil {
				return err
			}
		}
	}
	return nil
}

type scanned struct{ key, value []byte }

// scanStep returns some rows at or after from, and where to go on, or "".
func (x *index) scanStep(prefix, from string) (rows []scanned, next string, err error) {
	cursor, err := x.cursor(bucketTables)
	if err != nil {
		return nil, "", err
	}
	storedKey, storedValue := cursor.Seek([]byte(from))
	for steps, size := 0, 0; steps < scanStepRows && size < scanStepBytes; steps++ {
		key := string(storedKey)
		for _, l := range x.tables {
			if r, ok := ceiling(l.rows, from); ok && (key == "" || r.key < key) {
				key = r.key
			}
		}
		if !strings.HasPrefix(key, prefix) {
			return rows, "", nil
		}
		r, changed := x.tables.get(key)
		value := []byte(r.value)
		if !changed {
			if value, err = x.db.verify(x.tx, storedKey, storedValue); err != nil {
				return nil, "", err
			}
			value = bytes.Clone(value)
		}
		if !r.deleted {
			rows = append(rows, scanned{key: slices.Clip([]byte(key[1:])), value: value})
			size += len(key) + len(value)
		}
		if key == string(storedKey) {
			storedKey, storedValue = cursor.Next()
		}
		from = key + "\x00"
	}
	return rows, from, nil
}
