package api

import (
	"maps"
	"slices"

	"github.com/weftmq/weft/internal/catalog"
)

// featureFlags holds those of RabbitMQ's flags whose behaviour Weft has. Tools ask before they rely on one.
var featureFlags = map[string]string{
	"detailed_queues_endpoint":  "The route queues/detailed",
	"drop_unroutable_metric":    "Messages that no queue takes are counted",
	"implicit_default_bindings": "Each queue is bound to the default exchange by its name",
	"stream_queue":              "Queues of the type stream",
	"quorum_queue":              "Queues of the type quorum, with a replica on each node of a cell",
	"user_limits":               "Limits on a user's connections and channels",
	"virtual_host_metadata":     "A virtual host's description, tags and default queue type",
}

func (*API) listFeatureFlags(r *request) error {
	return list(r, slices.Sorted(maps.Keys(featureFlags)), asIs, func(name string) object {
		return featureRow(name, featureFlags[name], "enabled").with("stability", "required")
	})
}

func featureRow(name, description, state string) object {
	return object{{"name", name}, {"desc", description}, {"state", state}, {"doc_url", ""}, {"provided_by", "weft"}}
}

func (*API) enableFeatureFlag(r *request) error {
	if featureFlags[r.named("name")] == "" {
		return badRequest("unsupported: Weft does not have this feature")
	}
	return r.done(nil)
}

// deprecation is something that RabbitMQ has given up or means to, and how it stands in Weft.
type deprecation struct {
	name, description string
	permitted         bool
	used              func(*API, *request) bool // In what the user may list.
}

var deprecations = []deprecation{
	{"classic_queue_mirroring", "A policy's ha-mode has no effect; a cell replicates every durable queue", false, func(a *API, r *request) bool {
		return slices.ContainsFunc(a.Catalog.Policies(), func(p catalog.Policy) bool { return r.lists(p.VHost) && p.Definition["ha-mode"] != nil })
	}},
	{"global_qos", "One prefetch limit for all of a channel's consumers", true, func(a *API, r *request) bool {
		return slices.ContainsFunc(channelsOf(a.connections(r)...), func(ch channel) bool { return ch.SharedPrefetch > 0 })
	}},
	{"transient_nonexcl_queues", "Queues that are neither durable nor exclusive", true, func(a *API, r *request) bool {
		return slices.ContainsFunc(queuesIn(a.vhosts(r)), func(q listedQueue) bool { return !q.Spec().Durable && !q.Spec().Exclusive })
	}},
}

func (d deprecation) row() object {
	state, phase := "denied", "removed"
	if d.permitted {
		state, phase = "permitted", "permitted_by_default"
	}
	return featureRow(d.name, d.description, state).with("deprecation_phase", phase)
}

func (*API) listDeprecatedFeatures(r *request) error {
	return list(r, deprecations, nil, deprecation.row)
}

func (a *API) listUsedDeprecatedFeatures(r *request) error {
	return list(r, filtered(deprecations, func(d deprecation) bool { return d.used(a, r) }), nil, deprecation.row)
}
