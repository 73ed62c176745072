package node

import "github.com/weftmq/weft/internal/insight"

// startInsight runs on every broker, since others ask it even if it has no HTTP port.
func (p *parts) startInsight() {
	opts := insight.Options{Broker: p.broker, Network: p.network, Federation: p.federation, Connections: p.servers.connections, Version: Version()}
	if m := p.node.member; m != nil {
		opts.Cell = m.cell.Status
	}
	p.insight = insight.Start(opts)
	p.onStop(quietly(p.insight.Close))
}
