package store

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"

	"github.com/weftmq/weft/internal/store/vfs"
)

// Exists reports whether dir has been a store's directory. Open would make it one.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, identityName))
	return err == nil
}

// ResetIdentity gives the directory a new identity, which holds from the next Open.
func (s *Store) ResetIdentity() ([16]byte, error) { return s.dir.newIdentity() }

func (d directory) newIdentity() (identity [16]byte, err error) {
	_, _ = rand.Read(identity[:]) // It never fails.
	return identity, d.writeIdentity(identity)
}

func (d directory) writeIdentity(identity [16]byte) error {
	return vfs.WriteFile(d.fs, d.path(identityName), fmt.Appendf(nil, identityFormat, formatVersion, hex.EncodeToString(identity[:])))
}
