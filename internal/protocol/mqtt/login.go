package mqtt

import (
	"cmp"
	"crypto/x509"
	"errors"
	"strings"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/adapter"
	"github.com/weftmq/weft/internal/protocol/mqtt/wire"
	"github.com/weftmq/weft/internal/transport"
)

// NameFrom says which part of a client's certificate is its user's name.
type NameFrom string

// The parts. Of several alternative names of a kind, the first counts.
const (
	CommonName        NameFrom = "common_name"
	DistinguishedName NameFrom = "distinguished_name"
	DNSName           NameFrom = "dns"
	Email             NameFrom = "email"
	URI               NameFrom = "uri"
)

func (from NameFrom) of(certificate *x509.Certificate) string {
	switch {
	case from == CommonName:
		return certificate.Subject.CommonName
	case from == DistinguishedName:
		return certificate.Subject.String()
	case from == DNSName && len(certificate.DNSNames) > 0:
		return certificate.DNSNames[0]
	case from == Email && len(certificate.EmailAddresses) > 0:
		return certificate.EmailAddresses[0]
	case from == URI && len(certificate.URIs) > 0:
		return certificate.URIs[0].String()
	}
	return ""
}

// certificate returns the client's, if its listener has verified it and it may serve as a login.
func (c *conn) certificate() *x509.Certificate {
	if c.verified && c.server.opts.CertificateLogin != "" {
		if chain := transport.TLSState(c.socket).PeerCertificates; len(chain) > 0 {
			return chain[0]
		}
	}
	return nil
}

var errAnonymous = errors.New("MQTT takes no anonymous clients")

func (c *conn) login(hello *wire.Hello) (err error) {
	opts, remote := &c.server.opts, c.socket.RemoteAddr()
	var named, certified string
	user := string(hello.User)
	// As in RabbitMQ, "shop:ann" is ann in the virtual host shop. A user's own name may have a colon too.
	if colon := strings.LastIndexByte(user, ':'); colon >= 0 && opts.Broker.VHost(user[:colon]) != nil {
		if _, exists := opts.Users.Lookup(user); !exists {
			named, user = user[:colon], user[colon+1:]
		}
	}
	if certificate := c.certificate(); certificate != nil && len(hello.Password) == 0 {
		certified = opts.CertificateLogin.of(certificate)
		user = certified
		c.user, err = opts.Users.LoginCertified(user, remote)
	} else if c.user, err = opts.Users.Login(user, string(hello.Password), remote); err == nil && opts.NoAnonymous && c.user.Anonymous() {
		err = errAnonymous
	}
	if err != nil {
		c.server.warn("login refused", "user", adapter.Shortened(user), "reason", err, "client", remote.String())
		reason := wire.BadCredentials
		if len(hello.User)+len(hello.Password) == 0 {
			reason = wire.NotAuthorized
		}
		return wire.Fail(reason, "login refused; for details see the broker's log")
	}
	mapped, err := c.mappedVHost(certified)
	if err != nil {
		return wire.Fail(wire.Unavailable, "%v", err)
	}
	vhost := cmp.Or(named, mapped, opts.VHost)
	if certified != "" { // RabbitMQ's order.
		vhost = cmp.Or(mapped, vhost)
	}
	if c.destinations, err = opts.Destinations.Connect(vhost, c.user); err != nil {
		return wire.Fail(wire.NotAuthorized, "%v", err)
	}
	c.client = c.destinations.Client()
	c.rights = c.client.RightsGeneration()
	c.awake.Store(c.client)
	if c.space = c.server.space(vhost); c.space == nil {
		return wire.Fail(wire.Unavailable, "the virtual host %q is not ready", vhost)
	}
	return nil
}

// mayTake returns whose a session is, and an error if that is another user and this one
// has no right to its queue. Or any user could end it, and have its messages dropped.
func (c *conn) mayTake(n name) (owner string, err error) {
	switch local, remote := c.client.VHost().Parts(n.queue()); {
	case local != nil:
		owner, _ = local.Spec().Args[ownerArgument].(string)
	case remote != nil && (remote.Reachable || !remote.Spec.Exclusive):
		owner, _ = remote.Spec.Args[ownerArgument].(string)
	}
	if owner == "" || owner == c.user.Name() {
		return c.user.Name(), nil
	}
	queue := message.Address{Name: n.queue()}
	if err := cmp.Or(c.client.May(auth.Configure, queue), c.client.May(auth.Read, queue)); err != nil {
		return "", wire.Fail(wire.NotAuthorized, "the session is another user's: %v", err)
	}
	return owner, nil
}
