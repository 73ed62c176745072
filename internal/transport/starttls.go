package transport

import (
	"crypto/tls"
	"net"
	"sync"
)

// Upgraded is a connection that began plain and went over to TLS. It may be behind a Fence.
type Upgraded struct {
	*tls.Conn
	under   *diverted
	writing sync.Mutex
}

// StartTLS makes a server's TLS connection of conn, and forgets its farewell. Handshake must follow.
func StartTLS(conn net.Conn, config *tls.Config) *Upgraded {
	SetFarewell(conn, nil)
	under := &diverted{Conn: conn}
	return &Upgraded{Conn: tls.Server(under, config), under: under}
}

func (u *Upgraded) Write(b []byte) (int, error) {
	if c, ok := u.under.Conn.(*fenced); ok { // A write that fails inside TLS would leave it unable to say the farewell.
		if err := c.beginWrite(); err != nil {
			return 0, err
		}
		c.endWrite(nil)
	}
	u.writing.Lock()
	defer u.writing.Unlock()
	return u.Conn.Write(b)
}

// CloseWrite ends the sending half of TLS, and then of the socket.
func (u *Upgraded) CloseWrite() error {
	if err := u.Conn.CloseWrite(); err != nil {
		return err
	}
	return CloseWrite(u.under.Conn)
}

// Close never waits to send an alert.
func (u *Upgraded) Close() error { return u.under.Close() }

// SetFarewell is the function of that name, for a frame that has to be encrypted.
func (u *Upgraded) SetFarewell(frame func(reason string) []byte) {
	SetFarewell(u.under.Conn, func(reason string) (records []byte) {
		u.writing.Lock() // No other write may slip past the fence with it.
		defer u.writing.Unlock()
		u.under.divert(&records)
		defer u.under.divert(nil)
		_, _ = u.Conn.Write(frame(reason))
		return records
	})
}

// diverted is a connection whose writes can be collected instead.
type diverted struct {
	net.Conn
	mu   sync.Mutex
	into *[]byte
}

func (d *diverted) divert(into *[]byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.into = into
}

func (d *diverted) Write(b []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.into == nil {
		return d.Conn.Write(b)
	}
	*d.into = append(*d.into, b...)
	return len(b), nil
}
