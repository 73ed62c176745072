package api

import (
	"errors"

	"github.com/weftmq/weft/internal/federation"
	"github.com/weftmq/weft/internal/federation/params"
)

func (a *API) listLinks(r *request) error {
	return a.listLinksIf(r, func(federation.LinkStatus) bool { return true })
}

func (a *API) listLinksThatAreDown(r *request) error {
	return a.listLinksIf(r, func(l federation.LinkStatus) bool {
		return l.Status != federation.Running && l.Status != federation.Starting
	})
}

func (a *API) listLinksIf(r *request, wanted func(federation.LinkStatus) bool) error {
	links := filtered(a.Federation.Links(), func(l federation.LinkStatus) bool { return r.lists(l.VHost) && wanted(l) })
	return list(r, links, func(l federation.LinkStatus) string { return l.Exchange + l.Queue }, func(l federation.LinkStatus) any {
		l.Node = a.node
		return l
	})
}

func (a *API) restartLink(r *request) error {
	if !a.namesThisNode(r) || !r.enters(r.named("vhost")) {
		return errNotFound
	}
	return r.restarted(a.Federation.RestartLink(r.named("vhost"), r.named("id")))
}

func (r *request) restarted(err error) error {
	if errors.Is(err, federation.ErrNotFound) {
		return errNotFound
	}
	return r.done(err)
}

func (a *API) listShovels(r *request) error {
	shovels := filtered(a.Federation.Shovels(), func(s federation.ShovelStatus) bool { return r.selects("vhost", s.VHost) && r.hasPermissions(s.VHost) })
	return list(r, shovels, func(s federation.ShovelStatus) string { return s.Name }, func(s federation.ShovelStatus) any {
		s.Node = a.node
		return s
	})
}

// getShovel is open to those who only watch, so it hides passwords from everyone.
func (a *API) getShovel(r *request) error {
	p, found := a.Catalog.Parameter(r.named("vhost"), params.ShovelComponent, r.named("name"))
	if !found || !r.hasPermissions(p.VHost) {
		return errNotFound
	}
	p.Value = params.Redact(p.Component, p.Value)
	return r.reply(p)
}

func (a *API) deleteShovel(r *request) error {
	return r.done(a.Catalog.DeleteParameter(r.named("vhost"), params.ShovelComponent, r.named("name")))
}

func (a *API) restartShovel(r *request) error {
	if !r.hasPermissions(r.named("vhost")) {
		return errNotFound
	}
	return r.restarted(a.Federation.RestartShovel(r.named("vhost"), r.named("name")))
}
