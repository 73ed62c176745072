package cell

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"

	"github.com/weftmq/weft/internal/cell/peer"
	"github.com/weftmq/weft/internal/store"
)

const silent = "does not answer"

// NoMajority is in the reason that clients and links are given when too few nodes can vote.
const NoMajority = "the cell has no majority"

// whyMissed puts a failure to reach a node in words that follow its name. Clients that
// have not logged in are told these, so they hold no address.
func whyMissed(err error) string {
	var (
		name    *net.DNSError
		network net.Error
	)
	switch {
	case errors.Is(err, peer.ErrWrongSecret):
		return "has another secret"
	case errors.Is(err, peer.ErrWrongNode):
		return "is not the node at its address"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "refuses connections"
	case errors.As(err, &name):
		return "has a host name that does not resolve"
	case errors.As(err, &network), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return silent
	}
	return "fails the handshake, as the log explains"
}

func (v view) whyNoLeader() error {
	own := v.own()
	if own.Holds != store.HoldsSingle {
		if leader, _ := v.serving(); leader != "" {
			return fmt.Errorf("node %s is not a member of the cell that %s leads: it was removed, or never added; weft ctl cell add %[1]s=%[3]s makes it one", v.node, leader, own.Address)
		}
	}
	switch {
	case own.Fault != "":
		return fmt.Errorf("node %s reaches no leader, and cannot use its disk: %s", v.node, own.Fault)
	case own.ID == 0 && own.Damage != "":
		return fmt.Errorf("node %s reaches no leader, and needs one to replace its data: %s", v.node, own.Damage)
	case own.Holds != store.HoldsReplica:
		if _, err := v.founder(); err != nil {
			return err
		}
		return errors.New("the cell is being founded")
	}
	voters := len(v.roster.voters())
	var (
		missing []string
		lost    int
	)
	for _, s := range v.absent() {
		missing = append(missing, s.Name+" "+v.absence(s))
		if r, heard := v.heard[s.Name]; heard && r.Fault == "" && (r.Damage != "" || r.Candidate != s.Voter) {
			lost++
		}
	}
	if present := voters - len(missing); voters > 0 && present < majority(voters) {
		var advice string
		if voters-lost < majority(voters) {
			advice = "; it cannot mend itself, but weft backup --data and weft restore make a new cell from this node's data"
		}
		return fmt.Errorf(NoMajority+": node %s reaches %d of %d voters, and %d are needed (%s)%s",
			v.node, present, voters, majority(voters), strings.Join(missing, "; "), advice)
	}
	for _, s := range v.roster.voters() {
		if v.heard[s.Name].Damage != "" {
			return fmt.Errorf("the cell is electing a leader, and node %s has damaged data, which no other can copy", s.Name)
		}
	}
	return errors.New("the cell is electing a leader")
}

// absence says why a seat's voter is not present, to follow its name.
func (v view) absence(s seat) string {
	switch r, heard := v.heard[s.Name]; {
	case !heard:
		return cmp.Or(v.missed[s.Name], silent)
	case v.foreign(r):
		return "has the data of another cell"
	case r.Holds == store.HoldsSingle:
		return "has a single broker's data"
	case r.Fault != "":
		return "cannot use its disk"
	case r.Damage != "":
		return "has damaged data"
	case r.ID == 0 && r.Candidate == s.Voter:
		return "is starting"
	case s.Voter == 0:
		return "is joining"
	}
	return "has lost its data"
}
