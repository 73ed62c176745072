package activemq

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/config"
)

const (
	propertiesModule = "org.apache.activemq.jaas.PropertiesLoginModule"
	guestModule      = "org.apache.activemq.jaas.GuestLoginModule"
	optionRoot       = "org.apache.activemq.jaas."
)

// loginModule is one entry of a realm in login.config.
type loginModule struct {
	line        int
	class, flag string
	options     map[string]string
}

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
	realms, line, err := parseLoginConfig(string(text))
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
		if m.class != propertiesModule && m.class != guestModule {
			t.add(path, m.line, m.class, config.Refused, "jaasAuthenticationPlugin needs it, and Weft supports only PropertiesLoginModule and GuestLoginModule")
			return nil
		}
	}
	if !alternatives(modules) {
		t.add(path, modules[0].line, realm, config.Refused, "Weft supports one module, or a sufficient PropertiesLoginModule "+
			"and a sufficient GuestLoginModule that comes second or has credentialsInvalidate=true")
		return nil
	}
	var users []auth.UserSpec
	for _, m := range modules {
		e := &element{t: t, file: path, line: m.line, name: m.class[len(optionRoot):], parent: plugin, read: true}
		plugin.children = append(plugin.children, e)
		for name, value := range m.options {
			e.attributes = append(e.attributes, &attribute{of: e, line: m.line, name: strings.TrimPrefix(name, optionRoot), raw: value})
		}
		if m.class == guestModule {
			users = append(users, readGuest(e))
		} else {
			users = append(users, readPropertiesUsers(e)...)
		}
	}
	return users
}

// alternatives reports whether a login succeeds by exactly one of the modules.
func alternatives(modules []loginModule) bool {
	if len(modules) != 2 {
		return len(modules) == 1
	}
	first, second := modules[0], modules[1]
	return first.class != second.class && first.flag == "sufficient" &&
		(first.class == propertiesModule || strings.EqualFold(first.options["credentialsInvalidate"], "true"))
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
		values, err := readProperties(path)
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

// loginToken matches a comment, a quoted string, a mark, a word or a stray character.
var loginToken = regexp.MustCompile(`(?s)//[^\n]*|/\*.*?\*/|"(?:[^"\\\n]|\\.)*"|[{};=]|[^\s{};="/]+|\S`)

// parseLoginConfig reads JAAS's "realm { class flag option=value ...; ... };".
func parseLoginConfig(text string) (realms map[string][]loginModule, line int, err error) {
	text, line = lineEnds.Replace(text), 1
	next := func() string { // Empty at the end.
		for {
			at := loginToken.FindStringIndex(text)
			if at == nil {
				return ""
			}
			token := text[at[0]:at[1]]
			line, text = line+strings.Count(text[:at[1]], "\n"), text[at[1]:]
			if !strings.HasPrefix(token, "//") && !strings.HasPrefix(token, "/*") {
				return token
			}
		}
	}
	unquote := strings.NewReplacer(`\\`, `\`, `\"`, `"`, `"`, "").Replace
	realms = map[string][]loginModule{}
	for realm := next(); realm != ""; realm = next() {
		if realm = unquote(realm); next() != "{" || realms[realm] != nil {
			return nil, line, errors.New("expected the name of a new realm, and {")
		}
		for class := next(); class != "}"; class = next() {
			m := loginModule{line: line, class: class, flag: strings.ToLower(next()), options: map[string]string{}}
			if !slices.Contains([]string{"required", "requisite", "sufficient", "optional"}, m.flag) {
				return nil, line, errors.New("expected }, or a module's class and then required, requisite, sufficient or optional")
			}
			for name := next(); name != ";"; name = next() {
				if next() != "=" || len(m.options) == maxAttributes {
					return nil, line, errors.New(`expected ; or an option such as name="value"`)
				}
				m.options[name] = unquote(next())
			}
			realms[realm] = append(realms[realm], m)
		}
		if next() != ";" {
			return nil, line, errors.New("expected ; after }")
		}
	}
	return realms, line, nil
}
