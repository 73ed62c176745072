package node

import (
	"slices"

	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/protocol/xmpp"
	"github.com/weftmq/weft/internal/transport"
)

func xmppWiring() wiring {
	return wiring{openXMPP, func(n *Node, reason string) server {
		return xmppServer{xmpp.Refusing(reason, n.started.XMPP.Domain)}
	}}
}

type xmppServer struct{ *xmpp.Server }

func (s xmppServer) on(config.Listener) []transport.Protocol {
	return []transport.Protocol{s.Protocol()}
}

func openXMPP(p *parts, cfg config.Config) (server, error) {
	o := cfg.XMPP
	options := xmpp.Options{
		Broker: p.broker, Destinations: p.destinations, Users: p.users, Logger: p.logger, Version: Version(),
		Domain: o.Domain, VHost: o.VHost, OptionalTLS: o.OptionalTLS, Mechanisms: o.Mechanisms,
		StanzaBytes: int(o.StanzaBytes), MaxMessageBytes: cfg.Limits.MessageBytes, ResumeTimeout: o.ResumeTimeout,
	}
	if options.TLS = p.node.startTLS.Load; options.TLS() == nil {
		options.SelfSigned = slices.ContainsFunc(cfg.AllListeners(), func(l config.Listener) bool { return l.Protocol == config.XMPP && l.TLS == nil })
	}
	s, err := xmpp.Open(options)
	if err != nil {
		return nil, err
	}
	p.addFeeder(s.Close)
	p.catalog.OnDeleteUser(s.Forget)
	p.onStop(quietly(func() { p.catalog.OnDeleteUser(nil) }))
	return xmppServer{s}, nil
}
