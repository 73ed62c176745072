package amqp10

import (
	"strings"

	"github.com/weftmq/weft/internal/protocol/amqp10/wire"
)

// Refusing returns a server with no broker, which tells every client the reason.
//
// It does so in answer to the open. A failed SASL exchange carries no text, and
// clients do not try again after one.
func Refusing(reason, version string) *Server {
	s := NewServer(Options{BrokerName: "weft", Version: version})
	s.refusal = fail(wire.ConnectionForced, "%s", shorten(reason))
	return s
}

func farewell(reason string) []byte {
	return wire.AppendFrame(nil, 0, wire.Compose(wire.CodeClose, fail(wire.ConnectionForced, "%s", shorten(reason)).Field()))
}

// shorten makes a reason fit the smallest frame that a client may ask for.
func shorten(reason string) string {
	const roomBytes = wire.MinFrameBytes - 112
	return strings.ToValidUTF8(reason[:min(len(reason), roomBytes)], "")
}
