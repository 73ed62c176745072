package api

import (
	"cmp"

	"github.com/weftmq/weft/internal/catalog"
)

// policies is one of the two kinds of policy, whose routes are alike.
type policies struct {
	all    func(*catalog.Catalog) []catalog.Policy
	one    func(c *catalog.Catalog, vhost, name string) (catalog.Policy, bool)
	store  func(*catalog.Edit, catalog.Policy) (bool, error)
	remove func(c *catalog.Catalog, vhost, name string) error
}

var (
	userPolicies = policies{
		(*catalog.Catalog).Policies, (*catalog.Catalog).Policy, (*catalog.Edit).PutPolicy, (*catalog.Catalog).DeletePolicy,
	}
	operatorPolicies = policies{
		(*catalog.Catalog).OperatorPolicies, (*catalog.Catalog).OperatorPolicy, (*catalog.Edit).PutOperatorPolicy, (*catalog.Catalog).DeleteOperatorPolicy,
	}
)

func policyRow(p catalog.Policy) object {
	return object{
		{"vhost", p.VHost}, {"name", p.Name}, {"pattern", p.Pattern}, {"apply-to", cmp.Or(p.ApplyTo, "all")},
		{"definition", objectOf(p.Definition)}, {"priority", p.Priority},
	}
}

func (kind policies) list(a *API, r *request) error {
	listed := filtered(kind.all(a.Catalog), func(p catalog.Policy) bool { return r.lists(p.VHost) })
	return list(r, listed, func(p catalog.Policy) string { return p.Name }, policyRow)
}

func (kind policies) get(a *API, r *request) error {
	p, found := kind.one(a.Catalog, r.named("vhost"), r.named("name"))
	if !found {
		return errNotFound
	}
	return r.reply(policyRow(p))
}

func (kind policies) put(a *API, r *request) error {
	if a.namesMissingVHost(r) {
		return errNoVHost
	}
	b := r.body("pattern", "definition")
	p := catalog.Policy{
		VHost: r.named("vhost"), Name: r.named("name"),
		Pattern: b.text("pattern"), ApplyTo: b.text("apply-to"), Priority: b.integer("priority"), Definition: b.object("definition"),
	}
	if b.err != nil {
		return b.err
	}
	var created bool
	var warnings []string
	err := a.Catalog.Update(func(e *catalog.Edit) (err error) {
		created, err = kind.store(e, p)
		warnings = e.TakeWarnings()
		return err
	})
	if err == nil {
		for _, text := range warnings {
			a.Logger.Warn("a policy has a key without effect", "because", text)
		}
		r.warn(warnings)
	}
	return r.validated(created, err)
}

func (kind policies) delete(a *API, r *request) error {
	return r.done(kind.remove(a.Catalog, r.named("vhost"), r.named("name")))
}
