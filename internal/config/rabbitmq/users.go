package rabbitmq

import (
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/config"
)

// readUsers reads the user and the virtual host that a broker starts with.
func (r *reader) readUsers() {
	c := &r.Config
	c.Catalog.LoopbackUsers = r.loopbackUsers()
	if !r.offers("PLAIN", "AMQPLAIN") {
		for _, s := range r.takeUnder("auth_mechanisms") {
			r.refuse(s, "%s, and the file allows no password", onlyPasswords)
		}
	}
	anonymous := r.take("anonymous_login_user")
	if anonymous != nil && anonymous.value != "none" && anonymous.value != auth.GuestName {
		r.note(anonymous, config.Unsupported, "a client with no name can only stand in for guest, so here it is refused")
	}
	if len(c.Catalog.Definitions) > 0 {
		c.Users, c.VHosts = nil, nil
		for _, s := range slices.Concat(r.takeUnder("default_user_tags"), r.takeUnder("default_permissions"), []*setting{r.take("default_user"), r.take("default_pass"), r.take("default_vhost")}) {
			if s != nil {
				r.note(s, config.Meaningless, "with definitions to load, no default user or virtual host is made, as in RabbitMQ")
			}
		}
		return
	}
	vhost := r.text(r.fromEnvironment("default_vhost", "RABBITMQ_DEFAULT_VHOST"), "/", config.CheckName)
	pattern := func(op auth.Op) string {
		return r.text(r.take("default_permissions."+op.String()), ".*", auth.CheckPattern)
	}
	user := auth.UserSpec{
		Name:     r.text(r.fromEnvironment("default_user", "RABBITMQ_DEFAULT_USER"), auth.GuestName, config.CheckName),
		Password: r.secret(r.fromEnvironment("default_pass", "RABBITMQ_DEFAULT_PASS"), auth.GuestName),
		Tags:     r.defaultTags(), Initial: true,
		Permissions: map[string]auth.Permission{vhost: {Configure: pattern(auth.Configure), Write: pattern(auth.Write), Read: pattern(auth.Read)}},
	}
	user.LoopbackOnly = slices.Contains(c.Catalog.Loopback(), user.Name)
	c.Users, c.VHosts = []auth.UserSpec{user}, []string{vhost}
	if user.Name == auth.GuestName && user.Password == auth.GuestName && (anonymous == nil || anonymous.value == auth.GuestName) && r.offers("ANONYMOUS") {
		c.Users = append(c.Users, auth.Anonymous())
	}
}

// offers reports whether RabbitMQ would offer one of some mechanisms that are among its defaults.
func (r *reader) offers(mechanisms ...string) bool {
	return r.anyUnder("auth_mechanisms") == nil || slices.ContainsFunc(r.settings, func(s *setting) bool {
		return strings.HasPrefix(s.key, "auth_mechanisms.") && slices.Contains(mechanisms, s.value) && r.byKey[s.key] == s
	})
}

// fromEnvironment lets a variable outrank a key, as RabbitMQ's container images rely on.
func (r *reader) fromEnvironment(key, name string) *setting {
	s := r.take(key)
	given := &setting{file: r.whole.file, key: key}
	if value, err := r.lookUp(given, name); err == nil && value != "" {
		given.value = value
		r.note(given, config.Translated, "it is taken from "+name)
		return given
	}
	return s
}

func (r *reader) defaultTags() (tags []string) {
	const prefix = "default_user_tags"
	settings := r.takeUnder(prefix)
	if settings == nil {
		return []string{auth.TagAdministrator}
	}
	for _, s := range settings {
		if tag := s.after(prefix); !r.flag(s, false) {
			continue
		} else if slices.Contains(auth.Tags, tag) {
			tags = append(tags, tag)
		} else {
			r.note(s, config.Meaningless, "the tag grants nothing, and is left out")
		}
	}
	return tags
}

// loopbackUsers returns nil for the default. Any key replaces that default, as in RabbitMQ.
func (r *reader) loopbackUsers() []string {
	const prefix = "loopback_users"
	none, settings := r.take(prefix), r.takeUnder(prefix)
	if none == nil && settings == nil {
		return nil
	}
	names := []string{}
	r.choice(none, "none", "none")
	for _, s := range settings {
		if strings.EqualFold(s.value, "true") && none == nil { // RabbitMQ takes any other word for false.
			names = append(names, s.after(prefix))
		}
	}
	return names
}
