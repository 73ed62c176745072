package node

import (
	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/catalog"
	"github.com/weftmq/weft/internal/federation/params"
)

// components returns the checks of the parameters that this broker acts on.
func components() catalog.Components {
	checks := catalog.Components{}
	for _, name := range params.Components {
		checks[name] = func(p catalog.Parameter, _ *auth.User) error {
			_, err := params.Peers(p.Component, p.VHost, p.Value)
			return err
		}
	}
	return checks
}
