package network

import (
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/network/demand"
	"github.com/weftmq/weft/internal/network/transfer"
)

// This file carries out in the broker what package demand decides.

func (h *host) HasVHost(name string) bool { return h.vhosts[name] != nil }

// readable logs a record whose content this broker does not understand.
func (h *host) readable(err error, vhost, name string) bool {
	if err != nil {
		h.logger.Warn("ignoring what another broker declared", "vhost", vhost, "name", name, "error", err)
	}
	return err == nil
}

func (h *host) SetRemoteQueue(n demand.Name, r *demand.RemoteQueue) {
	var known *broker.RemoteQueue
	if r != nil {
		if spec, err := decodeQueue(n.Name, r.Spec); h.readable(err, n.VHost, n.Name) {
			known = &broker.RemoteQueue{
				Spec: spec, Reachable: r.Reachable, Granted: r.Granted,
				Consumers: broker.Consumers{Count: r.Consumers, Exclusive: r.Sole},
			}
			if known.Spec.Exclusive = r.Home != 0; known.Spec.Exclusive {
				known.Home = formatID(r.Home)
			}
		}
	}
	h.vhosts[n.VHost].SetRemoteQueue(n.Name, known)
}

func (h *host) SetRemoteExchange(n demand.Name, encoded string) {
	var known *broker.ExchangeSpec
	if encoded != "" {
		if spec, err := decodeExchange(n.Name, encoded); h.readable(err, n.VHost, n.Name) {
			known = &spec
		}
	}
	h.vhosts[n.VHost].SetRemoteExchange(n.Name, known)
}

func (h *host) SetRemoteBinding(d demand.Binding, present bool) {
	switch b, err := decodeBinding(d); {
	case !h.readable(err, d.VHost, d.Source):
	case present:
		h.vhosts[d.VHost].AddRemoteBinding(b)
	default:
		h.vhosts[d.VHost].RemoveRemoteBinding(b)
	}
}

func (h *host) RemoveBinding(d demand.Binding, born uint64) {
	if b, err := decodeBinding(d); h.readable(err, d.VHost, d.Source) {
		h.vhosts[d.VHost].RemoveBinding(b, born)
	}
}

func (h *host) RemoveQueue(id transfer.SourceID) {
	q, ok := h.queues[id]
	if !ok {
		return
	}
	messages := q.vhost.RemoveQueue(q.Queue)
	if key, outbox := q.Outbox(); !outbox {
		h.logger.Info("queue deleted by way of another broker", "vhost", q.vhost.Name(), "queue", q.Spec().Name, "messages", messages)
	} else if messages > 0 && key.Home == "" {
		h.logger.Warn("dropping messages for a queue that no broker has any more", "vhost", q.vhost.Name(), "queue", key.Queue, "messages", messages)
	}
}

func (h *host) Adopt(n demand.Name, encoded string) {
	spec, err := decodeQueue(n.Name, encoded)
	if err == nil {
		_, err = h.vhosts[n.VHost].Adopt(spec)
	}
	if err != nil {
		h.logger.Error("cannot take over a forgotten broker's queue, so its messages wait", "vhost", n.VHost, "queue", n.Name, "error", err)
		return
	}
	h.logger.Info("taking over a forgotten broker's queue", "vhost", n.VHost, "queue", n.Name)
}

// part returns the local part of a shared queue, or nil.
func (h *host) part(vhost, name string) *broker.Queue {
	if v := h.vhosts[vhost]; v != nil {
		if q := v.Queue(name); q != nil && !q.Spec().Exclusive {
			return q
		}
	}
	return nil
}

func (h *host) Depth(n demand.Name) int {
	if q := h.part(n.VHost, n.Name); q != nil {
		return q.Ready()
	}
	return 0
}

func (h *host) Purge(n demand.Name) int {
	if q := h.part(n.VHost, n.Name); q != nil {
		return q.Purge()
	}
	return 0
}
