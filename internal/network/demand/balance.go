package demand

import (
	"time"

	"github.com/weftmq/weft/internal/network/balance"
)

// Balance is how the local part shares its messages with the others, unless they pull.
type Balance struct {
	Mode   balance.Mode
	Delay  time.Duration // Before redistribution.
	Shares []Share
}

// Share is another broker's claim on the messages that arrive here.
type Share struct {
	Owner     Peer
	Turns     int
	Selectors []string // Nil takes everything.
}

// balanceOf returns nil for a queue whose parts pull. Those with one consumer at a
// time always do, since their messages have only one place to go.
func (t *Table) balanceOf(n Name, q *queueState, parts []part, g grant) *Balance {
	mode, delay := t.Rules.For(n.Name)
	switch {
	case mode == balance.Pull || g.contested:
		return nil
	case t.oneHome(n): // A subscription's backlog follows its subscriber under every mode.
		mode, delay = balance.OnDemand, 0
	case mode == balance.Strict && q.groups != nil: // A group must not be sent where nobody wants it.
		mode = balance.OnDemand
	}
	b := &Balance{Mode: mode, Delay: delay}
	for _, p := range parts {
		switch {
		case p.owner == t.Self || p.leaving || mode == balance.Off:
		case mode == balance.Strict:
			b.Shares = append(b.Shares, Share{Owner: p.owner, Turns: 1})
		case p.Count > 0:
			b.Shares = append(b.Shares, Share{p.owner, p.Count, p.Selectors})
		}
	}
	return b
}

func (b *Balance) is(mode balance.Mode) bool { return b != nil && b.Mode == mode }

func (b *Balance) owners() (owners []Peer) {
	for _, s := range b.Shares {
		owners = append(owners, s.Owner)
	}
	return owners
}
