package node

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/internal/network/discovery"
	"github.com/weftmq/weft/internal/network/link"
	"github.com/weftmq/weft/internal/transport"
)

// startFinder must follow the listeners, so that announcements stop before they do.
func (p *parts) startFinder() {
	p.finder = discovery.Start(discovery.Options{
		Identity: p.store.Identity(), Endpoint: p.network.Endpoint(), SetLinks: p.bridge.SetLinks, Logger: p.logger,
		LookUp: func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		},
	})
	p.onStop(quietly(p.finder.Close))
}

// setLinks puts cfg's links, announcements and cluster login in force.
func (p *parts) setLinks(cfg config.Config, live liveSettings) {
	p.network.Endpoint().SetSecrets(secrets(cfg))
	p.network.Endpoint().Advertise(cfg.Advertise)
	p.finder.Configure(p.announcements(cfg), live.searches)
}

// searchFor adds to l, which is configured as c, its login and where it finds brokers.
func searchFor(l network.Link, c config.Link, cluster config.ClusterLogin) (s discovery.Search, err error) {
	if c.Cluster {
		l.User, l.Password, l.Trust.Login = cluster.User, cluster.Password, link.ProveCluster
	}
	if s.Link = l; c.Discover == "" {
		return s, nil
	}
	source, err := config.ParseSource(c.Discover)
	switch source.Kind {
	case config.DNS:
		s.Name = source.Address
	case config.ArtemisGroup:
		s.Group, s.Timeout = group(source.Address, c.Hearing.LocalAddress, ""), cmp.Or(c.Hearing.RefreshTimeout, config.DefaultRefreshTimeout)
	case config.ActiveMQGroup:
		s.Group, s.Timeout = group(source.Address, source.HearOn, source.Name), source.Timeout
	}
	return s, err
}

func group(address, on, activeMQName string) discovery.Group {
	parsed, _ := netip.ParseAddrPort(address) // The configuration has checked it.
	return discovery.Group{Address: parsed, Interface: on, ActiveMQName: activeMQName}
}

// secrets holds each password that this broker knows in clear and may be asked to
// prove. Those of its own searches serve where it has only a user's hash.
func secrets(cfg config.Config) link.Secrets {
	login := cfg.ClusterLogin
	s := link.Secrets{Cluster: link.Credentials{User: login.User, Password: login.Password}, ClusterIsPublic: login.Public(), Passwords: map[string]string{}}
	for _, l := range cfg.Links {
		if l.Discover != "" && l.Password != "" {
			s.Passwords[l.User] = l.Password
		}
	}
	for _, u := range cfg.Users {
		if u.Password != "" && u.MayLink() {
			s.Passwords[u.Name] = u.Password
		}
	}
	return s
}

// announcements takes ports from the listeners that are open, which after a
// reload may not be those of cfg.
func (p *parts) announcements(cfg config.Config) (all []discovery.Announcement) {
	for _, b := range cfg.Broadcasts {
		if b.Address == "" && len(p.node.bound) > 0 {
			b.Address, b.TLS = announced(p.node.bound[0]), p.node.bound[0].TLS != nil
		}
		if b.Address != "" {
			all = append(all, discovery.Announcement{
				Group: group(b.Group, b.LocalAddress, ""), LocalPort: b.LocalPort, TTL: 1, Period: cmp.Or(b.Period, config.DefaultBroadcastPeriod),
				Listener: b.Address, TLS: b.TLS, Label: cmp.Or(b.Connector, p.name),
			})
		}
	}
	for _, l := range cfg.Listeners {
		source, err := config.ParseSource(l.Announce)
		if i := slices.IndexFunc(p.node.bound, func(open config.Listener) bool { return open.Name == l.Name }); i >= 0 && err == nil {
			open := p.node.bound[i]
			all = append(all, discovery.Announcement{
				Group: group(source.Address, source.SendOn, source.Name), TTL: source.TTL, Period: source.Period,
				Listener: announced(open), TLS: open.TLS != nil, Label: activeMQScheme(open),
			})
		}
	}
	return all
}

// announced leaves out the host of a listener on every interface.
func announced(l config.Listener) string {
	if host, port, _ := net.SplitHostPort(l.Address); net.ParseIP(host).IsUnspecified() {
		return ":" + port
	}
	return l.Address
}

func activeMQScheme(l config.Listener) string {
	plain, secure := string(l.Protocol), string(l.Protocol)+"+ssl"
	if l.Protocol.SpeaksOpenWire() {
		plain, secure = "tcp", "ssl"
	} else if l.Protocol == config.WebSocket {
		plain, secure = "ws", "wss"
	}
	if l.TLS != nil {
		return secure
	}
	return plain
}

// refuseCore takes the connections that begin as Artemis's own protocol does.
// Its clients dial again and again, so it speaks seldom.
func refuseCore(logger *slog.Logger) transport.Protocol {
	limit := &rate.Sometimes{Interval: time.Minute}
	return transport.Protocol{Prefix: "ARTEMIS", Serve: func(_ context.Context, conn net.Conn, _ transport.Opening) {
		limit.Do(func() {
			logger.Warn("Artemis's Core protocol is not served; use an AMQP 1.0 client such as Qpid JMS (amqp://), or ActiveMQ's OpenWire client (tcp://); "+
				"an Artemis broker cannot join this cluster", "client", conn.RemoteAddr().String(), "listener", conn.LocalAddr().String())
		})
	}}
}
