package store

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
	bolt "go.etcd.io/bbolt"

	"github.com/weftmq/weft/internal/store/vfs"
)

const formatVersion = 1

// The store's names in the data directory. It leaves all others alone.
const (
	lockName       = "lock"
	identityName   = "identity"
	checkpointName = "checkpoint.db"
	journalName    = "journal"

	journalSuffix = ".log"
	copySuffix    = ".copy"
	spareSuffix   = ".spare"

	identityFormat = "weft data format %d\nidentity %s\n"
)

// directory names and opens the store's files.
type directory struct {
	fs   vfs.FS
	root string
}

func (d directory) path(name string) string { return filepath.Join(d.root, name) }

func (d directory) journal() string { return d.path(journalName) }

func (d directory) numbered(number uint32, suffix string) string {
	return filepath.Join(d.root, journalName, fmt.Sprintf("%010d%s", number, suffix))
}

func (d directory) segmentPath(id segmentID, isCopy bool) string {
	if isCopy {
		return d.numbered(uint32(id), copySuffix)
	}
	return d.numbered(uint32(id), journalSuffix)
}

// parseNumbered is the inverse of numbered, for a name without its directory.
func parseNumbered(name string) (number uint32, suffix string, ok bool) {
	suffix = filepath.Ext(name)
	digits := strings.TrimSuffix(name, suffix)
	n, err := strconv.ParseUint(digits, 10, 32)
	return uint32(n), suffix, err == nil && n > 0 && len(digits) == 10
}

// lock creates the directory if need be, and takes it for this process.
func (d directory) lock() (*flock.Flock, error) {
	if err := os.MkdirAll(d.journal(), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(d.path(lockName))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("lock %s: %w", d.root, err)
	case !locked:
		return nil, fmt.Errorf("%s: %w", d.root, ErrLocked)
	}
	return lock, nil
}

// open returns the identity and the checkpoint, and creates both in a new directory.
func (d directory) open(noSync bool) ([16]byte, *database, error) {
	identity, err := d.readIdentity()
	if errors.Is(err, fs.ErrNotExist) {
		identity, err = d.create(noSync)
	}
	if err != nil {
		return identity, nil, err
	}
	// bbolt would create an empty database, and every segment would look dead.
	if info, err := os.Stat(d.path(checkpointName)); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return identity, nil, &DamageError{File: d.path(checkpointName), Offset: -1, Err: fs.ErrNotExist}
	}
	db, err := openDatabase(d.fs, d.path(checkpointName), noSync)
	return identity, db, err
}

func (d directory) readIdentity() (identity [16]byte, err error) {
	path := d.path(identityName)
	f, err := d.fs.Open(path)
	if err != nil {
		return identity, err
	}
	text, err := io.ReadAll(io.NewSectionReader(f, 0, 256))
	if err = errors.Join(err, f.Close()); err != nil {
		return identity, err
	}
	var (
		version int
		digits  string
	)
	fields, err := fmt.Sscanf(string(text), identityFormat, &version, &digits)
	if fields > 0 && version != formatVersion {
		return identity, fmt.Errorf("%s: %w: version %d, this build reads %d", path, ErrFormat, version, formatVersion)
	}
	decoded, hexErr := hex.DecodeString(digits)
	if err != nil || hexErr != nil || len(decoded) != len(identity) {
		return identity, &DamageError{File: path, Offset: -1, Err: errMalformed}
	}
	return [16]byte(decoded), nil
}

// create writes the identity last, so a crash on the way leaves a new directory.
func (d directory) create(noSync bool) (identity [16]byte, err error) {
	files, err := d.fs.List(d.journal())
	if err != nil {
		return identity, err
	}
	if len(files) > 0 {
		return identity, &DamageError{File: d.path(identityName), Offset: -1, Err: errors.New("missing, though the journal has files")}
	}
	if err := os.Remove(d.path(checkpointName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return identity, err
	}
	db, err := openDatabase(d.fs, d.path(checkpointName), noSync)
	if err != nil {
		return identity, err
	}
	err = db.update(func(tx *bolt.Tx) error { return createBuckets(db, tx) })
	if err = errors.Join(err, db.bolt.Close()); err != nil {
		return identity, err
	}
	// The parent may be unreadable; then it was not we who made the directory.
	if err := d.fs.SyncDir(filepath.Dir(d.root)); err != nil && !errors.Is(err, fs.ErrPermission) {
		return identity, err
	}
	if err := d.fs.SyncDir(d.root); err != nil {
		return identity, err
	}
	return d.newIdentity()
}

// remove deletes a file that may be gone already.
func (d directory) remove(path string) error {
	if err := d.fs.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
