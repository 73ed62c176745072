package activemq

import (
	"cmp"
	"slices"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/message"
)

// readPlugins sets the users. With no authentication plug-in, anyone may do anything.
func (t *translator) readPlugins(broker *element) {
	var authentication, authorization []*element
	for _, plugins := range broker.all("plugins") {
		authentication = append(authentication, plugins.all("simpleAuthenticationPlugin", "jaasAuthenticationPlugin")...)
		authorization = append(authorization, plugins.all("authorizationPlugin")...)
	}
	for _, plugins := range [][]*element{authentication, authorization} {
		for _, extra := range plugins[min(1, len(plugins)):] {
			extra.refuse("Weft cannot combine it with the %s above", plugins[0].name)
		}
	}
	var rights *auth.Rights
	if len(authorization) > 0 {
		rights = readRights(authorization[0])
	}
	users := []auth.UserSpec{{Name: "anonymous", Login: auth.WithAnything}}
	if len(authentication) > 0 {
		users = t.readUsers(authentication[0])
	} else if rights != nil {
		authorization[0].report(config.Refused, "without an authentication plug-in that Weft supports, it would refuse every client")
	}
	for i := range users {
		user := &users[i]
		user.Unrestricted, user.Rights = true, rights
		if rights.AllowsBridge(user.Groups) {
			user.Tags = []string{auth.TagLink}
		}
		if administers(user, rights) {
			user.Tags = append(user.Tags, auth.TagAdministrator)
		}
		if rights == nil {
			user.Groups = nil
		}
	}
	t.Config.Users = users
}

// administers reports whether a user may manage the broker. ActiveMQ keeps that
// outside this file, so it goes to those whom the file trusts with everything.
func administers(user *auth.UserSpec, rights *auth.Rights) bool {
	if rights != nil {
		return user.Login == auth.WithPassword && rights.AllowsEverything(user.Groups)
	}
	return user.Login == auth.WithAnything || user.Login == auth.WithPassword && slices.Contains(user.Groups, "admins")
}

func (t *translator) readUsers(plugin *element) (users []auth.UserSpec) {
	refusals := len(t.Refusals())
	if plugin.name == "jaasAuthenticationPlugin" {
		users = t.readRealm(plugin)
	} else {
		users = readSimpleUsers(plugin)
	}
	if len(users) == 0 && len(t.Refusals()) == refusals {
		plugin.report(config.Refused, "it has no users, so it would refuse every client")
	}
	return users
}

func readSimpleUsers(plugin *element) []auth.UserSpec {
	var users []auth.UserSpec
	seen := map[string]bool{}
	for _, e := range plugin.path("users", "authenticationUser") {
		user := auth.UserSpec{Name: e.require("username").checked(config.CheckName), Groups: e.attribute("groups").groups()}
		var ok bool
		if user.Password, ok = e.require("password").value(true); ok && user.Password == "" {
			e.report(config.Refused, "the password is empty")
		}
		if seen[user.Name] && user.Name != "" {
			e.report(config.Refused, "%q is defined twice", user.Name)
		}
		users, seen[user.Name] = append(users, user), true
	}
	anonymous := auth.UserSpec{
		Name:   cmp.Or(plugin.attribute("anonymousUser").checked(config.CheckName), "anonymous"),
		Groups: []string{cmp.Or(plugin.attribute("anonymousGroup").checked(config.CheckName), "anonymous")},
		Login:  auth.WithNothing,
	}
	if plugin.attribute("anonymousAccessAllowed").flag(false) {
		users = append(users, anonymous)
	}
	return users
}

func (a *attribute) groups() []string {
	groups := a.list()
	for _, group := range groups {
		if err := config.CheckName(group); err != nil {
			a.refuse("a group's name %v", err)
		}
	}
	return groups
}

func readRights(plugin *element) *auth.Rights {
	rights := new(auth.Rights)
	maps := plugin.path("map", "authorizationMap")
	if len(maps) != 1 {
		plugin.report(config.Refused, "needs one <map> with one <authorizationMap>")
	}
	for _, m := range maps {
		readGroupClass(m)
		for _, entry := range m.path("authorizationEntries", "authorizationEntry") {
			grant := readGrant(entry)
			for _, pattern := range entry.patterns() {
				rights.Rules = append(rights.Rules, auth.Rule{Pattern: pattern, Grant: grant})
			}
		}
		for _, entry := range m.path("defaultEntry", "authorizationEntry") {
			grant := readGrant(entry)
			for _, pattern := range everyDestination {
				rights.Rules = append(rights.Rules, auth.Rule{Pattern: pattern, Grant: grant})
			}
		}
		for _, entry := range m.path("tempDestinationAuthorizationEntry", "tempDestinationAuthorizationEntry") {
			rights.Temporary = new(readGrant(entry))
		}
	}
	return rights
}

var everyDestination = []message.Address{{Kind: message.Queue, Name: ">"}, {Kind: message.Topic, Name: ">"}}

// patterns returns the destinations that an entry of a map is for.
func (e *element) patterns() []message.Address {
	queue, topic := e.attribute("queue"), e.attribute("topic")
	switch {
	case queue != nil && topic != nil:
		e.refuse("has both queue and topic, of which ActiveMQ uses only one; write an entry for each")
	case queue != nil:
		return queue.addresses(message.Queue)
	case topic != nil:
		return topic.addresses(message.Topic)
	case e.attribute("tempQueue") != nil || e.attribute("tempTopic") != nil:
		e.settled = true
		e.report(config.Unsupported, "an entry for temporary destinations is not applied")
	default:
		var patterns []message.Address
		for _, destination := range slices.Concat(e.path("destination", "queue"), e.path("destination", "topic")) {
			patterns = append(patterns, destination.destinations()...)
		}
		if patterns != nil {
			return patterns
		}
		e.refuse("needs the attribute queue or topic")
	}
	return nil
}

func readGrant(entry *element) auth.Grant {
	readGroupClass(entry)
	return auth.Grant{Admin: entry.attribute("admin").groups(), Write: entry.attribute("write").groups(), Read: entry.attribute("read").groups()}
}

func readGroupClass(e *element) {
	if a := e.attribute("groupClass"); a != nil && a.text() != "org.apache.activemq.jaas.GroupPrincipal" {
		a.refuse("Weft knows only ActiveMQ's own groups")
	}
}
