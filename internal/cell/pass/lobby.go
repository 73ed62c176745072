package pass

import (
	"net"
	"sync"
)

// Lobby is a net.Listener whose connections are handed to it, for an HTTP server that has no port.
type Lobby struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

// NewLobby returns a lobby that is open.
func NewLobby() *Lobby { return &Lobby{conns: make(chan net.Conn), closed: make(chan struct{})} }

// Hand waits until conn has been accepted, or closes it with the lobby.
func (l *Lobby) Hand(conn net.Conn) {
	select {
	case l.conns <- conn:
	case <-l.closed:
		_ = conn.Close()
	}
}

// Accept returns the next connection that is handed in.
func (l *Lobby) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close makes Accept fail.
func (l *Lobby) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

// Addr returns the zero address.
func (*Lobby) Addr() net.Addr { return new(net.TCPAddr) }
