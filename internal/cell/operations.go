package cell

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

var (
	// ErrNotLeader reports an operation on a node that does not lead, or no longer does.
	ErrNotLeader = errors.New("this node does not lead the cell")
	// ErrRefused matches an operation that is wrong, or would not be safe now.
	ErrRefused = errors.New("refused")
)

type refusalError string

func (e refusalError) Error() string        { return string(e) }
func (e refusalError) Is(target error) bool { return target == ErrRefused }

func refuse(format string, args ...any) error { return refusalError(fmt.Sprintf(format, args...)) }

// Add makes a seat, which the node that is started under that name then takes: first
// as a learner, and with a vote once it has caught up. Adding it again changes nothing.
func (c *Cell) Add(ctx context.Context, name, address string) error {
	if _, _, err := net.SplitHostPort(address); err != nil || name == "" {
		return refuse("a node needs a name and an address with a port, not %q and %q", name, address)
	}
	return c.changeMembers(ctx, func(r roster, _ view) (*pb.ConfChange, error) {
		for _, s := range r.Seats {
			if s.Name == name && s.Address == address {
				return nil, nil
			} else if s.Name == name || s.Address == address {
				return nil, refuse("the cell has node %s at %s already; remove that first", s.Name, s.Address)
			}
		}
		if len(r.Seats) >= MaxNodes {
			return nil, refuse("a cell has at most %d nodes", MaxNodes)
		}
		return r.with(seat{Name: name, Address: address}).reachedBy(pb.ConfChangeUpdateNode, 0), nil
	})
}

// Remove takes a node out of the cell, unless it leads or the rest would lack a majority.
func (c *Cell) Remove(ctx context.Context, name string) error {
	begun := false
	return c.changeMembers(ctx, func(r roster, v view) (*pb.ConfChange, error) {
		s, seated := r.seat(name)
		rest := r.without(name)
		voters := rest.voters()
		present := len(slices.DeleteFunc(slices.Clone(voters), func(s seat) bool { return !v.present(s) }))
		switch {
		case !seated && begun:
			return nil, nil
		case !seated:
			return nil, refuse("the cell has no node %q", name)
		case name == v.node:
			return nil, refuse("node %s leads the cell; hand over first, with transfer-leader", name)
		case present < majority(len(voters)):
			return nil, refuse("without %s the cell would have no majority: %d of the other %d voters are present", name, present, len(voters))
		}
		begun = true
		if learner := s.Learner; learner != 0 && s.Voter != 0 { // Raft takes one id at a time.
			s.Learner = 0
			return r.with(s).reachedBy(pb.ConfChangeRemoveNode, learner), nil
		}
		return rest.reachedBy(pb.ConfChangeRemoveNode, max(s.Voter, s.Learner)), nil
	})
}

// changeMembers proposes the changes that next returns, each once the one before is applied, until it has none.
func (c *Cell) changeMembers(ctx context.Context, next func(roster, view) (*pb.ConfChange, error)) error {
	c.operations.Add(1)
	defer c.operations.Add(-1)
	for done := false; ; {
		err := c.call(ctx, func(l *life) error {
			if l == nil || l.role != raft.StateLeader {
				return ErrNotLeader
			}
			if !l.mayChange() {
				return nil
			}
			change, err := next(l.roster, c.board.view())
			if done = change == nil; done {
				l.publish()
			} else {
				l.change(change)
			}
			return err
		})
		if done || err != nil {
			return err
		}
		select {
		case <-time.After(tickInterval / 5):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// TransferLeader begins to hand over to a node, or with "" to the best there is, and
// returns its name. The reign ends first, so the outcome shows only in Status.
func (c *Cell) TransferLeader(name string) (heir string, err error) {
	err = c.call(context.Background(), func(l *life) error {
		if l == nil || l.role != raft.StateLeader || l.handOver != nil {
			return ErrNotLeader
		}
		v := c.board.view()
		heirs := slices.DeleteFunc(v.heirs(), func(s seat) bool { return name != "" && s.Name != name })
		s, seated := l.roster.seat(name)
		switch {
		case len(heirs) > 0:
			heir = heirs[0].Name
			l.beginHandOver(heir)
			return nil
		case name == "":
			return refuse("no other voter is present to lead the cell")
		case !seated:
			return refuse("the cell has no node %q", name)
		case name == v.node:
			return refuse("node %s leads the cell already", name)
		}
		return refuse("node %s cannot lead now: it %s", name, v.absence(s))
	})
	return heir, err
}
