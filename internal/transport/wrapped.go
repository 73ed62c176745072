package transport

import (
	"crypto/tls"
	"errors"
	"net"
)

// This file looks through what may be wrapped around a socket: TLS, a WebSocket, a fence.

// SocketOf returns what is under TLS. Closing that never waits to send an alert.
func SocketOf(conn net.Conn) net.Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return conn
}

// TLSState returns the state of TLS on a connection of any kind, which is zero if that is plain.
func TLSState(conn net.Conn) (state tls.ConnectionState) {
	if secure, ok := conn.(interface{ ConnectionState() tls.ConnectionState }); ok {
		state = secure.ConnectionState()
	}
	return state
}

// Passed reports whether another node of a cell has passed the connection on.
func Passed(conn net.Conn) bool {
	if c, ok := conn.(*fenced); ok {
		conn = c.Conn
	}
	_, passed := conn.(interface{ Passed() })
	return passed
}

// CloseWrite ends the sending half of a connection that has halves.
func CloseWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
