package catalog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weftmq/weft/internal/auth"
)

func (e *Edit) mayChange(user string) error {
	if e.Configured(user) {
		return invalid("the user %q is defined in the configuration file; change it there", user)
	}
	return nil
}

func (e *Edit) needUser(name string) error {
	if _, ok := e.User(name); !ok {
		return invalid("there is no user %q", name)
	}
	return e.mayChange(name)
}

// adopt stores an initial user as it stands, before a part of it changes.
func (e *Edit) adopt(name string) {
	for _, spec := range e.initial {
		if a, ok := e.account(name); ok && spec.Name == name {
			e.put(userRow, key{owner: name}, a)
			for vhost := range spec.Permissions {
				if p, ok := get[Permission](&e.State, permissionRow, key{vhost: vhost, owner: name}); ok {
					e.put(permissionRow, key{vhost: vhost, owner: name}, p)
				}
			}
		}
	}
}

// PutUser creates a user, or replaces its password, tags and limits. Its permissions stay.
func (e *Edit) PutUser(u User) (created bool, err error) {
	if err := cmp.Or(checkName("the user's name", u.Name), e.mayChange(u.Name), checkTags(u.Tags), checkLimits(u.Limits, auth.MaxConnections, auth.MaxChannels)); err != nil {
		return false, err
	}
	if err := auth.CheckHash(u.PasswordHash); err != nil && u.PasswordHash != "" {
		return false, invalid("%v", err)
	}
	e.adopt(u.Name)
	a, _ := e.account(u.Name)
	u.Tags, u.Limits = slices.Clone(u.Tags), maps.Clone(u.Limits)
	if u.ScramKeys == "" && u.PasswordHash == a.PasswordHash {
		u.ScramKeys, u.SigningKey = a.ScramKeys, a.SigningKey
	}
	if !slices.Contains(u.Tags, auth.TagRocketMQ) { // The key is enough to sign with, so only those who need one have one.
		u.SigningKey = ""
	}
	a.User = u
	return e.put(userRow, key{owner: u.Name}, a), nil
}

// DeleteUser removes a user with its permissions, and ends its connections.
func (e *Edit) DeleteUser(name string) error {
	if _, ok := e.User(name); !ok {
		return ErrNotFound
	}
	if err := e.mayChange(name); err != nil {
		return err
	}
	e.removeAll(func(at key) bool { return at.owner == name }, userRow, permissionRow, topicRow)
	if name == auth.GuestName || slices.ContainsFunc(e.initial, func(spec auth.UserSpec) bool { return spec.Name == name }) {
		e.PutNote(deletedNote("user", name), "yes")
	}
	return nil
}

// PutPermission sets a user's rights in a virtual host.
func (e *Edit) PutPermission(p Permission) (created bool, err error) {
	was, existed := e.Permission(p.VHost, p.User)
	if existed && was == p { // An initial user stays one, and goes when the file defines users.
		return false, nil
	}
	if err := cmp.Or(e.needVHost(p.VHost), e.needUser(p.User)); err != nil {
		return false, err
	}
	for op, pattern := range [...]string{auth.Configure: p.Configure, auth.Write: p.Write, auth.Read: p.Read} {
		if err := auth.CheckPattern(pattern); err != nil {
			return false, invalid("the %s pattern: %v", auth.Op(op), err)
		}
	}
	e.adopt(p.User)
	e.put(permissionRow, key{vhost: p.VHost, owner: p.User}, p)
	return !existed, nil
}

// DeletePermission shuts a user out of a virtual host.
func (e *Edit) DeletePermission(vhost, user string) error {
	if _, ok := e.Permission(vhost, user); !ok {
		return ErrNotFound
	}
	if err := e.mayChange(user); err != nil {
		return err
	}
	e.adopt(user)
	if a, _ := e.account(user); a.Everywhere { // From now on the user has only what is listed.
		for _, v := range e.VHosts() {
			p, _ := e.Permission(v.Name, user)
			e.put(permissionRow, key{vhost: v.Name, owner: user}, p)
		}
		e.put(userRow, key{owner: user}, account{User: a.User})
	}
	return e.remove(permissionRow, key{vhost: vhost, owner: user})
}

// PutTopicPermission narrows a user's routing keys on an exchange, which need not exist.
func (e *Edit) PutTopicPermission(p TopicPermission) (created bool, err error) {
	if err := cmp.Or(e.needVHost(p.VHost), e.needUser(p.User)); err != nil {
		return false, err
	}
	if err := checkName("the exchange's name", p.Exchange); err != nil && p.Exchange != "" {
		return false, err
	}
	for op, pattern := range [...]string{auth.Write: p.Write, auth.Read: p.Read} {
		if err := auth.CheckTopicPattern(pattern, p.User, p.VHost); err != nil {
			return false, invalid("the %s pattern: %v", auth.Op(op), err)
		}
	}
	e.adopt(p.User)
	return e.put(topicRow, key{p.VHost, p.User, p.Exchange}, p), nil
}

// DeleteTopicPermission opens an exchange's routing keys to a user again.
func (e *Edit) DeleteTopicPermission(vhost, user, exchange string) error {
	return e.remove(topicRow, key{vhost, user, exchange})
}
