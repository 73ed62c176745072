package cell

import (
	"errors"
	"fmt"
	"time"

	"github.com/weftmq/weft/internal/store"
)

// retryPause lies between attempts to use a disk that fails.
const retryPause = time.Second

// run takes the node from one life to the next until it is closed.
func (c *Cell) run() (err error) {
	var logged string
	for !c.isClosing() {
		err = c.step()
		switch damage := (*store.DamageError)(nil); {
		case err == nil:
			logged = ""
			continue
		case errors.As(err, &damage):
			c.damage = err
			continue
		case errors.Is(err, store.ErrFormat):
			c.fail(err)
		case err.Error() != logged:
			logged = err.Error()
			c.logger.Error("this node cannot use its disk, and will try again", "reason", err)
		}
		c.board.update(func(own *report) { own.Fault = textOf(err) })
		began := time.Now()
		c.idle(func(view) bool { return time.Since(began) > retryPause })
	}
	return err
}

// step does what the data directory calls for, until that changes.
func (c *Cell) step() error {
	if c.halfInstalled {
		return c.settleInstall()
	}
	holds := c.home.Holds()
	if c.damage == nil && c.state.Logged && holds != store.HoldsReplica {
		c.damage = &store.DamageError{File: c.options.Store.Dir, Offset: -1, Err: errors.New("this node's replica is gone")}
	}
	c.board.update(func(own *report) {
		*own = report{Address: own.Address, Listed: own.Listed, Holds: c.holds(), Candidate: c.state.ID, Fault: own.Fault}
	})
	switch {
	case c.damage != nil:
		return c.rebuild()
	case holds == store.HoldsReplica:
		return c.liveWithReplica()
	}
	var founder string
	began := time.Now()
	v, ok := c.idle(func(v view) bool {
		if len(c.options.Nodes) > 1 || holds == store.HoldsSingle || time.Since(began) > lonePatience {
			founder, _ = v.founder()
		}
		return founder == v.node || holds == store.HoldsNothing && len(v.holders(store.HoldsReplica)) > 0
	})
	switch {
	case !ok:
		return nil
	case founder == v.node:
		c.founded = true
		return c.found(v)
	}
	return c.live(nil, roster{})
}

// rebuild gives up damaged data once the cell has shown that it can do without.
func (c *Cell) rebuild() error {
	c.logger.Error("this node's data is damaged; it will rejoin with a fresh copy as soon as the others have a leader", "reason", c.damage)
	c.board.update(func(own *report) { own.Damage = textOf(c.damage) })
	_, ok := c.idle(func(v view) bool {
		leader, said := v.serving()
		_, seated := roster{Seats: said.Seats}.seat(v.node)
		return leader != "" && seated
	})
	if !ok {
		return nil
	}
	if err := c.saveState(newState(c.options.Node)); err != nil {
		return err
	}
	if err := c.home.Discard(); err != nil {
		return err
	}
	c.damage = nil
	c.board.setRoster(roster{})
	return nil
}

func (c *Cell) saveState(s state) error {
	if s == c.state {
		return nil
	}
	if err := s.write(c.options.Store.Dir); err != nil {
		return fmt.Errorf("saving this node's vote: %w", err)
	}
	c.state = s
	return nil
}

func (c *Cell) liveWithReplica() error {
	replica, err := c.home.Open()
	if err != nil {
		return err
	}
	r, err := c.rosterOf(replica)
	if err == nil {
		s := c.state
		s.Logged = true
		err = c.saveState(s)
	}
	if err != nil {
		return errors.Join(err, replica.Close())
	}
	return c.live(replica, r)
}

func (c *Cell) rosterOf(replica *store.Replica) (r roster, err error) {
	note, err := replica.Note()
	if err != nil {
		return r, err
	}
	if _, r, err = decodeNote(note); err == nil && r.Identity != fmt.Sprintf("%x", replica.Identity()) {
		err = errors.New("its identity is not the cell's")
	}
	if err != nil {
		return r, &store.DamageError{File: c.options.Store.Dir, Offset: -1, Err: err}
	}
	return r, nil
}

// live runs one life, on a replica or with none, and closes the replica.
func (c *Cell) live(replica *store.Replica, r roster) error {
	l := newLife(c, replica, r)
	err := l.run()
	arrival := l.arrival
	wanted := arrival != nil && err == nil && l.lacks(arrival.info)
	if replica != nil {
		err = errors.Join(err, replica.Close())
	}
	if arrival == nil {
		return err
	}
	if wanted && err == nil {
		if err = c.home.Install(); err == nil {
			c.logger.Info("this node has received the cell's data", "index", arrival.info.Index, "bytes", arrival.info.Bytes)
		}
		c.halfInstalled = err != nil
	}
	arrival.installed <- err
	return err
}

// settleInstall finishes or drops an install that failed. Were the old replica opened
// meanwhile, the install would later take from it records that it had acknowledged.
func (c *Cell) settleInstall() error {
	if _, ok := c.idle(func(view) bool { return c.intake.turn.TryLock() }); !ok {
		return nil
	}
	defer c.intake.turn.Unlock()
	err := c.home.Abandon()
	c.halfInstalled = err != nil
	return err
}

// idle takes no part in Raft until done says so, and reports false if the node is closed first.
func (c *Cell) idle(done func(view) bool) (view, bool) {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for {
		v := c.board.view()
		c.mesh.follow(v)
		if c.board.logReason(c.logger); done(v) {
			return v, true
		}
		select {
		case <-ticker.C:
		case <-c.messages:
		case call := <-c.calls:
			call(nil)
		case <-c.closing:
			return v, false
		}
	}
}
