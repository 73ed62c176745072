package mqtt

import (
	"errors"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/retained"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/mqtt/wire"
)

// will is what is published when a connection is lost.
type will struct {
	topic   string
	message *message.Message
	delay   uint32 // In seconds.
}

func (c *conn) readWill(in *wire.Message, clientID string) (*will, error) {
	to, err := c.server.targetOf(string(in.Topic))
	if err == nil {
		err = c.client.May(auth.Write, to.address)
	}
	if err == nil && to.ruled {
		_, err = c.destinations.Producer(to.address)
	}
	if err != nil {
		return nil, err
	}
	return &will{topic: to.topic, message: c.server.newMessage(in, &to, originOf(clientID), 0), delay: in.Properties.Number(wire.WillDelay, 0)}, nil
}

// mayLeave reports whether the user still has the right to a will.
func (c *conn) mayLeave(w *will) bool {
	return c.client.May(auth.Write, addressOf(c.server.paths, w.topic)) == nil
}

// willAt returns when the will of a session with no connection is due.
func (ses *session) willAt() int64 { return ses.leftAt + int64(min(ses.will.delay, ses.expiry))*1000 }

// outlivedBy reports whether the session's client has retained r since, on another broker.
func (ses *session) outlivedBy(r *retained.Record) bool {
	return r.Hops > 0 && r.Stamp > ses.stamp.Load() && r.Message.Format == message.MQTT && headOf(r.Message).origin == ses.origin
}

// publishWill takes the will out of the session in the commit that publishes it.
func (s *Server) publishWill(ses *session) {
	w := ses.will
	ses.will = nil
	by, err := s.opts.Destinations.Connect(ses.name.vhost, nil)
	if err != nil { // The virtual host has gone.
		return
	}
	defer by.Close()
	if ses.durable {
		ses.put(by.Client().Ops())
	} else if ses.saved {
		ses.erase(by.Client().Ops())
		ses.saved = false
	}
	to, _ := s.targetOf(w.topic) // It was within the limits at the CONNECT.
	w.message.Time = time.Now().UnixMilli()
	producer, err := s.prepare(by, &to, w.message, ses)
	if err == nil || errors.Is(err, retained.ErrFull) {
		err = errors.Join(err, send(by.Client().OpenSession(nobody{}), producer, w.message))
	}
	if err != nil {
		s.warn("a will could not be published, or not retained", "client_id", ses.name.id, "topic", w.topic, "error", err)
	}
}

// nobody is the handler of a session that only publishes, and asks for no answer.
type nobody struct{ broker.Handler }
