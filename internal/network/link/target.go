package link

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"net"
	"slices"
)

// Target is an address to keep a link to.
type Target struct {
	// Key tells the target from the others. If empty, it is the Address.
	Key string
	// Address is host:port.
	Address string
	// Standby lists further addresses. Each attempt tries them all in order.
	Standby        []string
	User, Password string
	// TLS is nil for plain TCP. An empty ServerName means the host of Address.
	TLS   *tls.Config
	Trust Trust
}

func (t Target) key() string { return cmp.Or(t.Key, t.Address) }

func (t Target) equal(u Target) bool {
	return t.Address == u.Address && slices.Equal(t.Standby, u.Standby) &&
		t.Trust == u.Trust && t.User == u.User && t.Password == u.Password && sameTLS(t.TLS, u.TLS)
}

// secure wraps socket in TLS, if the target asks for it.
func (t Target) secure(socket net.Conn) net.Conn {
	config := t.TLS
	if config == nil {
		return socket
	}
	if host, _, err := net.SplitHostPort(t.Address); err == nil && config.ServerName == "" {
		config = config.Clone()
		config.ServerName = host
	}
	return tls.Client(socket, config)
}

// sameTLS compares by content, since each reading of a configuration file makes
// new values. Functions cannot be compared, so configurations with any differ.
func sameTLS(a, b *tls.Config) bool {
	if a == b {
		return true
	}
	if a == nil || b == nil || hasCallbacks(a) || hasCallbacks(b) {
		return false
	}
	sameChain := func(x, y tls.Certificate) bool { return slices.EqualFunc(x.Certificate, y.Certificate, bytes.Equal) }
	return a.ServerName == b.ServerName && a.InsecureSkipVerify == b.InsecureSkipVerify &&
		a.MinVersion == b.MinVersion && a.MaxVersion == b.MaxVersion && slices.Equal(a.CipherSuites, b.CipherSuites) &&
		a.RootCAs.Equal(b.RootCAs) && slices.EqualFunc(a.Certificates, b.Certificates, sameChain)
}

func hasCallbacks(c *tls.Config) bool {
	return c.GetClientCertificate != nil || c.VerifyConnection != nil || c.VerifyPeerCertificate != nil
}
