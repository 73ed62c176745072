package catalog

import (
	"maps"
	"slices"

	"github.com/weftmq/weft/internal/auth"
)

// Configured is what the configuration file says of users and virtual hosts.
//
// A user in it cannot be changed through the catalog, and a virtual host in it
// cannot be deleted. The exceptions are users marked Initial, and a sole virtual
// host beside them. Those stand until they are changed, which stores them, or
// deleted, which is remembered.
type Configured struct {
	Users  []auth.UserSpec
	VHosts []string
	// LoopbackUsers names the stored users who may log in only from this machine.
	LoopbackUsers []string
	// DefaultQueueType serves the virtual hosts that have none of their own.
	DefaultQueueType string
}

func (c Configured) loopbackOnly(user string) bool {
	for _, spec := range c.Users {
		if spec.Name == user && spec.Login == auth.WithPassword {
			return spec.LoopbackOnly
		}
	}
	return slices.Contains(c.LoopbackUsers, user)
}

// deletedNote names the note which keeps an initial user or virtual host from coming back.
func deletedNote(what, name string) string { return "deleted " + what + " " + name }

// layOver adds the configuration to the stored rows of s. It returns the stored
// rows that the file's users displace.
func (c Configured) layOver(s *State) (displaced []rowID) {
	s.queueType = c.DefaultQueueType
	s.configured, s.unstored = map[string]auth.UserSpec{}, map[rowID]bool{}
	for _, spec := range c.Users {
		if spec.Initial {
			s.initial = append(s.initial, spec)
		} else if spec.Login == auth.WithPassword {
			s.configured[spec.Name] = spec
		}
	}
	for _, k := range []kind{userRow, permissionRow, topicRow} {
		for at := range s.rows[k] {
			if s.Configured(at.owner) {
				displaced = append(displaced, rowID{k, at})
				delete(s.rows[k], at)
			}
		}
	}
	if len(c.VHosts) > 1 || len(s.initial) < len(c.Users) {
		s.fixed = c.VHosts
	} else {
		s.initialVHosts = c.VHosts
	}
	for _, name := range c.VHosts {
		if _, stored := s.VHost(name); !stored && (s.fixed != nil || s.Note(deletedNote("vhost", name)) == "") {
			s.rows[vhostRow][key{vhost: name}] = VHost{Name: name}
			s.unstored[rowID{vhostRow, key{vhost: name}}] = true
		}
	}
	for _, spec := range c.Users {
		if _, stored := s.User(spec.Name); !stored && spec.Login == auth.WithPassword && (!spec.Initial || s.Note(deletedNote("user", spec.Name)) == "") {
			s.addUser(spec)
			s.unstored[rowID{userRow, key{owner: spec.Name}}] = true
		}
	}
	return displaced
}

func (s *State) addUser(spec auth.UserSpec) {
	user := User{Name: spec.Name, PasswordHash: spec.PasswordHash, Tags: spec.Tags, Limits: spec.Limits}
	if spec.Password != "" {
		user.PasswordHash = auth.Hash(spec.Password)
	}
	// Rights by group cannot be written as patterns, and must not be exported as full ones.
	s.rows[userRow][key{owner: spec.Name}] = account{User: user, Everywhere: spec.Unrestricted && spec.Rights == nil}
	for vhost, p := range spec.Permissions {
		if _, ok := s.VHost(vhost); ok {
			s.rows[permissionRow][key{vhost: vhost, owner: spec.Name}] = Permission{spec.Name, vhost, p.Configure, p.Write, p.Read}
		}
	}
}

// Specs describes every user to a registry.
func (s *State) Specs(c Configured) []auth.UserSpec { return s.specs(s.userNames(), c) }

// specs describes the named users to the registry, and with them whoever needs no password.
func (s *State) specs(names []string, c Configured) []auth.UserSpec {
	byName := map[string]*auth.UserSpec{}
	for _, name := range names {
		if a, ok := s.account(name); ok {
			byName[name] = &auth.UserSpec{
				Name: name, PasswordHash: a.PasswordHash, ScramKeys: a.ScramKeys, SigningKey: a.SigningKey, Locked: a.PasswordHash == "",
				Tags: a.Tags, Limits: a.Limits, LoopbackOnly: c.loopbackOnly(name), Unrestricted: a.Everywhere,
				Permissions: map[string]auth.Permission{}, Topics: map[string]map[string]auth.TopicPermission{},
			}
		}
	}
	for at, row := range s.rows[permissionRow] {
		if spec, p := byName[at.owner], row.(Permission); spec != nil {
			spec.Permissions[p.VHost] = auth.Permission{Configure: p.Configure, Write: p.Write, Read: p.Read}
		}
	}
	for at, row := range s.rows[topicRow] {
		if spec, p := byName[at.owner], row.(TopicPermission); spec != nil {
			if spec.Topics[p.VHost] == nil {
				spec.Topics[p.VHost] = map[string]auth.TopicPermission{}
			}
			spec.Topics[p.VHost][p.Exchange] = auth.TopicPermission{Write: p.Write, Read: p.Read}
		}
	}
	var specs []auth.UserSpec
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		spec := byName[name]
		if configured, ok := s.configured[name]; ok {
			spec = &configured
		}
		for _, initial := range s.initial { // While it keeps its first password, that serves for SCRAM.
			if initial.Name == name && initial.Password != "" && auth.Matches(spec.PasswordHash, initial.Password) {
				spec.Password, spec.PasswordHash = initial.Password, ""
			}
		}
		specs = append(specs, *spec)
	}
	for _, stranger := range c.Users {
		if stranger.Login == auth.WithPassword {
			continue
		}
		if stranger.Initial { // It stands in for guest, and must not be a way round a change to guest.
			guest := byName[auth.GuestName]
			if guest == nil || guest.Password != auth.GuestName && !auth.Matches(guest.PasswordHash, auth.GuestName) {
				continue
			}
			stranger.Unrestricted, stranger.Permissions, stranger.Topics = guest.Unrestricted, guest.Permissions, guest.Topics
		}
		specs = append(specs, stranger)
	}
	return specs
}

func (s *State) userNames() (names []string) {
	for at := range s.rows[userRow] {
		names = append(names, at.owner)
	}
	return names
}
