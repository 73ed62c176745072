package auth

import "net"

// LoginCertified admits the user whom a client's verified certificate names. The
// user needs no password, and may have none.
func (r *Registry) LoginCertified(name string, remote net.Addr) (*User, error) {
	user, exists := r.Lookup(name)
	switch {
	case !exists:
		return nil, ErrCredentials
	case user.loopbackOnly && !isLocal(remote):
		return nil, ErrLoopbackOnly
	}
	return user, nil
}

// Anonymous reports whether the user needs neither a password nor a certificate.
func (u *User) Anonymous() bool { return u.login != WithPassword }
