package demand

import (
	"slices"

	"github.com/weftmq/weft/internal/network/ordered"
	"github.com/weftmq/weft/internal/network/transfer"
)

// remoteBody returns the body of the first record in force on another broker.
func (t *Table) remoteBody(k key) string {
	for _, h := range t.standing(k) {
		if t.visible(k, h) {
			return h.body
		}
	}
	return ""
}

func (t *Table) settleExchange(k key) {
	if f := t.facts[k]; f != nil {
		if spec := t.remoteBody(k); spec != f.installed {
			f.installed = spec
			t.Broker.SetRemoteExchange(k.Name, spec)
		}
		t.prune(k, f)
	}
	for _, o := range slices.Clone(t.homes.Get(k.Name)) {
		d := k.to(transfer.Home)
		d.Topic, d.Temporary = o.Topic, o.Temporary
		unroutable := k.Name.Name != "" && (t.facts[k] == nil || t.Routes.Hidden(o.Home, d.Subject()))
		switch p := t.peers.Get(o.Home); {
		case p == nil || p.lapsed || unroutable:
			t.dropOutbox(o)
		case p.reachable:
			t.Lanes.SetTargets(o.ID, d, []Peer{o.Home})
		default:
			t.Lanes.SetTargets(o.ID, d, nil)
		}
	}
}

func (t *Table) settleBinding(k key) {
	if r, ok := t.lookup(t.Self, k); ok && t.buried(k, holder{t.Self, r}) {
		t.remove(k, r)
	}
	f := t.facts[k]
	if f == nil {
		return
	}
	switch body := t.remoteBody(k); {
	case body != "" && f.installed == "":
		f.installed = body
		t.Broker.SetRemoteBinding(k.binding(body), true)
	case body == "" && f.installed != "":
		t.Broker.SetRemoteBinding(k.binding(f.installed), false)
		f.installed = ""
	}
	t.prune(k, f)
}

// binding decodes a body that was checked when it came.
func (k key) binding(body string) Binding {
	b, _ := decodeBinding(k.VHost, body)
	return b
}

func (t *Table) indexBinding(k key, present bool) {
	set := t.bindingsTo[k.Name]
	if set == nil {
		set = &ordered.Set[key]{}
		t.bindingsTo[k.Name] = set
	}
	if present {
		set.Add(k)
	} else if set.Delete(k); set.Len() == 0 {
		delete(t.bindingsTo, k.Name)
		delete(t.topics, k.Name)
	}
}
