package store

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/weftmq/weft/internal/store/vfs"
)

// DefaultMinFreeBytes is the default of Options.MinFreeBytes.
const DefaultMinFreeBytes = 50 << 20

const (
	defaultSegmentBytes        = 16 << 20
	defaultMaintenanceInterval = time.Second

	minSegmentBytes = 4 << 10
	maxSegmentBytes = 1 << 30

	// maxUnappliedGroups is how far the writer may run ahead of slow callbacks.
	maxUnappliedGroups = 8
)

// Options configures a store. Only Dir is required.
type Options struct {
	// Dir is the data directory. It is created if it is missing.
	Dir string
	// FS reaches the journal and the identity; nil is the operating system. The
	// lock and the checkpoint are always real files in Dir.
	FS vfs.FS
	// Logger takes reports of trouble; nil discards them.
	Logger *slog.Logger
	// MinFreeBytes is the free space under which OnSpace warns; 0 is 50 MiB.
	MinFreeBytes int64
	// SegmentBytes is the size of a journal file; 0 is 16 MiB. The reserve and the
	// distance between checkpoints follow from it.
	SegmentBytes int64
	// MaintenanceInterval is how often a store with little traffic checkpoints,
	// reclaims and measures free space; 0 is a second.
	MaintenanceInterval time.Duration

	// noCheckpointSync spares tests the real disk's syncs where FS simulates them.
	noCheckpointSync bool
}

func (o Options) withDefaults() (Options, error) {
	o.MinFreeBytes = cmp.Or(o.MinFreeBytes, DefaultMinFreeBytes)
	o.SegmentBytes = cmp.Or(o.SegmentBytes, defaultSegmentBytes)
	o.MaintenanceInterval = cmp.Or(o.MaintenanceInterval, defaultMaintenanceInterval)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if o.FS == nil {
		o.FS = vfs.OS{}
	}
	switch {
	case o.Dir == "":
		return o, errors.New("no data directory given")
	case o.SegmentBytes < minSegmentBytes || o.SegmentBytes > maxSegmentBytes:
		return o, fmt.Errorf("segment size %d is not between %d and %d", o.SegmentBytes, minSegmentBytes, maxSegmentBytes)
	case o.MinFreeBytes < 0 || o.MaintenanceInterval < 0:
		return o, errors.New("minimum free space and maintenance interval must not be negative")
	}
	return o, nil
}

// Store is an open data directory.
type Store struct {
	options  Options
	dir      directory
	lock     *flock.Flock
	identity [16]byte

	index    *index
	inbox    inbox
	spares   spares
	health   health
	counters counters

	lastList    ListID // The highest that NewLists gave out. Under the lock of index.
	lastSegment atomic.Uint32

	synced      chan group    // From the writer to the applier.
	applierDone chan struct{} // Closed after the last callback.
	writerErr   error         // Set before applierDone is closed.
	maintain    signal        // Asks the maintainer for a round.
	maintained  signal        // Tells the writer to look at the debt again.

	close func() error
}

// Open opens a data directory, or creates it, and replays what the checkpoint
// lacks. It succeeds on a full disk if the directory exists.
func Open(options Options) (*Store, error) {
	s, err := open(options)
	if err != nil {
		return nil, fmt.Errorf("open store: %w", markFull(err))
	}
	return s, nil
}

func open(options Options) (*Store, error) {
	options, err := options.withDefaults()
	if err != nil {
		return nil, err
	}
	dir := directory{fs: options.FS, root: filepath.Clean(options.Dir)}
	s := &Store{
		options:     options,
		dir:         dir,
		inbox:       inbox{filled: newSignal()},
		spares:      spares{dir: dir, segmentBytes: options.SegmentBytes},
		health:      health{logger: options.Logger, changed: newSignal(), told: troubleKinds},
		synced:      make(chan group, maxUnappliedGroups),
		applierDone: make(chan struct{}),
		maintain:    newSignal(),
		maintained:  newSignal(),
	}
	if s.lock, err = dir.lock(); err != nil {
		return nil, err
	}
	var db *database
	if s.identity, db, err = dir.open(options.noCheckpointSync); err != nil {
		return nil, errors.Join(err, s.lock.Close())
	}
	s.index = newIndex(db)
	err = db.view(s.index.load)
	checkpointed := s.index.applied
	if err == nil {
		err = s.recover()
	}
	if err != nil {
		return nil, errors.Join(err, db.bolt.Close(), s.lock.Close())
	}
	s.start(checkpointed)
	return s, nil
}

func (s *Store) start(checkpointed position) {
	end := s.index.applied
	w := &writer{Store: s, journal: journal{dir: s.dir, counters: &s.counters, end: end, synced: end}}
	if last := s.index.segments[end.segment]; last != nil {
		w.journal.sizeBytes = last.sizeBytes
	}
	m := &maintainer{Store: s, durable: checkpointed}
	m.checkSpace()

	var background sync.WaitGroup
	stop := make(chan struct{})
	background.Go(func() { m.run(stop) })
	background.Go(func() { s.health.run(stop) })
	go w.run()
	go s.runApplier()

	s.close = sync.OnceValue(func() error {
		s.inbox.beginClosing()
		<-s.applierDone
		close(stop)
		background.Wait()
		err := m.checkpoint()
		if vfs.IsFull(err) {
			err = nil // The journal has it all, and the next Open replays it.
		}
		m.copies.close()
		s.index.mu.Lock()
		s.index.closed = true
		s.index.unlock()
		return errors.Join(s.writerErr, err, s.index.db.bolt.Close(), s.lock.Close())
	})
}

// Close finishes the queued commits, runs their callbacks, checkpoints and
// unlocks the directory. Later commits fail with ErrClosed. Calling it again
// returns the same result.
func (s *Store) Close() error { return s.close() }

// Identity returns the random number that the directory got when it was created.
func (s *Store) Identity() [16]byte { return s.identity }

// NewLists returns the first of n consecutive ids that no list has ever had.
func (s *Store) NewLists(n int) ListID {
	s.index.mu.Lock()
	defer s.index.unlock()
	first := max(s.lastList, s.index.highestList) + 1
	s.lastList = first + ListID(max(n, 1)) - 1
	return first
}

// Stats is a store's work since Open, and its present size.
type Stats struct {
	Commits      uint64 // Records synced. Lazy batches may share one.
	Syncs        uint64 // Of groups of records.
	WrittenBytes uint64 // To the journal.
	CopiedBytes  uint64 // Of live bodies, out of sparse segments.
	Checkpoints  uint64
	DiskBytes    int64 // Segments, spare files and the checkpoint.
	Segments     int
}

type counters struct {
	commits, syncs, writtenBytes, copiedBytes, checkpoints atomic.Uint64
}

// Stats returns the store's counters.
func (s *Store) Stats() Stats {
	stats := Stats{
		Commits:      s.counters.commits.Load(),
		Syncs:        s.counters.syncs.Load(),
		WrittenBytes: s.counters.writtenBytes.Load(),
		CopiedBytes:  s.counters.copiedBytes.Load(),
		Checkpoints:  s.counters.checkpoints.Load(),
		DiskBytes:    s.index.db.usedBytes.Load() + int64(s.spares.count())*s.options.SegmentBytes,
	}
	s.index.mu.Lock()
	defer s.index.unlock()
	stats.Segments = len(s.index.segments)
	for _, seg := range s.index.segments {
		stats.DiskBytes += seg.sizeBytes
	}
	return stats
}
