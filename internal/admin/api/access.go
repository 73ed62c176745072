package api

import (
	"cmp"
	"net/http"

	"github.com/weftmq/weft/internal/auth"
)

// rule says why a user who has some management tag may not call a route.
type rule func(*API, *request) error

// noLogin marks a route that anyone may call.
var noLogin rule

var (
	errNotInVHost = notAuthorised("User not authorised to access virtual host")
	errNotYours   = notAuthorised("User not authorised to access object")
)

func (r *request) isAdministrator() bool { return r.user.HasTag(auth.TagAdministrator) }
func (r *request) isMonitor() bool       { return r.isAdministrator() || r.user.HasTag(auth.TagMonitoring) }
func (r *request) isPolicymaker() bool {
	return r.isAdministrator() || r.user.HasTag(auth.TagPolicymaker)
}

func (r *request) isManager() bool {
	return r.isMonitor() || r.isPolicymaker() || r.user.HasTag(auth.TagManagement)
}

// enters reports whether the user may list what is in a virtual host.
func (r *request) enters(vhost string) bool {
	return r.hasPermissions(vhost) || r.isAdministrator()
}

func (r *request) hasPermissions(vhost string) bool {
	_, permitted := r.user.Access(vhost)
	return permitted
}

// lists reports whether the things of a virtual host belong in the answer.
func (r *request) lists(vhost string) bool { return r.selects("vhost", vhost) && r.enters(vhost) }

// sees reports whether the user may know of a virtual host and its totals.
func (r *request) sees(vhost string) bool { return r.isMonitor() || r.enters(vhost) }

// mayActOn reports whether the user may read, or close, what belongs to owner.
func (r *request) mayActOn(owner string) bool {
	return owner == r.user.Name() || r.mayActOnAll()
}

func (r *request) mayActOnAll() bool {
	return r.isAdministrator() || r.isMonitor() && r.Method != http.MethodDelete
}

// authorise applies a route's rule. It also refuses to read from a virtual host
// that does not exist, which spares each handler that check.
func (a *API) authorise(r *request, allowed rule) error {
	if !r.isManager() {
		return notAuthorised("Not management user")
	}
	if err := allowed(a, r); err != nil {
		return err
	}
	if changes := r.Method == http.MethodPut || r.Method == http.MethodPost; !changes && a.namesMissingVHost(r) {
		return errNotFound
	}
	return nil
}

func (a *API) namesMissingVHost(r *request) bool {
	_, exists := a.Catalog.VHost(r.named("vhost"))
	return r.named("vhost") != "" && !exists
}

func management(*API, *request) error { return nil }

func monitor(_ *API, r *request) error {
	if !r.isMonitor() {
		return notAuthorised("Not monitor user")
	}
	return nil
}

func administrator(_ *API, r *request) error {
	if !r.isAdministrator() {
		return notAuthorised("Not administrator user")
	}
	return nil
}

// member needs permissions in the path's virtual host, if it has one.
func member(a *API, r *request) error {
	switch vhost := r.named("vhost"); {
	case vhost == "" || r.enters(vhost):
		return nil
	case a.namesMissingVHost(r): // Not left to the handler: by then it may have been created.
		return errNoVHost
	}
	return errNotInVHost
}

func memberOrMonitor(a *API, r *request) error {
	if r.isMonitor() {
		return nil
	}
	return member(a, r)
}

func policymaker(a *API, r *request) error {
	if !r.isPolicymaker() {
		return errNotYours
	}
	return member(a, r)
}

// monitorAndPolicymaker admits nobody whom any RabbitMQ refuses: 4.2 asks for
// the one tag, and later versions for the other.
func monitorAndPolicymaker(a *API, r *request) error { return cmp.Or(monitor(a, r), policymaker(a, r)) }

// self is for what belongs to the path's user.
func self(_ *API, r *request) error {
	if !r.mayActOn(r.named("user")) {
		return errNotYours
	}
	return nil
}

// owner is for what belongs to the user of the path's connection or channel.
func owner(a *API, r *request) error {
	if r.mayActOnAll() || a.connectionNamed(r) != nil {
		return nil
	}
	return errNotYours
}
