package destination

import "github.com/weftmq/weft/internal/broker"

// followVHost drops what is kept for a virtual host that has been deleted. One
// that is added gets its space when it is first used.
func (h *Host) followVHost(v *broker.VHost, added bool) {
	if added {
		return
	}
	h.mu.Lock()
	s := h.spaces[v.Name()]
	delete(h.spaces, v.Name())
	h.mu.Unlock()
	if s != nil {
		s.close()
	}
}
