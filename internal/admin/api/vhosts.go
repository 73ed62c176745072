package api

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/weftmq/weft/internal/catalog"
)

const (
	classicType = "classic"
	quorumType  = "quorum"
)

func vhostName(v catalog.VHost) string { return v.Name }

func (a *API) vhostRow(r *request, v catalog.VHost) object {
	metadata := object{{"description", v.Description}, {"tags", mapped(v.Tags, asIs)}, {"default_queue_type", cmp.Or(v.DefaultQueueType, a.defaultQueueType())}}
	row := append(object{{"name", v.Name}, {"metadata", metadata}, {"protected_from_deletion", v.Protected}, {"tracing", false}}, metadata...)
	running := a.Broker.VHost(v.Name)
	if running == nil {
		return row.with("cluster_state", object{{a.node, "stopped"}})
	}
	if row = row.with("cluster_state", object{{a.node, "running"}}); !r.wantsStats() {
		return row
	}
	t := a.meter.trend(running, vhostReading(running.Report()))
	return vhostTraffic.showUsed(lengths.show(row, r, &t), r, &t)
}

func (a *API) defaultQueueType() string { return cmp.Or(a.DefaultQueueType, classicType) }

func (a *API) listVHosts(r *request) error {
	seen := filtered(a.Catalog.VHosts(), func(v catalog.VHost) bool { return r.sees(v.Name) })
	return list(r, seen, vhostName, func(v catalog.VHost) object { return a.vhostRow(r, v) })
}

func (a *API) getVHost(r *request) error {
	v, found := a.Catalog.VHost(r.named("vhost"))
	if !found {
		return errNotFound
	}
	return r.reply(a.vhostRow(r, v))
}

func (a *API) putVHost(r *request) error {
	b := r.body()
	description, tags := b.text("description"), b.words("tags")
	queueType := cmp.Or(b.text("default_queue_type"), b.text("defaultqueuetype"))
	if b.boolean("tracing") {
		b.fail("Weft does not trace messages; bind a queue to the exchange instead")
	}
	if b.err != nil {
		return b.err
	}
	return a.store(r, func(e *catalog.Edit) (bool, error) {
		v, _ := e.VHost(r.named("vhost"))
		v.Name, v.Description, v.Tags = r.named("vhost"), description, tags
		if queueType != "" && queueType != "undefined" { // Older exports have that word.
			v.DefaultQueueType = queueType
		}
		created, err := e.PutVHost(v)
		if err == nil && created && !e.Configured(r.user.Name()) {
			_, err = e.PutPermission(catalog.Permission{User: r.user.Name(), VHost: v.Name, Configure: ".*", Write: ".*", Read: ".*"})
		}
		return created, err
	})
}

func (a *API) deleteVHost(r *request) error {
	if v, _ := a.Catalog.VHost(r.named("vhost")); v.Protected {
		return &statusError{http.StatusPreconditionFailed, "precondition_failed",
			fmt.Sprintf("Refusing to delete virtual host '%s' because it is protected from deletion", v.Name)}
	}
	return r.done(a.Catalog.DeleteVHost(r.named("vhost")))
}

// startVHost has nothing to do: a virtual host runs for as long as it exists.
func (a *API) startVHost(r *request) error {
	if a.namesMissingVHost(r) {
		return errNotFound
	} else if !a.namesThisNode(r) {
		return badRequest("virtual hosts run only on %s", a.node)
	}
	return r.done(nil)
}

func (a *API) protectVHost(r *request) error {
	return a.changeVHost(r, func(v *catalog.VHost) { v.Protected = r.Method == http.MethodPost })
}

func (a *API) changeVHost(r *request, change func(*catalog.VHost)) error {
	return a.store(r, func(e *catalog.Edit) (bool, error) {
		v, found := e.VHost(r.named("vhost"))
		if !found {
			return false, errNoVHost
		}
		change(&v)
		return e.PutVHost(v)
	})
}
