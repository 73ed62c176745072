package node

import (
	"github.com/weftmq/weft/internal/catalog"
	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/federation"
)

// components returns the checks of the parameters that this broker acts on.
func components() catalog.Components { return federation.Components() }

func (n *Node) startFederation(cfg config.Config) {
	n.federation = federation.Start(federation.Options{
		Broker: n.broker, Catalog: n.catalog, Logger: n.logger, Node: n.name, Version: Version(), MaxMessageBytes: cfg.Limits.MessageBytes,
	})
	n.addFeeder(n.federation.Close)
}
