package api

import "github.com/weftmq/weft/internal/catalog"

var errNoVHostOrUser = badRequest("vhost_or_user_not_found")

func (a *API) listPermissions(r *request) error {
	if a.namesMissingUser(r) {
		return errNotFound
	}
	return list(r, filtered(a.Catalog.Permissions(), func(p catalog.Permission) bool {
		return r.selects("vhost", p.VHost) && r.selects("user", p.User)
	}), nil, asIs)
}

func (a *API) getPermission(r *request) error {
	p, found := a.Catalog.Permission(r.named("vhost"), r.named("user"))
	if !found {
		return errNotFound
	}
	return r.reply(p)
}

func (a *API) putPermission(r *request) error {
	if a.namesMissingVHost(r) || a.namesMissingUser(r) {
		return errNoVHostOrUser
	}
	b := r.body("configure", "write", "read")
	p := catalog.Permission{User: r.named("user"), VHost: r.named("vhost"), Configure: b.text("configure"), Write: b.text("write"), Read: b.text("read")}
	if b.err != nil {
		return b.err
	}
	return r.stored(a.Catalog.PutPermission(p))
}

func (a *API) deletePermission(r *request) error {
	return r.done(a.Catalog.DeletePermission(r.named("vhost"), r.named("user")))
}

func topicPermissions(r *request, state *catalog.State) []catalog.TopicPermission {
	return filtered(state.TopicPermissions(), func(p catalog.TopicPermission) bool {
		return r.selects("vhost", p.VHost) && r.selects("user", p.User) && r.selects("topics", p.Exchange)
	})
}

func (a *API) listTopicPermissions(r *request) error {
	if a.namesMissingUser(r) {
		return errNotFound
	}
	return list(r, topicPermissions(r, a.Catalog.State()), nil, asIs)
}

func (a *API) getTopicPermissions(r *request) error {
	found := topicPermissions(r, a.Catalog.State())
	if len(found) == 0 {
		return errNotFound
	}
	return list(r, found, nil, asIs)
}

func (a *API) putTopicPermission(r *request) error {
	if a.namesMissingVHost(r) || a.namesMissingUser(r) {
		return errNoVHostOrUser
	}
	b := r.body("exchange", "write", "read")
	p := catalog.TopicPermission{User: r.named("user"), VHost: r.named("vhost"), Exchange: b.text("exchange"), Write: b.text("write"), Read: b.text("read")}
	if b.err != nil {
		return b.err
	}
	return a.store(r, func(e *catalog.Edit) (bool, error) {
		first := len(topicPermissions(r, &e.State)) == 0 // The path stands for all of the user's exchanges.
		_, err := e.PutTopicPermission(p)
		return first, err
	})
}

func (a *API) deleteTopicPermissions(r *request) error {
	return r.done(a.Catalog.Update(func(e *catalog.Edit) error {
		found := topicPermissions(r, &e.State)
		if len(found) == 0 {
			return errNotFound
		}
		for _, p := range found {
			if err := e.DeleteTopicPermission(p.VHost, p.User, p.Exchange); err != nil {
				return err
			}
		}
		return nil
	}))
}
