package broker

import (
	"github.com/weftmq/weft/internal/broker/route"
	"github.com/weftmq/weft/internal/message"
)

// Routes reports whether a queue on any broker would get m.
func (v *VHost) Routes(m *message.Message) bool {
	var result route.Result
	v.mu.RLock()
	defer v.mu.RUnlock()
	v.routes.Route(m, &result)
	return len(result.Targets) > 0
}
