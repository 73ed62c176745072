package stomp

import "errors"

// Refusing returns a server with no broker, which answers every CONNECT with the reason.
func Refusing(reason string) *Server {
	s := NewServer(Options{})
	s.refusal = errors.New(reason)
	return s
}

func (c *conn) farewell(reason string) []byte {
	return errorFrame(&refusal{error: errors.New(reason)}, c.version)
}
