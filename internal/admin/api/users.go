package api

import (
	"slices"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/catalog"
)

func userName(u catalog.User) string { return u.Name }

func userRow(u catalog.User) object {
	return object{
		{"name", u.Name}, {"password_hash", u.PasswordHash}, {"hashing_algorithm", auth.Algorithm(u.PasswordHash)},
		{"tags", mapped(u.Tags, asIs)}, {"limits", objectOf(u.Limits)},
	}
}

func (*API) whoAmI(r *request) error {
	return r.reply(object{{"name", r.user.Name()}, {"tags", r.user.Tags()}, {"is_internal_user", true}})
}

func (a *API) listUsers(r *request) error { return list(r, a.Catalog.Users(), userName, userRow) }

func (a *API) listUsersWithoutPermissions(r *request) error {
	state, permitted := a.Catalog.State(), map[string]bool{}
	for _, p := range state.Permissions() {
		permitted[p.User] = true
	}
	return list(r, filtered(state.Users(), func(u catalog.User) bool { return !permitted[u.Name] }), userName, userRow)
}

func (a *API) getUser(r *request) error {
	u, found := a.Catalog.User(r.named("user"))
	if !found {
		return errNotFound
	}
	return r.reply(userRow(u))
}

func (a *API) putUser(r *request) error {
	b := r.body()
	u := catalog.User{Name: r.named("user"), PasswordHash: b.text("password_hash"), Tags: b.words("tags")}
	if password := b.text("password"); password != "" && u.PasswordHash != "" {
		b.fail("both_password_and_password_hash_are_provided")
	} else if password != "" {
		u.SetPassword(password)
	} else if named := b.text("hashing_algorithm"); named != "" && u.PasswordHash != "" && named != auth.Algorithm(u.PasswordHash) {
		b.fail("the password_hash is not one of %s", named)
	}
	if b.fields["tags"] == nil && !b.has("administrator") {
		b.fail("tags_not_present")
	} else if b.fields["tags"] == nil && b.boolean("administrator") { // From before there were tags.
		u.Tags = []string{auth.TagAdministrator}
	}
	permissions := readPermissions(b, u.Name)
	if b.err != nil {
		return b.err
	}
	return a.store(r, func(e *catalog.Edit) (bool, error) {
		old, _ := e.User(u.Name)
		if err := checkUnprotected(old); err != nil {
			return false, err
		}
		u.Limits = old.Limits
		created, err := e.PutUser(u)
		for _, p := range permissions {
			if _, exists := e.VHost(p.VHost); err == nil && !exists {
				err = badRequest("vhost_or_user_not_found: there is no virtual host %q", p.VHost)
			} else if err == nil {
				_, err = e.PutPermission(p)
			}
		}
		return created, err
	})
}

// readPermissions reads those that come with a user, by virtual host.
func readPermissions(b *body, user string) (all []catalog.Permission) {
	for _, vhost := range objectOf(b.object("permissions")) {
		given, _ := vhost.value.(map[string]any)
		pattern := func(key string) string {
			text, ok := given[key].(string)
			if !ok {
				b.fail("the permissions for %q need a string %q", vhost.key, key)
			}
			return text
		}
		all = append(all, catalog.Permission{User: user, VHost: vhost.key, Configure: pattern("configure"), Write: pattern("write"), Read: pattern("read")})
	}
	return all
}

// checkUnprotected refuses to touch a user with the tag "protected".
func checkUnprotected(u catalog.User) error {
	if slices.Contains(u.Tags, "protected") {
		return badRequest("the user %q has the tag protected, so only importing definitions can change it", u.Name)
	}
	return nil
}

func (a *API) deleteUser(r *request) error {
	return r.done(a.Catalog.Update(func(e *catalog.Edit) error {
		u, _ := e.User(r.named("user"))
		if err := checkUnprotected(u); err != nil {
			return err
		}
		return e.DeleteUser(r.named("user"))
	}))
}

// deleteUsers skips those who are absent or protected.
func (a *API) deleteUsers(r *request) error {
	b := r.body("users")
	names := b.words("users")
	if b.err != nil {
		return b.err
	}
	return r.done(a.Catalog.Update(func(e *catalog.Edit) error {
		for _, name := range names {
			if u, exists := e.User(name); !exists || checkUnprotected(u) != nil {
				continue
			}
			if err := e.DeleteUser(name); err != nil {
				return err
			}
		}
		return nil
	}))
}

func (*API) hashPassword(r *request) error {
	return r.reply(object{{"ok", auth.Hash(r.named("password"))}})
}

func (a *API) namesMissingUser(r *request) bool {
	_, exists := a.Catalog.User(r.named("user"))
	return r.named("user") != "" && !exists
}
