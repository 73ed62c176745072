package artemis

import (
	"cmp"
	"slices"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/config"
)

// idlePermissions guard what no client can do in Weft, or what comes with making it.
var idlePermissions = []string{"deleteAddress", "deleteNonDurableQueue", "deleteTempQueue", "view", "edit"}

// guarded is a security-setting.
type guarded struct {
	auth.AddressRule
	line     int
	managers []string
}

func (t *translator) readSecurity(core *node) {
	namespace := cmp.Or(core.one("uuid-namespace").text(), core.one("temporary-queue-namespace").text())
	management := cmp.Or(core.one("management-address").text(), "activemq.management")
	if enabled := core.one("security-enabled"); !enabled.flag(true) {
		enabled.report(config.Risky, "anyone who can connect may use every address, and the management API")
		for _, n := range core.all("security-settings") {
			n.dismiss(config.Meaningless, "security-enabled is false")
		}
		anyone := auth.UserSpec{Name: "anonymous", Login: auth.WithAnything, Unrestricted: true, Tags: []string{auth.TagAdministrator}}
		if t.Config.ClusterLogin == (config.ClusterLogin{}) { // Otherwise a link needs the cluster's password.
			anyone.Tags = append(anyone.Tags, auth.TagLink)
		}
		t.Config.Users = []auth.UserSpec{anyone}
		return
	}
	settings := readSecuritySettings(core)
	rights := &auth.Rights{Addresses: &auth.AddressRights{Wildcards: t.model.Wildcards, TemporaryNamespace: namespace}}
	for _, s := range settings {
		rights.Addresses.Rules = append(rights.Addresses.Rules, s.AddressRule)
	}
	slices.SortStableFunc(settings, func(a, b guarded) int { return t.model.Wildcards.Compare(a.Match, b.Match) })
	var managers []string
	if i := slices.IndexFunc(settings, func(s guarded) bool { return t.model.Wildcards.Compile(s.Match).Matches(management) }); i >= 0 {
		managers = settings[i].managers
	}
	mappings := map[string][]string{}
	for _, n := range core.all("security-settings", "role-mapping") {
		from := n.require("from").text()
		mappings[from] = append(mappings[from], n.require("to").list()...)
	}
	users := t.readUsers(core)
	if len(users) == 0 { // With none, the defaults would let guest in.
		users = []auth.UserSpec{{Name: "nobody", Locked: true}}
	}
	for i := range users {
		u := &users[i]
		for _, role := range u.Groups {
			u.Groups = append(u.Groups, mappings[role]...)
		}
		slices.Sort(u.Groups)
		u.Groups, u.Unrestricted, u.Rights = slices.Compact(u.Groups), true, rights
		if slices.ContainsFunc(managers, func(role string) bool { return slices.Contains(u.Groups, role) }) {
			u.Tags = []string{auth.TagAdministrator}
		}
	}
	t.Config.Users = users
}

func readSecuritySettings(core *node) (all []guarded) {
	for _, n := range core.all("security-settings", "security-setting") {
		s := guarded{AddressRule: auth.AddressRule{Match: n.require("match").checked(config.CheckName), Roles: map[auth.Op][]string{}}, line: n.line}
		for _, permission := range n.all("permission") {
			s.grant(permission)
		}
		if i := slices.IndexFunc(all, func(other guarded) bool { return other.Match == s.Match }); i >= 0 {
			n.report(config.Risky, "it replaces the one on line %d, which has the match %q too; merge the two", all[i].line, s.Match)
			all[i] = s
		} else if len(all) == config.MaxAddressRules {
			n.refuse("the limit is %d security settings", config.MaxAddressRules)
		} else {
			all = append(all, s)
		}
	}
	if len(all) == 0 {
		core.report(config.Risky, "security is on and there is no security-setting, so no client may use any address; add one, or set security-enabled to false")
	}
	return all
}

func (s *guarded) grant(permission *node) {
	kind, holders := permission.require("type"), permission.require("roles")
	name, roles := kind.text(), holders.list()
	for _, role := range roles {
		if err := config.CheckName(role); err != nil {
			holders.refuse("%v", err)
		}
	}
	if name == "createTempQueue" {
		name = "createNonDurableQueue"
	}
	switch op, known := auth.AddressOps[name]; {
	case known && len(roles) > 0:
		s.Roles[op] = slices.Compact(slices.Sorted(slices.Values(append(s.Roles[op], roles...))))
	case name == "manage":
		s.managers = append(s.managers, roles...)
	case slices.Contains(idlePermissions, name):
		permission.report(config.Meaningless, "%s: no client deletes an address or uses JMX in Weft, and a temporary queue goes with its maker", name)
	case !known:
		kind.refuse("%.40q is not one of Artemis's permissions, such as send, consume or createDurableQueue", name)
	}
}
