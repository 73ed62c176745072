package activemq

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/config/javaconf"
)

const (
	propertiesModule = "org.apache.activemq.jaas.PropertiesLoginModule"
	guestModule      = "org.apache.activemq.jaas.GuestLoginModule"
	optionRoot       = "org.apache.activemq.jaas."
)

// readRealm returns the users of the realm that a jaasAuthenticationPlugin names.
func (t *translator) readRealm(plugin *element) []auth.UserSpec {
	plugin.attribute("discoverLoginConfig")
	realm := cmp.Or(plugin.attribute("configuration").text(), "activemq-domain")
	path := cmp.Or(t.opts.Variables["java.security.auth.login.config"], filepath.Join(t.variables.system["activemq.conf"], "login.config"))
	text, err := config.ReadText(path)
	if err != nil {
		plugin.report(config.Refused, "the JAAS realm %q cannot be found, and without it the broker would be open to all: %v", realm, err)
		return nil
	}
	realms, line, err := javaconf.ParseLoginConfig(string(text))
	if err != nil {
		t.add(path, line, "", config.Refused, err.Error())
		return nil
	}
	modules := realms[realm]
	if len(modules) == 0 {
		plugin.report(config.Refused, "%s lacks the JAAS realm %q, and without it the broker would be open to all", path, realm)
		return nil
	}
	for _, m := range modules {
		if m.Class != propertiesModule && m.Class != guestModule {
			t.add(path, m.Line, m.Class, config.Refused, "jaasAuthenticationPlugin needs it, and Weft supports only PropertiesLoginModule and GuestLoginModule")
			return nil
		}
	}
	if !javaconf.Alternatives(modules, propertiesModule) {
		t.add(path, modules[0].Line, realm, config.Refused, "Weft supports one module, or a sufficient PropertiesLoginModule "+
			"and a sufficient GuestLoginModule that comes second or has credentialsInvalidate=true")
		return nil
	}
	var users []auth.UserSpec
	for _, m := range modules {
		e := &element{t: t, file: path, line: m.Line, name: m.Class[len(optionRoot):], parent: plugin, read: true}
		plugin.children = append(plugin.children, e)
		for name, value := range m.Options {
			e.attributes = append(e.attributes, &attribute{of: e, line: m.Line, name: strings.TrimPrefix(name, optionRoot), raw: value})
		}
		if m.Class == guestModule {
			users = append(users, readGuest(e))
		} else {
			users = append(users, readPropertiesUsers(e)...)
		}
	}
	return users
}

func readGuest(module *element) auth.UserSpec {
	guest := auth.UserSpec{
		Name:   cmp.Or(module.attribute("guest.user").checked(config.CheckName), "guest"),
		Groups: []string{cmp.Or(module.attribute("guest.group").checked(config.CheckName), "guests")},
		Login:  auth.WithAnything,
	}
	if module.attribute("credentialsInvalidate").flag(false) {
		guest.Login = auth.WithNothing
	}
	return guest
}

func readPropertiesUsers(module *element) []auth.UserSpec {
	dir := cmp.Or(module.attribute("baseDir").text(), filepath.Dir(module.file))
	read := func(option, fallback string) (string, map[string]string) {
		path := localPath(cmp.Or(module.attribute(option).text(), fallback))
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		values, err := javaconf.ReadProperties(path)
		if err != nil {
			module.report(config.Refused, "%v", err)
		}
		return path, values
	}
	usersFile, passwords := read("properties.user", "user")
	groupsFile, members := read("properties.group", "group")
	groups := map[string][]string{}
	for _, group := range slices.Sorted(maps.Keys(members)) {
		if group == "" || strings.TrimSpace(group) != group || config.CheckName(group) != nil {
			module.t.add(groupsFile, 0, "", config.Refused, fmt.Sprintf("%.40q cannot be a group's name", group))
		}
		for _, name := range splitList(members[group]) {
			if _, known := passwords[name]; !known && passwords != nil {
				module.t.add(groupsFile, 0, group, config.Meaningless, fmt.Sprintf("its member %.40q is not a user", name))
			}
			groups[name] = append(groups[name], group)
		}
	}
	var users []auth.UserSpec
	for _, name := range slices.Sorted(maps.Keys(passwords)) {
		user := auth.UserSpec{Name: name, Password: passwords[name], Groups: groups[name]}
		switch {
		case user.Password == "": // The line is not quoted: it may be a password on its own.
			module.t.add(usersFile, 0, "", config.Refused, "a line has no password; each is NAME=PASSWORD")
		case name == "" || strings.TrimSpace(name) != name || config.CheckName(name) != nil:
			module.t.add(usersFile, 0, "", config.Refused, fmt.Sprintf("%.40q cannot be a user's name", name))
		case encrypted(user.Password):
			module.t.add(usersFile, 0, name, config.Refused, "passwords in ENC(...) cannot be decrypted")
		case strings.TrimSpace(user.Password) != user.Password || quoted(user.Password):
			module.t.add(usersFile, 0, name, config.Translated, "the quotes or spaces around the password are part of it, as they are in ActiveMQ")
		}
		users = append(users, user)
	}
	return users
}
