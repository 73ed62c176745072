package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weftmq/weft/internal/bench"
	"github.com/weftmq/weft/test/harness"
)

const (
	cellSize = 3
	// clusterPatience bounds each wait for an election or for a node to catch up.
	clusterPatience = 5 * time.Minute
	clusterPause    = 50 * time.Millisecond
)

// cell is a running Weft cell.
type cell struct{ nodes []*harness.Node }

func (l *lab) startCell(ctx context.Context) (c cell, _ error) {
	for i := range cellSize {
		name := string(rune('a' + i))
		w, err := harness.NewWeft(l.binary, l.brokerDir(name), harness.Options{})
		if err != nil {
			return c, err
		}
		n, err := harness.NewNode(w, name)
		if err != nil {
			return c, err
		}
		c.nodes, l.closers = append(c.nodes, n), append(l.closers, n.Kill)
	}
	for _, n := range c.nodes {
		n.Join(c.nodes...)
		if err := n.Start(); err != nil {
			return c, err
		}
	}
	_, _, err := c.settled(ctx)
	return c, err
}

// eventually calls try until it succeeds, and gives its last error if it never does.
func eventually(ctx context.Context, pause time.Duration, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, clusterPatience)
	defer cancel()
	for {
		err := try(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w; until then: %w", context.Cause(ctx), err)
		case <-time.After(pause):
		}
	}
}

// settled waits until every node votes, and has applied all that the leader had when they first did.
func (c cell) settled(ctx context.Context) (leader *harness.Node, term uint64, _ error) {
	var goal uint64
	err := eventually(ctx, clusterPause, func(context.Context) error {
		status, err := c.nodes[0].Status()
		if err != nil {
			return err
		}
		if slices.ContainsFunc(c.nodes, func(n *harness.Node) bool { return !status.Of(n.Name).Votes() }) {
			return fmt.Errorf("not all nodes vote: %+v", status)
		}
		if goal == 0 {
			goal = status.Of(status.Leader).AppliedIndex
		}
		leader, term = nil, status.Term
		for _, n := range c.nodes {
			if status.Of(n.Name).AppliedIndex < goal {
				return fmt.Errorf("node %s has not applied record %d: %+v", n.Name, goal, status)
			}
			if n.Name == status.Leader {
				leader = n
			}
		}
		if leader == nil {
			return fmt.Errorf("no node leads: %+v", status)
		}
		return nil
	})
	return leader, term, err
}

// undisturbed fails if there was an election, after which a figure would not mean what its line says.
func (c cell) undisturbed(ctx context.Context, term uint64) error {
	_, now, err := c.settled(ctx)
	if err == nil && now != term {
		err = fmt.Errorf("the cell went from term %d to %d while it was measured", term, now)
	}
	return err
}

func (c cell) others(but *harness.Node) []*harness.Node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *harness.Node) bool { return n == but })
}

// contender finds the leader anew for each round.
func (c cell) contender(onFollower bool) contender {
	return contender{name: "Weft cell", cpu: totalCPU(c.nodes), run: func(ctx context.Context, o bench.Options) (bench.Result, error) {
		entry, term, err := c.settled(ctx)
		if err != nil {
			return bench.Result{}, err
		}
		if onFollower {
			entry = c.others(entry)[0]
		}
		o.URL = entry.URL()
		result, err := bench.Run(ctx, o)
		return result, errors.Join(err, c.undisturbed(ctx, term))
	}}
}

func totalCPU[Server interface{ CPU() (time.Duration, error) }](servers []Server) func() (time.Duration, error) {
	return func() (total time.Duration, err error) {
		for _, s := range servers {
			used, cpuErr := s.CPU()
			total, err = total+used, errors.Join(err, cpuErr)
		}
		return total, err
	}
}
