package definitions

import (
	"errors"
	"slices"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/catalog"
	"github.com/weftmq/weft/internal/federation/params"
)

// Summary is what files would create in a broker with no data.
type Summary struct {
	ClusterName string
	// Peers holds each HOST:PORT that an upstream or a shovel dials.
	Peers []string

	Users, VHosts, Queues, Exchanges, Bindings, Policies, Upstreams, Shovels int

	Problems, Warnings []Finding
}

// Check tries files on draft, as ImportAtStart would on a broker with no data.
// The counts are those that hold once the problems are mended.
func Check(draft *catalog.Edit, files []*File) Summary {
	im := &importer{atStart: true}
	_ = im.plan(draft, files) // Its problems are in im.
	im.checkTopologies()
	s := Summary{ClusterName: draft.ClusterName(), Problems: im.problems, Warnings: im.warnings}
	for _, h := range im.order {
		s.Queues, s.Exchanges, s.Bindings = s.Queues+len(h.Queues), s.Exchanges+len(h.Exchanges), s.Bindings+len(h.Bindings)
	}
	seen := map[[3]string]bool{}
	count := func(total *int, what, vhost, name string) {
		if id := [3]string{what, vhost, name}; !seen[id] {
			seen[id] = true
			*total++
		}
	}
	for _, f := range files {
		for _, e := range f.users {
			if !draft.Configured(e.value.Name) {
				count(&s.Users, "user", "", e.value.Name)
			}
		}
		for _, e := range f.vhosts {
			count(&s.VHosts, "vhost", "", e.value.Name)
		}
		for _, e := range f.policies {
			count(&s.Policies, "policy", e.vhost, e.value.Name)
		}
		for _, e := range f.parameters {
			if total := map[string]*int{params.UpstreamComponent: &s.Upstreams, params.ShovelComponent: &s.Shovels}[e.value.Component]; total != nil {
				count(total, e.value.Component, e.vhost, e.value.Name)
			}
		}
	}
	for _, p := range draft.Parameters() {
		uris, _ := params.Peers(p.Component, p.VHost, p.Value) // The draft holds only valid ones.
		for _, uri := range uris {
			if !uri.Local() {
				s.Peers = append(s.Peers, uri.Address())
			}
		}
	}
	slices.Sort(s.Peers)
	s.Peers = slices.Compact(s.Peers)
	return s
}

// checkTopologies finds several problems, where the broker stops at its first:
// it tries again with a sound entry in the place of each one at fault.
func (im *importer) checkTopologies() {
	topologies := im.topologies()
	for range maxListed {
		err := broker.CheckTopology(topologies)
		var refused *broker.ImportError
		if !errors.As(err, &refused) {
			return
		}
		at := im.placeOf(refused)
		if slices.ContainsFunc(im.problems, func(f Finding) bool { return f.Place == at && f.Reason == refused.Err.Error() }) {
			return // It is the name, or the number of entries, which nothing can stand in for.
		}
		im.refuse(at, "%v", refused.Err)
		switch t, i := topologies[refused.Topology], refused.Index; refused.Section {
		case "exchanges":
			t.Exchanges[i] = broker.ExchangeSpec{Name: t.Exchanges[i].Name, Type: "fanout"}
		case "queues":
			t.Queues[i] = broker.QueueSpec{Name: t.Queues[i].Name}
		default:
			t.Bindings[i] = broker.Binding{Source: "amq.fanout", Target: broker.Target{Kind: broker.ToExchange, Name: "amq.direct"}}
		}
	}
}
