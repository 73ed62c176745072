// Package auth knows the users: who may log in, from where, and what each may
// touch in a virtual host.
//
// A Registry is safe for concurrent use. The User and Access values that it
// hands out are immutable, so a connection keeps the rights it logged in with.
package auth

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
)

// TagLink is the tag that a user needs to open a link between brokers.
const TagLink = "link"

// GuestName is the name, and the password, of the user that Guest describes.
const GuestName = "guest"

var (
	// ErrCredentials reports a failed login without saying which half was wrong.
	ErrCredentials = errors.New("wrong user name or password")
	// ErrLoopbackOnly reports a local user's correct password sent from another machine.
	ErrLoopbackOnly = errors.New("this user may log in only from loopback")
)

// Login is the way in which a client becomes a user.
type Login uint8

// The ways to log in. At most one user of a registry needs no password.
const (
	WithPassword Login = iota
	WithNothing        // The client gives neither a name nor a password.
	WithAnything       // The client gives anything that is not another user's name and password.
)

// UserSpec describes a user. One who logs in WithPassword has exactly one of
// Password and PasswordHash, and any other has neither.
type UserSpec struct {
	Name     string
	Login    Login
	Password string
	// PasswordHash has RabbitMQ's form: Base64 of a 4-byte salt followed by
	// the SHA-256 or SHA-512 of the salt and the password.
	PasswordHash string
	Tags         []string
	// LoopbackOnly refuses logins from other machines.
	LoopbackOnly bool
	// Permissions holds the user's rights by virtual host.
	Permissions map[string]Permission
	// Unrestricted grants everything in each virtual host that Permissions does not name.
	Unrestricted bool
	// Rights, if set, narrows what Unrestricted grants to what it gives Groups.
	Rights *Rights
	Groups []string
}

// Anonymous describes the client without credentials of a broker that has no
// configured users: it may use every destination, but only from loopback.
func Anonymous() UserSpec {
	return UserSpec{Name: "anonymous", Login: WithNothing, LoopbackOnly: true, Unrestricted: true}
}

// Guest describes the user of a broker that has no other: it may do anything,
// links included, but only from loopback.
func Guest() UserSpec {
	return UserSpec{Name: GuestName, Password: GuestName, Tags: []string{TagLink}, LoopbackOnly: true, Unrestricted: true}
}

// Registry is the current set of users.
type Registry struct {
	users atomic.Pointer[userSet]
}

type userSet struct {
	byName   map[string]*User
	stranger *User // The one who needs no password, if any.
}

// New returns a registry of the given users.
func New(users []UserSpec) (*Registry, error) {
	r := new(Registry)
	if err := r.Replace(users); err != nil {
		return nil, err
	}
	return r, nil
}

// Replace swaps in a new set of users. On an error the old set stays.
func (r *Registry) Replace(users []UserSpec) error {
	set := &userSet{byName: make(map[string]*User, len(users))}
	for _, spec := range users {
		user, err := newUser(spec)
		if err != nil {
			return fmt.Errorf("user %q: %w", spec.Name, err)
		}
		switch {
		case spec.Login != WithPassword && set.stranger != nil:
			return fmt.Errorf("users %q and %q both need no password", set.stranger.name, spec.Name)
		case spec.Login != WithPassword:
			set.stranger = user
		case set.byName[spec.Name] != nil:
			return fmt.Errorf("user %q is defined twice", spec.Name)
		default:
			set.byName[spec.Name] = user
		}
	}
	r.users.Store(set)
	return nil
}

// Login checks a name and password that came from remote. It does the same
// work for an unknown name as for a wrong password. An empty name and password
// are those of an anonymous client.
func (r *Registry) Login(name, password string, remote net.Addr) (*User, error) {
	set := r.users.Load()
	user := set.byName[name]
	secret := decoy
	if user != nil {
		secret = user.secret
	}
	if !secret.matches(password) || user == nil {
		if user = set.admitStranger(name, password); user == nil {
			return nil, ErrCredentials
		}
	}
	if user.loopbackOnly && !isLocal(remote) {
		return nil, ErrLoopbackOnly
	}
	return user, nil
}

func (s *userSet) admitStranger(name, password string) *User {
	switch {
	case s.stranger == nil || name == "" && password == "":
		return s.stranger
	case s.stranger.login != WithAnything:
		return nil
	case name == "" || len(s.byName) > 0: // Where names are checked, an unchecked one must not pass for them.
		return s.stranger
	}
	named := *s.stranger
	named.name = name
	return &named
}

// isLocal reports whether a peer at addr is certainly on this machine.
func isLocal(addr net.Addr) bool {
	if addr == nil {
		return false
	}
	if network := addr.Network(); network == "pipe" || network == "unix" {
		return true
	}
	peer, err := netip.ParseAddrPort(addr.String())
	return err == nil && peer.Addr().Unmap().IsLoopback()
}

// User is someone who has logged in.
type User struct {
	name         string
	login        Login
	secret       saltedHash
	tags         []string
	loopbackOnly bool
	access       map[string]*Access
	elsewhere    *Access // In the virtual hosts that access does not name.
}

func newUser(spec UserSpec) (*User, error) {
	user := &User{
		name:         spec.Name,
		tags:         slices.Clone(spec.Tags),
		loopbackOnly: spec.LoopbackOnly,
		login:        spec.Login,
		access:       make(map[string]*Access, len(spec.Permissions)),
	}
	if spec.Unrestricted {
		user.elsewhere = fullAccess
		if spec.Rights != nil {
			user.elsewhere = &Access{groups: spec.Rights.of(spec.Groups)}
		}
	}
	var err error
	switch {
	case spec.Name == "":
		err = errors.New("the name is empty")
	case spec.Login != WithPassword:
		if spec.Password != "" || spec.PasswordHash != "" {
			err = errors.New("has a password that it would never be asked for")
		}
	case (spec.Password == "") == (spec.PasswordHash == ""):
		err = errors.New("needs either a password or a password hash")
	case spec.Password != "":
		user.secret = hashPassword(spec.Password)
	default:
		user.secret, err = parseHash(spec.PasswordHash)
	}
	if err != nil {
		return nil, err
	}
	for vhost, permission := range spec.Permissions {
		if user.access[vhost], err = newAccess(permission); err != nil {
			return nil, fmt.Errorf("virtual host %q: %w", vhost, err)
		}
	}
	return user, nil
}

// Name returns the user's name.
func (u *User) Name() string { return u.name }

// HasTag reports whether the user carries tag.
func (u *User) HasTag(tag string) bool { return slices.Contains(u.tags, tag) }

// Access returns the user's rights in vhost, or false if the user may not enter it.
func (u *User) Access(vhost string) (*Access, bool) {
	if access, ok := u.access[vhost]; ok {
		return access, true
	}
	return u.elsewhere, u.elsewhere != nil
}
