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
//
// A Read returns one record, which may be one small frame. So that a batch can be all that the socket
// held, Read calls emptied each time before it turns to the socket again, and fails if that does.
func StartTLS(conn net.Conn, config *tls.Config, emptied func() error) *Upgraded {
	SetFarewell(conn, nil)
	under := &diverted{Conn: conn, emptied: emptied}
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

// diverted is a connection that reads ahead, and whose writes can be collected instead.
type diverted struct {
	net.Conn
	in      Inbound
	emptied func() error

	mu   sync.Mutex
	into *[]byte
}

func (d *diverted) Read(b []byte) (int, error) {
	if len(d.in.Bytes()) == 0 {
		if err := d.emptied(); err != nil {
			return 0, err
		} else if err := d.in.Fill(d.Conn); err != nil {
			return 0, err
		}
	}
	n := copy(b, d.in.Bytes())
	d.in.Consume(n)
	return n, nil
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
