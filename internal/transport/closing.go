package transport

import (
	"crypto/tls"
	"errors"
	"net"
)

// SocketOf returns what is under TLS. Closing that never waits to send an alert.
func SocketOf(conn net.Conn) net.Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return conn
}

// CloseWrite ends the sending half of a connection that has halves.
func CloseWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
