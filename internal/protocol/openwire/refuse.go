package openwire

import (
	"context"
	"net"
	"time"

	"github.com/weftmq/weft/internal/protocol/openwire/wire"
	"github.com/weftmq/weft/internal/transport"
)

const (
	// failoverPause slows a client that goes round nodes of which none can serve. It does not
	// back off by itself, since it counts each negotiation as a success.
	failoverPause = 100 * time.Millisecond
)

// Refusing returns a server with no broker, which answers every login with the reason.
//
// A client with a failover: URL is disconnected instead. It would hand an
// exception to its application, where the end of the socket makes it try the next broker.
func Refusing(reason, version string) *Server {
	return &Server{
		opts:    Options{Version: version, MaxMessageBytes: DefaultMaxMessageBytes},
		refusal: refuse(ioException, "%s", reason),
	}
}

func (s *Server) turnAway(ctx context.Context, socket net.Conn, opening []byte, offer wire.Offer) {
	ctx, cancel := context.WithTimeout(ctx, negotiationTimeout)
	defer cancel()
	conn, err := Negotiate(ctx, socket, opening, offer)
	if err != nil {
		return
	}
	defer conn.Close()
	for r := (&reader{conn: conn}); err == nil; {
		var command wire.Command
		if command, err = conn.Next(); err == nil && command == nil {
			err = r.fill()
		}
		switch command := command.(type) {
		case *wire.BrokerInfo: // Another broker's network connector, which dials again by itself.
			return
		case *wire.ConnectionInfo:
			if conn.mayFailOver(command) {
				time.Sleep(failoverPause)
			} else {
				answer(conn, command.Header, s.refusal)
				conn.linger()
			}
			return
		}
	}
}

// mayFailOver is also true of the old clients that do not say.
func (c *Conn) mayFailOver(info *wire.ConnectionInfo) bool {
	const saysIfItFailsOver = 6
	return info.FaultTolerant || c.Agreed.Version < saysIfItFailsOver
}

// setFarewell is not for a client that fails over, whose application should hear nothing.
func (c *Conn) setFarewell() {
	transport.SetFarewell(c.socket, func(reason string) []byte {
		// No field of it is cached, so it needs nothing of the connection's own encoder.
		return wire.NewEncoder(c.Agreed.Format).Append(nil, &wire.ConnectionError{Exception: &wire.Throwable{Class: ioException, Message: reason}})
	})
}
