package cell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/weftmq/weft/internal/store"
)

// A snapshot is a copy of the store, streamed on a connection of its own. Raft's message
// only asks for one. The receiver installs it between two lives, so to Raft it is a node
// that restarted with more.

const (
	// snapshotPatience is how long a transfer may make no progress.
	snapshotPatience = 30 * time.Second
	snapshotBuffer   = 256 << 10
)

// offer comes before a snapshot.
type offer struct {
	To   uint64 `json:"to"`
	Term uint64 `json:"term"`
	Cell string `json:"cell"`
}

// arrival is a snapshot that is staged, and waits for the life to end.
type arrival struct {
	info      store.CopyInfo
	installed chan error
}

// behind returns the ids that a leader's log no longer reaches back to.
func (l *life) behind(floor uint64) (ids []uint64) {
	if l.role != raft.StateLeader {
		return nil
	}
	l.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		if p.State == tracker.StateSnapshot || p.Next <= floor {
			ids = append(ids, id)
		}
	})
	return ids
}

func (l *life) startSnapshot(to uint64) {
	c, office, o := l.cell, l.office, offer{To: to, Term: l.term, Cell: l.roster.Cell}
	var node string
	for _, s := range l.roster.Seats {
		if s.Voter == to || s.Learner == to {
			node = s.Name
		}
	}
	l.running.Go(func() {
		outcome := raft.SnapshotFinish
		if err := l.sendSnapshot(office, node, o); err != nil && office.Err() == nil {
			outcome = raft.SnapshotFailure
			c.logger.Warn("a node did not get its copy of the cell's data", "node", node, "reason", err)
			if damage := (*store.DamageError)(nil); errors.As(err, &damage) {
				l.noteDamage(err)
			}
			select { // Raft would try again at once.
			case <-time.After(retryPause):
			case <-office.Done():
			}
		}
		_ = c.call(office, func(*life) error { // It fails only when the outcome no longer matters.
			if office.Err() == nil {
				l.raft.ReportSnapshot(to, outcome)
			}
			return nil
		})
	})
}

func (l *life) sendSnapshot(ctx context.Context, node string, o offer) error {
	dialling, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	raw, err := l.cell.mesh.dial(dialling, node, kindSnapshot)
	if err != nil {
		return err
	}
	defer hangUp(raw)
	defer context.AfterFunc(ctx, func() { hangUp(raw) })()
	conn := patient{raw, snapshotPatience}
	if err := errors.Join(writeJSON(conn, o), readVerdict(conn)); err != nil {
		return err
	}
	snapshot, err := l.replica.TakeCopy()
	if err != nil {
		return err
	}
	l.cell.logger.Info("sending a node a copy of the cell's data", "node", node, "index", snapshot.Index, "bytes", snapshot.Bytes)
	out := bufio.NewWriterSize(conn, snapshotBuffer)
	_, err = snapshot.WriteTo(out)
	if err := errors.Join(err, out.Flush(), snapshot.Close()); err != nil {
		return err
	}
	// Checking it may take the receiver long, and TCP's keep-alive finds one that is gone.
	_ = raw.SetReadDeadline(time.Time{}) // The read reports a closed connection.
	return readVerdict(raw)
}

func readVerdict(r io.Reader) error {
	reason, err := readFrame(r, nil, maxReportBytes)
	if err == nil && len(reason) > 0 {
		err = fmt.Errorf("it answered %q", reason)
	}
	return err
}

// intake lets a node receive one snapshot at a time. A newer one ends the older, whose sender may be frozen.
type intake struct {
	turn sync.Mutex

	mu     sync.Mutex
	latest net.Conn
}

func (in *intake) enter(conn net.Conn) {
	in.mu.Lock()
	if in.latest != nil {
		hangUp(in.latest)
	}
	in.latest = conn
	in.mu.Unlock()
	in.turn.Lock()
}

func (c *Cell) receiveSnapshot(ctx context.Context, raw net.Conn, from string) (err error) {
	conn := patient{raw, snapshotPatience}
	defer func() { err = errors.Join(err, writeFrame(conn, []byte(textOf(err)))) }()
	var o offer
	if err := readJSON(conn, &o); err != nil {
		return err
	}
	if err := c.call(ctx, func(l *life) error { return l.admits(o) }); err != nil {
		return err
	}
	c.intake.enter(raw)
	defer c.intake.turn.Unlock()
	if err := writeFrame(conn, nil); err != nil {
		return err
	}
	c.logger.Info("receiving a copy of the cell's data", "from", from)
	defer func() { err = errors.Join(err, c.home.Abandon()) }()
	info, err := c.home.Receive(bufio.NewReaderSize(conn, snapshotBuffer))
	if err != nil {
		c.logger.Warn("this node did not get its copy of the cell's data", "from", from, "reason", err)
		return err
	}
	a := &arrival{info: info, installed: make(chan error, 1)}
	err = c.call(ctx, func(l *life) error {
		err := l.admits(o)
		if err == nil {
			l.arrival = a
			l.end(errOver)
		}
		return err
	})
	if err != nil {
		return err
	}
	return <-a.installed
}

func (l *life) admits(o offer) error {
	switch {
	case l == nil || l.id != o.To:
		return errors.New("it is for a Raft id that is not running here")
	case o.Term < l.term:
		return errors.New("the cell has a later leader")
	case l.roster.Cell != "" && l.roster.Cell != o.Cell:
		return errors.New("this node belongs to another cell")
	}
	return nil
}

// lacks is Raft's rule for taking a snapshot. A log that has the snapshot's last
// record must be kept, since this node may have acknowledged what follows.
func (l *life) lacks(snapshot store.CopyInfo) bool {
	if l.replica == nil {
		return true
	}
	term, err := l.replica.Term(snapshot.Index)
	return snapshot.Index > l.replica.Applied() && (err != nil || term != snapshot.Term)
}
