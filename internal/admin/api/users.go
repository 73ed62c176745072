package api

import (
	"errors"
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
		u.PasswordHash = auth.Hash(password)
	} else if named := b.text("hashing_algorithm"); named != "" && u.PasswordHash != "" && named != auth.Algorithm(u.PasswordHash) {
		b.fail("the password_hash is not one of %s", named)
	}
	if b.fields["tags"] == nil {
		b.fail("tags_not_present")
	}
	if b.err != nil {
		return b.err
	}
	return a.store(r, func(e *catalog.Edit) (bool, error) {
		old, _ := e.User(u.Name)
		if err := checkUnprotected(old); err != nil {
			return false, err
		}
		u.Limits = old.Limits
		return e.PutUser(u)
	})
}

// checkUnprotected refuses to touch a user with the tag "protected".
func checkUnprotected(u catalog.User) error {
	if slices.Contains(u.Tags, "protected") {
		return badRequest("the user %q has the tag protected, so only importing definitions can change it", u.Name)
	}
	return nil
}

func removeUser(e *catalog.Edit, name string) error {
	u, _ := e.User(name)
	if err := checkUnprotected(u); err != nil {
		return err
	}
	return e.DeleteUser(name)
}

func (a *API) deleteUser(r *request) error {
	return r.done(a.Catalog.Update(func(e *catalog.Edit) error { return removeUser(e, r.named("user")) }))
}

func (a *API) deleteUsers(r *request) error {
	b := r.body("users")
	names := b.words("users")
	if b.err != nil {
		return b.err
	}
	return r.done(a.Catalog.Update(func(e *catalog.Edit) error {
		for _, name := range names {
			if err := removeUser(e, name); err != nil && !errors.Is(err, catalog.ErrNotFound) {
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
