//go:build interop

package faults

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weftmq/weft/test/harness"
)

// stallLimit is how long a cell may take over anything before it counts as stuck.
const stallLimit = 3 * harness.Patience

// clock gives the Times of one history.
type clock struct{ began time.Time }

func newClock() clock { return clock{time.Now().Add(-1)} }

func (c clock) now() Time { return time.Since(c.began) }

// within reports whether the condition came true in time.
func (l *lab) within(limit time.Duration, condition func() bool) bool {
	const interval = 20 * time.Millisecond
	for deadline := time.Now().Add(limit); !condition(); time.Sleep(interval) {
		if l.requireNoExit(); time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// await fails the test unless obstacle comes to return nil within stallLimit.
func (l *lab) await(obstacle func() error) {
	l.t.Helper()
	var err error
	if l.within(stallLimit, func() bool { err = obstacle(); return err == nil }) {
		return
	}
	var answers []string
	for _, n := range l.nodes {
		status, err := n.StatusAs(user, password)
		answers = append(answers, fmt.Sprintf("through %s: %+v, %v", n.Name, status, err))
	}
	l.t.Fatalf("stalled for %v: %v\n%s", stallLimit, err, strings.Join(answers, "\n"))
}

// status asks the nodes that no fault holds.
func (l *lab) status() (status harness.CellStatus, err error) {
	for _, n := range l.nodes {
		if n.up && n.faults == 0 {
			if status, err = n.StatusAs(user, password); err == nil && status.Leader != "" {
				return status, nil
			}
		}
	}
	return harness.CellStatus{}, errors.Join(errors.New("no node knows a leader"), err)
}

// awaitWhole waits until every node votes, and has applied what the leader
// wrote after the call. Until then a role may be that of a node's former self.
func (l *lab) awaitWhole() {
	l.t.Helper()
	var mark uint64
	l.await(func() error {
		status, err := l.status()
		if err != nil {
			return err
		}
		if mark == 0 {
			mark = status.Of(status.Leader).LastIndex + 1
		}
		for _, n := range l.nodes {
			if s := status.Of(n.Name); !s.Votes() || s.AppliedIndex < mark {
				return fmt.Errorf("node %s does not vote with index %d applied", n.Name, mark)
			}
		}
		return nil
	})
}

// review notes which nodes of a whole cell have sound data again.
func (l *lab) review() {
	var mended []*damage
	for _, n := range l.nodes {
		for _, d := range n.damage {
			if d.gone() {
				mended = append(mended, d)
			}
		}
	}
	l.awaitWhole() // Only afterwards: a damaged file also goes when its node starts to rejoin.
	for _, n := range l.nodes {
		n.blank = false
		n.damage = slices.DeleteFunc(n.damage, func(d *damage) bool { return slices.Contains(mended, d) })
	}
	for _, d := range mended {
		d.forget()
	}
}

func (n *node) unsound() bool { return n.blank || len(n.damage) > 0 }

func (l *lab) where(condition func(*node) bool) []*node {
	return slices.DeleteFunc(l.all(), func(n *node) bool { return !condition(n) })
}

func (l *lab) minority() int { return len(l.nodes) / 2 }

// mustServe reports whether a majority is running, connected and sound.
func (l *lab) mustServe() bool {
	return len(l.where(func(n *node) bool { return n.faults > 0 || n.unsound() })) <= l.minority()
}
