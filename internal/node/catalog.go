package node

import (
	"encoding/json"
	"fmt"

	"github.com/weftmq/weft/internal/catalog"
	"github.com/weftmq/weft/internal/config"
)

func configured(cfg config.Config) catalog.Configured {
	return catalog.Configured{Users: cfg.Users, VHosts: cfg.VHosts, LoopbackUsers: cfg.Catalog.Loopback(), DefaultQueueType: cfg.Catalog.DefaultQueueType}
}

// openCatalog comes between the store and the broker, which it tells of the virtual hosts.
func (p *parts) openCatalog(cfg config.Config) (err error) {
	p.catalog, err = catalog.Open(p.store, catalog.Options{
		Configured: configured(cfg), Components: components(), BrokerName: p.name, Logger: p.logger,
	})
	if err != nil {
		return err
	}
	p.users = p.catalog.Registry()
	if name := cfg.Catalog.ClusterName; name != "" && name != p.catalog.State().ClusterName() {
		value, _ := json.Marshal(name) // Text always can be.
		if _, err := p.catalog.PutGlobalParameter(catalog.GlobalParameter{Name: catalog.ClusterNameParameter, Value: value}); err != nil {
			return fmt.Errorf("setting the cluster's name: %w", err)
		}
	}
	return nil
}
