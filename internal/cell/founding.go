package cell

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/weftmq/weft/internal/store"
)

// lonePatience is how long an empty node that lists only itself waits to be called. It
// may have lost its disk, and its cell may have gained members since the list was written.
const lonePatience = dialTimeout + lastRedial + 2*pulseInterval

// founder returns the node that is to found the cell, or why none may. Every listed
// node must be heard, since an absent one might belong to a cell already.
func (v view) founder() (string, error) {
	listed := v.own().Listed
	if members := v.holders(store.HoldsReplica); len(members) > 0 {
		if v.own().Holds == store.HoldsSingle {
			return "", fmt.Errorf("node %s has a single broker's data, but the cell exists already on %s; to join it, start %[1]s with an empty data directory",
				v.node, strings.Join(members, ", "))
		}
		return "", fmt.Errorf("node %s is waiting for the cell's data from a leader", v.node)
	}
	var absent, reasons []string
	for _, name := range listed {
		if _, heard := v.heard[name]; !heard {
			absent, reasons = append(absent, name), append(reasons, name+" "+v.absence(seat{Name: name}))
		}
	}
	if len(absent) > 0 {
		return "", fmt.Errorf("a new cell needs all its nodes, and %s does not reach %s (%s)", v.node, strings.Join(absent, ", "), strings.Join(reasons, "; "))
	}
	for _, name := range listed {
		if other := v.heard[name].Listed; !slices.Equal(other, listed) {
			return "", fmt.Errorf("a new cell's nodes must list the same nodes, but %s has %s and %s has %s",
				v.node, strings.Join(listed, ", "), name, strings.Join(other, ", "))
		}
	}
	switch singles := slices.DeleteFunc(v.holders(store.HoldsSingle), func(name string) bool { return !slices.Contains(listed, name) }); len(singles) {
	case 0:
		return listed[0], nil
	case 1:
		return singles[0], nil
	default:
		return "", fmt.Errorf("nodes %s each have a single broker's data, and a cell can grow from only one; start the others with empty data directories",
			strings.Join(singles, ", "))
	}
}

// found makes this node's directory the first replica. The others are voters from
// the start, so nothing is confirmed before a majority has a copy.
func (c *Cell) found(v view) error {
	r := roster{Cell: rand.Text()}
	for _, name := range v.own().Listed {
		r.Seats = append(r.Seats, seat{Name: name, Address: c.options.Nodes[name], Voter: v.heard[name].Candidate})
	}
	c.logger.Info("founding the cell", "nodes", strings.Join(v.own().Listed, ","), "data", v.own().Holds)
	err := c.home.Found(c.state.Term+1, func(identity [16]byte) []byte {
		r.Identity = hex.EncodeToString(identity[:])
		note, _ := proto.Marshal(r.reachedBy(pb.ConfChangeUpdateNode, 0)) // It has no field that can fail.
		return note
	})
	if _, damaged := errors.AsType[*store.DamageError](err); damaged { // There is no other copy to rebuild from.
		c.fail(fmt.Errorf("a cell cannot grow from damaged data, so the directory is still a single broker's: %w", err))
		c.idle(func(view) bool { return false })
		return nil
	}
	return err
}
