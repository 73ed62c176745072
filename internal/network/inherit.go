package network

import "github.com/weftmq/weft/internal/network/demand"

func (h *host) Inherit(b demand.Bequest) bool {
	if err := h.declare(b); err != nil {
		h.logger.Warn("cannot take over from a broker that drains", "vhost", b.VHost, "name", b.Name.Name, "error", err)
		return false
	}
	if !b.Exchange && h.inherited != nil {
		h.inherited(b.VHost, b.Name.Name)
	}
	return true
}

func (h *host) declare(b demand.Bequest) error {
	v := h.vhosts[b.VHost]
	if !b.Exchange {
		spec, err := decodeQueue(b.Name.Name, b.Spec)
		if err == nil {
			_, err = v.Adopt(spec)
		}
		if err != nil {
			return err
		}
	}
	for name, encoded := range b.Exchanges {
		spec, err := decodeExchange(name, encoded)
		if err != nil {
			return err
		}
		v.AdoptExchange(spec)
	}
	for _, d := range b.Bindings {
		binding, err := decodeBinding(d)
		if err == nil {
			err = v.AdoptBinding(binding)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
