package adapter

import (
	"context"
	"net"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/transport"
)

// ends is what both kinds of line have. Any goroutine may use all of it but In.
type ends struct {
	Socket net.Conn
	In     transport.Inbound
	Out    *transport.Outbound
	// Ctx ends at shutdown, or when Abort gives a cause. The reader's waits then fail.
	Ctx   context.Context
	Abort context.CancelCauseFunc
}

// Describe is client.Describe, with the line's socket and traffic.
func (e *ends) Describe(client *broker.Client, info broker.ConnectionInfo) error {
	info.Socket, info.Traffic = e.Socket, func() (received, sent uint64) { return e.In.Received(), e.Out.Written() }
	return client.Describe(info)
}
