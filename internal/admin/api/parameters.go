package api

import (
	"bytes"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/catalog"
	"github.com/weftmq/weft/internal/federation/params"
)

// parameters returns the parameters that the path selects. RabbitMQ keeps limits
// and operator policies among them.
func (a *API) parameters(r *request) []catalog.Parameter {
	state := a.Catalog.State()
	all := mapped(state.Parameters(), asIs)
	for _, v := range state.VHosts() {
		if len(v.Limits) > 0 {
			all = append(all, catalog.Parameter{VHost: v.Name, Component: catalog.LimitsComponent, Name: "limits", Value: appendJSON(nil, v.Limits)})
		}
	}
	for _, p := range state.OperatorPolicies() {
		value := columns{"pattern": nil, "apply-to": nil, "priority": nil, "definition": nil}.keep(policyRow(p))
		all = append(all, catalog.Parameter{VHost: p.VHost, Component: catalog.OperatorPolicyComponent, Name: p.Name, Value: appendJSON(nil, value)})
	}
	return filtered(all, func(p catalog.Parameter) bool {
		return r.lists(p.VHost) && r.selects("component", p.Component) && r.selects("name", p.Name)
	})
}

// shown hides passwords from all but administrators, who need them to move a
// site and get them in an export too.
func (r *request) shown(p catalog.Parameter) catalog.Parameter {
	if !r.isAdministrator() {
		p.Value = params.Redact(p.Component, p.Value)
	}
	return p
}

func (a *API) listParameters(r *request) error {
	return list(r, a.parameters(r), func(p catalog.Parameter) string { return p.Name }, r.shown)
}

func (a *API) getParameter(r *request) error {
	found := a.parameters(r)
	if len(found) == 0 {
		return errNotFound
	}
	return r.reply(r.shown(found[0]))
}

func (a *API) putParameter(r *request) error {
	if a.namesMissingVHost(r) {
		return errNoVHost
	}
	b := r.body("value")
	if bytes.Contains(b.fields["value"], []byte(params.Hidden)) {
		b.fail("the value has %s where a password was hidden; write the password in its place", params.Hidden)
	}
	if b.err != nil {
		return b.err
	}
	p := catalog.Parameter{VHost: r.named("vhost"), Component: r.named("component"), Name: r.named("name"), Value: b.fields["value"]}
	return r.validated(a.Catalog.PutParameter(p, r.user))
}

func (a *API) deleteParameter(r *request) error {
	switch component := r.named("component"); {
	case component != catalog.LimitsComponent && component != catalog.OperatorPolicyComponent:
		return r.done(a.Catalog.DeleteParameter(r.named("vhost"), component, r.named("name")))
	case !r.isAdministrator(): // These bind policymakers.
		return administrator(a, r)
	case len(a.parameters(r)) == 0:
		return errNotFound
	case component == catalog.LimitsComponent:
		return a.changeVHost(r, func(v *catalog.VHost) { v.Limits = nil })
	}
	return operatorPolicies.delete(a, r)
}

// noClusterTags stands until it is set, since on RabbitMQ this parameter always exists.
var noClusterTags = catalog.GlobalParameter{Name: "cluster_tags", Value: []byte("[]")}

func (a *API) globalParameters() []catalog.GlobalParameter {
	all := mapped(a.Catalog.GlobalParameters(), asIs)
	if !slices.ContainsFunc(all, func(p catalog.GlobalParameter) bool { return p.Name == noClusterTags.Name }) {
		all = append(all, noClusterTags)
	}
	slices.SortFunc(all, func(x, y catalog.GlobalParameter) int { return strings.Compare(x.Name, y.Name) })
	return all
}

func (a *API) listGlobalParameters(r *request) error {
	return list(r, a.globalParameters(), func(p catalog.GlobalParameter) string { return p.Name }, asIs)
}

func (a *API) getGlobalParameter(r *request) error {
	p, found := a.Catalog.GlobalParameter(r.named("name"))
	if !found && r.named("name") == noClusterTags.Name {
		p = noClusterTags
	} else if !found {
		return errNotFound
	}
	return r.reply(p)
}

func (a *API) putGlobalParameter(r *request) error {
	b := r.body("value")
	if b.err != nil {
		return b.err
	}
	return r.stored(a.Catalog.PutGlobalParameter(catalog.GlobalParameter{Name: r.named("name"), Value: b.fields["value"]}))
}

func (a *API) deleteGlobalParameter(r *request) error {
	return r.done(a.Catalog.DeleteGlobalParameter(r.named("name")))
}

func (a *API) getClusterName(r *request) error {
	return r.reply(object{{"name", a.Catalog.ClusterName()}})
}

func (a *API) putClusterName(r *request) error {
	b := r.body("name")
	if b.err != nil {
		return b.err
	}
	_, err := a.Catalog.PutGlobalParameter(catalog.GlobalParameter{Name: catalog.ClusterNameParameter, Value: b.fields["name"]})
	return r.done(err)
}
