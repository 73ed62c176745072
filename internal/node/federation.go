package node

import (
	"github.com/weftmq/weft/internal/catalog"
	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/federation"
)

// components returns the checks of the parameters that this broker acts on.
func components() catalog.Components { return federation.Components() }

func (p *parts) startFederation(cfg config.Config) {
	p.federation = federation.Start(federation.Options{
		Broker: p.broker, Catalog: p.catalog, Logger: p.logger, Node: p.name, Version: Version(), MaxMessageBytes: cfg.Limits.MessageBytes,
		Dial: p.dial,
	})
	p.addFeeder(p.federation.Close)
}
