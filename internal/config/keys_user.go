package config

import (
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/auth"
)

// logins maps the values of a user's login key.
var logins = [...]string{auth.WithPassword: "password", auth.WithNothing: "anonymous", auth.WithAnything: "any"}

// readUsers reads [authorization] and [[user]].
func readUsers(t *table, c *Config) {
	var rights *auth.Rights
	t.table("authorization", func(t *table) { rights = readRights(t) })
	var users []auth.UserSpec
	t.tables("user", func(user *table) { users = append(users, readUser(user, users, c.VHosts, rights)) })
	if t.leftToDefinitions("user", c) {
		c.Users = nil
	}
	if rights != nil && !slices.ContainsFunc(users, func(u auth.UserSpec) bool { return u.Rights != nil }) {
		t.problem("authorization", `has no effect without a user who has permissions = "groups"`)
	}
	if users != nil {
		c.Users = users
	}
}

func readUser(t *table, earlier []auth.UserSpec, vhosts []string, rights *auth.Rights) auth.UserSpec {
	t.require("name")
	user := auth.UserSpec{
		Name:   t.text("name", CheckName),
		Login:  auth.Login(max(0, slices.Index(logins[:], t.choice("login", logins[:]...)))),
		Groups: t.texts("groups", CheckName),
	}
	user.LoopbackOnly = t.flag("loopback_only", user.Name == auth.GuestName)
	if user.Login == auth.WithPassword {
		if user.Locked = t.flag("locked", false); !user.Locked {
			user.Password, user.PasswordHash = t.password("password_hash"), t.text("password_hash", auth.CheckHash)
		}
		if user.Name != "" && slices.ContainsFunc(earlier, func(u auth.UserSpec) bool { return u.Name == user.Name && u.Login == auth.WithPassword }) {
			t.problem("name", "%q is defined twice", user.Name)
		}
	} else if slices.ContainsFunc(earlier, func(u auth.UserSpec) bool { return u.Login != auth.WithPassword }) {
		t.problem("login", "only one user may do without a password")
	}
	user.Initial = t.flag("initial", false)
	for _, tag := range t.texts("tags", oneOf(auth.Tags...)) {
		user.Tags = append(user.Tags, strings.ToLower(tag))
	}
	if _, isWord := t.values["permissions"].(string); isWord {
		user.Unrestricted = true
		if t.choice("permissions", "all", "groups") == "groups" {
			if user.Rights = rights; rights == nil {
				t.problem("permissions", "needs an [authorization] table")
			}
		}
	} else {
		t.table("permissions", func(t *table) { user.Permissions = readPermissions(t, vhosts) })
	}
	if user.Initial && user.Rights != nil {
		t.problem("initial", `does not go with permissions = "groups"`)
	}
	if user.Groups != nil && user.Rights == nil {
		t.problem("groups", `has no effect without permissions = "groups"`)
	}
	return user
}

func readPermissions(t *table, vhosts []string) map[string]auth.Permission {
	permissions := make(map[string]auth.Permission)
	for _, vhost := range t.keys() {
		if !slices.Contains(vhosts, vhost) {
			t.get(vhost)
			t.problem(vhost, "there is no such virtual host; vhosts has %q", vhosts)
			continue
		}
		t.table(vhost, func(t *table) { permissions[vhost] = readPermission(t) })
	}
	return permissions
}

func readPermission(t *table) auth.Permission {
	pattern := func(op auth.Op) string {
		pattern, _ := t.verbatim(op.String())
		if err := auth.CheckPattern(pattern); err != nil {
			t.problem(op.String(), "%v", err)
		}
		return pattern
	}
	return auth.Permission{Configure: pattern(auth.Configure), Write: pattern(auth.Write), Read: pattern(auth.Read)}
}

func readRights(t *table) *auth.Rights {
	rights := new(auth.Rights)
	t.table("addresses", func(t *table) { rights.Addresses = readAddressRights(t) })
	t.exclusive("addresses", "rule")
	t.exclusive("addresses", "temporary")
	t.tables("rule", func(t *table) {
		rights.Rules = append(rights.Rules, auth.Rule{Pattern: t.destination(CheckDestinationPattern), Grant: readGrant(t)})
	})
	t.table("temporary", func(t *table) { rights.Temporary = new(readGrant(t)) })
	return rights
}

func readGrant(t *table) auth.Grant {
	return auth.Grant{Admin: t.texts("admin", CheckName), Write: t.texts("write", CheckName), Read: t.texts("read", CheckName)}
}
