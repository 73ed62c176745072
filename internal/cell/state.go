package cell

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/weftmq/weft/internal/store"
	"github.com/weftmq/weft/internal/store/vfs"
)

// stateName is the file of a node's state: a line of JSON, and a line with its CRC-32.
const stateName = "node"

// state is what a node must remember besides its log.
type state struct {
	Node string `json:"node"`
	ID   uint64 `json:"id"`
	Term uint64 `json:"term"`
	Vote uint64 `json:"vote"`
	// Logged says that this id has had a replica, and so may have acknowledged records.
	Logged bool `json:"logged"`
}

// newState draws an id that is neither 0 nor one of those that Raft reserves.
func newState(node string) state { return state{Node: node, ID: 1 + rand.Uint64N(1<<52)} }

func (s state) encode() []byte {
	line, _ := json.Marshal(s) // Its fields cannot fail.
	return fmt.Appendf(line, "\n%08x\n", crc32.ChecksumIEEE(line))
}

func decodeState(text []byte) (s state, err error) {
	line, sum, _ := bytes.Cut(text, []byte("\n"))
	if string(sum) != fmt.Sprintf("%08x\n", crc32.ChecksumIEEE(line)) {
		return s, errors.New("checksum mismatch")
	}
	if err = json.Unmarshal(line, &s); err == nil && s.ID == 0 {
		err = errors.New("no id")
	}
	return s, err
}

// VerifyState returns a *store.DamageError if a stopped node's own file is missing or damaged.
func VerifyState(dir string) error {
	_, err := readState(dir)
	return err
}

// readState returns a DamageError, around fs.ErrNotExist if there is no file.
func readState(dir string) (state, error) {
	path := filepath.Join(dir, stateName)
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return state{}, err
	}
	var s state
	if err == nil {
		s, err = decodeState(text)
	}
	if err != nil {
		return state{}, &store.DamageError{File: path, Offset: -1, Err: err}
	}
	return s, nil
}

func (s state) write(dir string) error {
	return vfs.WriteFile(vfs.OS{}, filepath.Join(dir, stateName), s.encode())
}
