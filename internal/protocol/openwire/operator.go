package openwire

import (
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
)

// Info describes the connection for broker.Client.Describe.
func (c *Conn) Info(properties message.Table, end func(reason string)) broker.ConnectionInfo {
	if c.Agreed.ProviderName != "" {
		properties["product"], properties["version"] = brief(c.Agreed.ProviderName), brief(c.Agreed.ProviderVersion)
	}
	return broker.ConnectionInfo{
		Protocol: "OpenWire", Socket: c.socket, Properties: properties, End: end,
		Heartbeat: c.Agreed.MaxInactivity, FrameMax: int(min(c.Agreed.MaxFrameBytes, 1<<31-1)),
		Traffic: func() (uint64, uint64) { return c.in.Received(), c.out.Written() },
	}
}

func brief(text string) string { return text[:min(len(text), maxIDBytes)] }

func (r *reader) describe(c *client, info *wire.ConnectionInfo) error {
	properties := message.Table{"connection_id": info.ConnectionID.Value}
	if info.ClientID != "" {
		properties["connection_name"] = brief(info.ClientID)
	}
	return c.broker.Describe(r.conn.Info(properties, r.force))
}

// force ends the connection. Any goroutine may call it.
func (r *reader) force(reason string) {
	r.forced.Store(&reason)
	r.conn.Interrupt()
}

// explainForced tells the client why the broker ended its connection, if it did.
func (r *reader) explainForced() {
	if reason := r.forced.Load(); reason != nil {
		r.server.warn("connection closed", "client", r.conn.RemoteAddr().String(), "reason", *reason)
		r.lastWords(*reason)
	}
}

func (r *reader) lastWords(text string) {
	r.conn.Send(&wire.ConnectionError{Exception: &wire.Throwable{Class: ioException, Message: text}})
	r.leave(nil)
	r.conn.linger()
}
