package admin

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"

	"github.com/weftmq/weft/internal/admin/gate"
)

// crowd bounds a listener's connections, so that this port cannot use up the
// file descriptors that clients and the store need. When it is full, the source
// that holds the most gives one up, so that nobody can keep all others out.
type crowd struct {
	limit int

	mu       sync.Mutex
	size     int
	bySource map[netip.Addr][]net.Conn // Oldest first.
	unused   map[net.Conn]struct{}     // No request has begun on these.
}

func newCrowd(limit int) *crowd {
	return &crowd{limit: limit, bySource: map[netip.Addr][]net.Conn{}, unused: map[net.Conn]struct{}{}}
}

func (c *crowd) track(conn net.Conn, state http.ConnState) {
	if secure, ok := conn.(*tls.Conn); ok { // Closing that would wait to say goodbye.
		conn = secure.NetConn()
	}
	source := gate.Source(conn.RemoteAddr().String())
	c.mu.Lock()
	defer c.mu.Unlock()
	if state != http.StateNew {
		if delete(c.unused, conn); state == http.StateClosed {
			c.remove(source, conn)
		}
		return
	}
	c.unused[conn] = struct{}{}
	c.bySource[source] = append(c.bySource[source], conn)
	if c.size++; c.size <= c.limit {
		return
	}
	for other, conns := range c.bySource {
		if len(conns) > len(c.bySource[source]) {
			source, conn = other, conns[0]
		}
	}
	c.remove(source, conn)
	_ = conn.Close()
}

// closeUnused spares a shutdown the wait for spare connections, which would lengthen a cell's hand-over.
func (c *crowd) closeUnused() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for conn := range c.unused {
		_ = conn.Close()
	}
}

func (c *crowd) remove(source netip.Addr, conn net.Conn) {
	conns := c.bySource[source]
	if i := slices.Index(conns, conn); i >= 0 {
		c.size--
		if c.bySource[source] = slices.Delete(conns, i, i+1); len(conns) == 1 {
			delete(c.bySource, source)
		}
	}
}
