package store

import (
	"log/slog"
	"sync"

	"github.com/weftmq/weft/internal/chans"
)

// trouble is a kind of reason why the store cannot take more, gravest first.
type trouble int

const (
	// troubleHalted lasts until a restart: the index can no longer be trusted, or
	// no longer be checkpointed. Every commit fails.
	troubleHalted trouble = iota
	// troubleJournal lasts until the writer has started a new segment.
	troubleJournal
	// troubleCheckpoint lasts until a checkpoint succeeds. Bodies are refused, as
	// they would make the replay ever longer.
	troubleCheckpoint
	// troubleFull lasts until the reserve is whole and there is room beyond it.
	// Bodies are refused.
	troubleFull
	// troubleLow only warns: what producers already sent still fits.
	troubleLow
	troubleKinds
)

// health keeps the store's troubles and tells watchers of changes.
type health struct {
	logger  *slog.Logger
	changed chans.Signal

	mu       sync.Mutex
	troubles [troubleKinds]error

	tellMu   sync.Mutex // Held while a watcher runs.
	watchers []func(error)
	told     trouble
}

func newHealth(logger *slog.Logger) health {
	return health{logger: logger, changed: chans.NewSignal(), told: troubleKinds}
}

// set records a trouble, or its end if err is nil. A halt has no end.
func (h *health) set(kind trouble, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if (h.troubles[kind] == nil) != (err == nil) && (err != nil || kind != troubleHalted) {
		h.troubles[kind] = markFull(err)
		h.changed.Raise()
	}
}

// first returns the gravest present trouble among kinds, which are in order.
func (h *health) first(kinds ...trouble) (trouble, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, kind := range kinds {
		if h.troubles[kind] != nil {
			return kind, h.troubles[kind]
		}
	}
	return troubleKinds, nil
}

func (h *health) check(kinds ...trouble) error {
	_, err := h.first(kinds...)
	return err
}

func (h *health) gravest() (trouble, error) {
	return h.first(troubleHalted, troubleJournal, troubleCheckpoint, troubleFull, troubleLow)
}

// run tells watchers on a goroutine of its own, so that none can stall a commit.
func (h *health) run(stop <-chan struct{}) {
	for {
		select {
		case <-h.changed:
			h.tell(nil)
		case <-stop:
			return
		}
	}
}

// tell brings the watchers up to date, and adds newcomer unless it is nil.
func (h *health) tell(newcomer func(error)) {
	h.tellMu.Lock()
	defer h.tellMu.Unlock()
	kind, err := h.gravest()
	if kind != h.told {
		h.told = kind
		if err != nil {
			h.logger.Warn("store cannot take more messages", "reason", err)
		} else {
			h.logger.Info("store takes messages again")
		}
		for _, watcher := range h.watchers {
			watcher(err)
		}
	}
	if newcomer != nil {
		h.watchers = append(h.watchers, newcomer)
		newcomer(err)
	}
}

// OnSpace calls f with the present state before it returns, and then at each
// change: with the reason when free space is under MinFreeBytes or writes fail,
// and with nil when all is well. Calls do not overlap. f may use the store,
// except for OnSpace and Close.
func (s *Store) OnSpace(f func(short error)) { s.alarm.tell(f) }
