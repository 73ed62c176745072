package artemis

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/config/javaconf"
)

const (
	modulePackage    = "org.apache.activemq.artemis.spi.core.security.jaas."
	propertiesModule = modulePackage + "PropertiesLoginModule"
	guestModule      = modulePackage + "GuestLoginModule"
	auditModule      = modulePackage + "AuditLoginModule"
	optionRoot       = "org.apache.activemq.jaas."

	// What "artemis create" writes.
	defaultRealm = "activemq"
	usersFile    = "artemis-users.properties"
	rolesFile    = "artemis-roles.properties"
)

// readUsers follows bootstrap.xml to login.config, and that to the users and roles. It does without the first two.
func (t *translator) readUsers(core *node) []auth.UserSpec {
	realm, named := t.readBootstrap()
	given := t.opts.Variables["java.security.auth.login.config"]
	path := cmp.Or(given, filepath.Join(t.etc, "login.config"))
	text, err := config.ReadText(path)
	switch users := filepath.Join(t.etc, usersFile); {
	case err == nil:
		return t.readRealm(core, path, string(text), realm)
	case !os.IsNotExist(err) || given != "" || named && realm != defaultRealm:
		core.report(config.Refused, "the JAAS realm %q decides who may log in, and cannot be read: %v", realm, err)
	case exists(users):
		return t.readUsersFile(core, users, filepath.Join(t.etc, rolesFile))
	default:
		core.report(config.Risky, "security is on and there is no %s, so no client can log in; put it and %s beside this file", users, rolesFile)
	}
	return nil
}

func (t *translator) readBootstrap() (realm string, named bool) {
	path := filepath.Join(t.etc, "bootstrap.xml")
	text, err := config.ReadText(path)
	if err != nil {
		if !os.IsNotExist(err) {
			t.add(path, 0, "", config.Refused, err.Error())
		}
		return defaultRealm, false
	}
	root := t.parse(path, text)
	root.one("security-manager").refuse("Weft runs no Java class to decide who may log in; use <jaas-security> with a PropertiesLoginModule")
	root.one("web").report(config.Meaningless, "it sets up Artemis's console; Weft's HTTP port is chosen with --http")
	jaas := root.one("jaas-security")
	jaas.one("certificate-domain").refuse("Weft does not take a user from a certificate; give those clients passwords, and remove this")
	return cmp.Or(jaas.one("domain").text(), defaultRealm), jaas != nil
}

func (t *translator) readRealm(core *node, path, text, realm string) (users []auth.UserSpec) {
	realms, line, err := javaconf.ParseLoginConfig(text)
	if err != nil {
		t.add(path, line, "", config.Refused, err.Error())
		return nil
	}
	var modules []javaconf.LoginModule
	for _, m := range realms[realm] {
		switch m.Class {
		case propertiesModule, guestModule:
			modules = append(modules, m)
		case auditModule:
			t.add(path, m.Line, "AuditLoginModule", config.Meaningless, "Weft logs failed logins by itself")
		default:
			t.add(path, m.Line, m.Class, config.Refused, "Weft supports only Artemis's PropertiesLoginModule and GuestLoginModule; list the users in "+usersFile)
			return nil
		}
	}
	if len(modules) == 0 {
		t.add(path, 0, "", config.Refused, fmt.Sprintf("it lacks the realm %q, which decides who may log in; add it, or name another in bootstrap.xml", realm))
		return nil
	}
	last := modules // Files of users that are tried in turn are one list, if no name is in two.
	for len(last) > 1 && last[0].Flag == "sufficient" && last[0].Class == propertiesModule && last[1].Class == propertiesModule {
		last = last[1:]
	}
	if !javaconf.Alternatives(last, propertiesModule) {
		t.add(path, modules[0].Line, realm, config.Refused, "Weft supports one module, or sufficient PropertiesLoginModules "+
			"and a sufficient GuestLoginModule that comes last or has credentialsInvalidate=true")
		return nil
	}
	listedOn := map[string]int{}
	for _, m := range modules {
		n := &node{t: t, file: path, line: m.Line, name: m.Class[len(modulePackage):], read: true}
		core.children = append(core.children, n) // For the sweep.
		for name, value := range m.Options {
			n.adopt(strings.TrimPrefix(name, optionRoot), value)
		}
		for _, user := range t.readModule(n) {
			if m.Class == propertiesModule {
				if line, listed := listedOn[user.Name]; listed {
					n.report(config.Refused, "the module on line %d has the user %.40q too; keep it in one of the two files", line, user.Name)
				}
				listedOn[user.Name] = m.Line
			}
			users = append(users, user)
		}
	}
	return users
}

func (t *translator) readModule(n *node) []auth.UserSpec {
	if n.name == "GuestLoginModule" {
		guest := auth.UserSpec{
			Name: cmp.Or(n.one("guest.user").checked(config.CheckName), "guest"), Login: auth.WithAnything,
			Groups: []string{cmp.Or(n.one("guest.role").checked(config.CheckName), "guests")},
		}
		if n.one("credentialsInvalidate").flag(false) {
			guest.Login = auth.WithNothing
		}
		return []auth.UserSpec{guest}
	}
	dir := cmp.Or(n.one("baseDir").text(), filepath.Dir(n.file))
	file := func(option, fallback string) string {
		path := javaconf.LocalPath(cmp.Or(n.one(option).text(), fallback))
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(dir, path)
	}
	return t.readUsersFile(n, file("properties.user", "user"), file("properties.role", "role"))
}

func (t *translator) readUsersFile(by *node, usersPath, rolesPath string) (users []auth.UserSpec) {
	passwords, err := javaconf.ReadProperties(usersPath)
	members, rolesErr := javaconf.ReadProperties(rolesPath)
	if err = cmp.Or(err, rolesErr); err != nil {
		by.report(config.Refused, "%v", err)
		return nil
	}
	roles := map[string][]string{}
	for _, role := range slices.Sorted(maps.Keys(members)) {
		if !plainName(role) {
			t.add(rolesPath, 0, "", config.Refused, fmt.Sprintf("%.40q cannot be a role's name", role))
		}
		for _, name := range javaconf.SplitList(members[role]) {
			if _, known := passwords[name]; !known {
				t.add(rolesPath, 0, role, config.Risky, fmt.Sprintf("its member %.40q is not a user; each line is ROLE = USER,USER", name))
			}
			roles[name] = append(roles[name], role)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(passwords)) {
		user := auth.UserSpec{Name: name, Groups: roles[name]}
		switch {
		case passwords[name] == "": // The line is not quoted: it may be a password on its own.
			t.add(usersPath, 0, "", config.Refused, "a line has no password; each is NAME = PASSWORD")
		case !plainName(name):
			t.add(usersPath, 0, "", config.Refused, fmt.Sprintf("%.40q cannot be a user's name", name))
		default:
			t.setPassword(&user, usersPath, passwords[name])
		}
		users = append(users, user)
	}
	if len(users) == 0 {
		t.add(usersPath, 0, "", config.Risky, "it has no user, so nobody can log in with a password")
	}
	return users
}

func plainName(name string) bool {
	return name != "" && strings.TrimSpace(name) == name && config.CheckName(name) == nil
}

func (t *translator) setPassword(user *auth.UserSpec, path, written string) {
	trimmed := strings.TrimSpace(written)
	inner, encoded := inEnc(trimmed)
	switch plain, masked := t.unmask(inner); {
	case !encoded:
		if user.Password = written; trimmed != written || strings.Trim(written, `"'`) != written {
			t.add(path, 0, user.Name, config.Translated, "the quotes or spaces around the password are part of it, as they are in Artemis")
		}
	case auth.CheckHash(trimmed) == nil:
		user.PasswordHash = trimmed
	case masked && plain != "":
		user.Password = plain
	default:
		t.add(path, 0, user.Name, config.Refused, `its ENC(...) is not one of Artemis's default codec; write it again with "artemis mask --hash", or in plain text`)
	}
}
