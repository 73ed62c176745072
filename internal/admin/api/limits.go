package api

import (
	"maps"
	"net/http"

	"github.com/weftmq/weft/internal/catalog"
)

func (a *API) listVHostLimits(r *request) error {
	limited := filtered(a.Catalog.VHosts(), func(v catalog.VHost) bool {
		return len(v.Limits) > 0 && r.selects("vhost", v.Name) && r.sees(v.Name)
	})
	return list(r, limited, vhostName, func(v catalog.VHost) object { return object{{"vhost", v.Name}, {"value", v.Limits}} })
}

func (a *API) listUserLimits(r *request) error {
	if r.mayActOnAll() && a.namesMissingUser(r) {
		return errNotFound
	}
	limited := filtered(a.Catalog.Users(), func(u catalog.User) bool {
		return len(u.Limits) > 0 && r.selects("user", u.Name) && r.mayActOn(u.Name)
	})
	return list(r, limited, userName, func(u catalog.User) object { return object{{"user", u.Name}, {"value", u.Limits}} })
}

// limitChange returns what a PUT or a DELETE makes of a set of limits.
func limitChange(r *request) (func(map[string]int) map[string]int, error) {
	var value int
	if r.Method == http.MethodPut {
		b := r.body("value")
		if value = b.integer("value"); b.err != nil {
			return nil, b.err
		}
	}
	return func(old map[string]int) map[string]int {
		limits := map[string]int{}
		maps.Copy(limits, old)
		if limits[r.named("name")] = value; r.Method == http.MethodDelete {
			delete(limits, r.named("name"))
		}
		return limits
	}, nil
}

func (a *API) changeVHostLimit(r *request) error {
	change, err := limitChange(r)
	if err != nil {
		return err
	}
	return a.changeVHost(r, func(v *catalog.VHost) { v.Limits = change(v.Limits) })
}

func (a *API) changeUserLimit(r *request) error {
	change, err := limitChange(r)
	if err != nil {
		return err
	}
	return a.store(r, func(e *catalog.Edit) (bool, error) {
		u, found := e.User(r.named("user"))
		if !found {
			return false, missing("user_not_found")
		}
		u.Limits = change(u.Limits)
		return e.PutUser(u)
	})
}
