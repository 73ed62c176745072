package catalog

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/store"
)

// rowsTable holds each row as JSON, under its kind and its key.
const rowsTable store.Table = 128

var decoders = [kinds]func([]byte) (any, error){
	vhostRow: decode[VHost], userRow: decode[account], permissionRow: decode[Permission], topicRow: decode[TopicPermission],
	policyRow: decode[Policy], operatorPolicyRow: decode[Policy], parameterRow: decode[Parameter], globalRow: decode[GlobalParameter],
	noteRow: decode[string],
}

func decode[T any](text []byte) (any, error) {
	var row T
	err := unmarshal(text, &row)
	return row, err
}

// unmarshal keeps large integers exact.
func unmarshal(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// rowID names a row among those of every kind.
type rowID struct {
	kind kind
	key
}

func (id rowID) stored() []byte {
	return binenc.AppendString(binenc.AppendString(binenc.AppendString([]byte{byte(id.kind)}, id.vhost), id.owner), id.name)
}

func emptyState() *State {
	s := new(State)
	for k := range s.rows {
		s.rows[k] = map[key]any{}
	}
	return s
}

func load(st *store.Store) (*State, error) {
	s := emptyState()
	return s, st.Scan(rowsTable, nil, func(stored, value []byte) error {
		r := binenc.NewReader(stored)
		id := rowID{kind(r.Byte()), key{r.Text(), r.Text(), r.Text()}}
		if id.kind >= kinds { // A later version's.
			return nil
		}
		row, err := decoders[id.kind](value)
		if err == nil {
			err = r.End()
		}
		if err != nil {
			return fmt.Errorf("the stored definition %q: %w", stored, err)
		}
		s.rows[id.kind][id.key] = row
		return nil
	})
}

// save adds the rows that e has changed to a batch.
func (e *Edit) save(ops *store.Batch) {
	var value bytes.Buffer
	encoder := json.NewEncoder(&value)
	encoder.SetEscapeHTML(false) // A parameter's value is the same bytes after a restart.
	for id := range e.changed {
		if row, ok := e.rows[id.kind][id.key]; ok {
			value.Reset()
			_ = encoder.Encode(row) // Each row was checked to be JSON when it was put.
			ops.Put(rowsTable, id.stored(), value.Bytes())
		} else {
			ops.Delete(rowsTable, id.stored())
		}
	}
}
