package amqp091

import (
	"errors"

	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
)

// Refusing returns a server with no broker, which tells every client the reason.
//
// It does so in answer to connection.open. Clients take an earlier close for a
// wrong password, and do not try again.
func Refusing(reason, version string) *Server {
	s := NewServer(Options{Version: version})
	s.refusal = errors.New(reason)
	return s
}

func farewell(reason string) []byte {
	f := fault{code: wire.ConnectionForced, text: reason}
	return wire.AppendMethod(nil, 0, &wire.ConnectionClose{ReplyCode: f.code, ReplyText: f.Error()})
}
