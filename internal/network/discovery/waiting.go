package discovery

import (
	"cmp"
	"net/netip"
	"slices"
)

// The limits on announced addresses at which no broker has answered.
const (
	MaxWaiting          = 1024
	MaxWaitingPerHost   = 256
	MaxWaitingPerSocket = 16

	// evictionSample is among how many senders the worst is sought, to keep a datagram's cost flat.
	evictionSample = 8
)

// waitingRoom counts the announced addresses at which no broker has answered,
// by sender. When it is full, whoever holds most gives way, so that a flood
// displaces only itself.
type waitingRoom struct {
	bySocket map[netip.AddrPort][]*candidate // Oldest first.
	byHost   map[netip.Addr]int
	total    int
}

func newWaitingRoom() waitingRoom {
	return waitingRoom{bySocket: map[netip.AddrPort][]*candidate{}, byHost: map[netip.Addr]int{}}
}

func (w *waitingRoom) enter(c *candidate) {
	if !c.waiting && c.sender.IsValid() {
		c.waiting = true
		w.bySocket[c.sender] = append(w.bySocket[c.sender], c)
		w.byHost[c.sender.Addr()]++
		w.total++
	}
}

func (w *waitingRoom) leave(c *candidate) {
	if !c.waiting {
		return
	}
	c.waiting = false
	w.total--
	if w.bySocket[c.sender] = slices.DeleteFunc(w.bySocket[c.sender], func(o *candidate) bool { return o == c }); len(w.bySocket[c.sender]) == 0 {
		delete(w.bySocket, c.sender)
	}
	if w.byHost[c.sender.Addr()]--; w.byHost[c.sender.Addr()] == 0 {
		delete(w.byHost, c.sender.Addr())
	}
}

// move counts c against another sender.
func (w *waitingRoom) move(c *candidate, sender netip.AddrPort) {
	if c.waiting {
		w.leave(c)
		c.sender = sender
		w.enter(c)
	}
}

func (w *waitingRoom) compareLoad(a, b netip.AddrPort) int {
	return cmp.Or(cmp.Compare(w.byHost[a.Addr()], w.byHost[b.Addr()]), cmp.Compare(len(w.bySocket[a]), len(w.bySocket[b])))
}

// compare orders candidates by how likely they are to be real, the likeliest
// first. A real broker announces one address, again and again.
func (w *waitingRoom) compare(a, b *candidate) int {
	return cmp.Or(w.compareLoad(a.sender, b.sender), trueFirst(a.repeated, b.repeated))
}

// oldest returns a sender's oldest candidate that is not being probed, or nil.
func (w *waitingRoom) oldest(sender netip.AddrPort) *candidate {
	for _, c := range w.bySocket[sender] {
		if !c.probing {
			return c
		}
	}
	return nil
}

// makeRoom reports whether sender may add an address, and evicts one if need be.
func (f *Finder) makeRoom(sender netip.AddrPort) bool {
	w := &f.waiting
	var worst *candidate
	switch load := w.byHost[sender.Addr()]; {
	case !sender.IsValid():
		return true
	case len(w.bySocket[sender]) >= MaxWaitingPerSocket:
		worst = w.oldest(sender)
	case load < MaxWaitingPerHost && w.total < MaxWaiting:
		return true
	default:
		seen := 0
		for other := range w.bySocket { // In random order.
			c := w.oldest(other)
			if c == nil || w.byHost[other.Addr()] < load || load >= MaxWaitingPerHost && other.Addr() != sender.Addr() {
				continue
			}
			if worst == nil || w.compare(c, worst) > 0 {
				worst = c
			}
			if seen++; seen == evictionSample {
				break
			}
		}
	}
	if worst != nil {
		f.remove(worst)
	}
	return worst != nil
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
