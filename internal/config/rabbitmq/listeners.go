package rabbitmq

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/weftmq/weft/internal/config"
)

// everyInterface is how a port with no host is bound. Go takes it for IPv6 too.
const everyInterface = "0.0.0.0"

// The ports that RabbitMQ's plugins use if they are given none.
const (
	httpPort      = 15672
	httpsPort     = 15671
	stompPort     = 61613
	webSocketPort = 15674
	secureWebPort = 15673
)

func (r *reader) readListeners() {
	r.Config.Listen, r.Config.Listeners = config.Listen{}, nil
	r.readManagement()
	r.listenersUnder("listeners", config.AMQP, config.DefaultAMQPPort)
	if r.anyUnder("stomp.listeners") != nil {
		r.listenersUnder("stomp.listeners", config.STOMP, stompPort)
	}
	if s := cmp.Or(r.anyUnder("web_stomp.tcp"), r.byKey["web_stomp.port"]); s != nil {
		address := r.hostAndPort(r.take("web_stomp.tcp.ip"), r.take("web_stomp.tcp.port", "web_stomp.port"), webSocketPort)
		r.listen(s, config.Listener{Name: "websocket", Protocol: config.WebSocket, Address: address})
	}
	if s := r.anyUnder("web_stomp.ssl"); s != nil {
		address := r.hostAndPort(r.take("web_stomp.ssl.ip"), r.take("web_stomp.ssl.port"), secureWebPort)
		r.listen(s, config.Listener{Name: "websocket-tls", Protocol: config.WebSocket, Address: address, TLS: r.tls(s, "web_stomp.ssl")})
	}
}

// listenersUnder reads PREFIX.tcp and PREFIX.ssl. A TLS listener does not turn the plain one off.
func (r *reader) listenersUnder(prefix string, protocol config.Protocol, defaultPort int) {
	for _, kind := range []string{"tcp", "ssl"} {
		none, settings := r.take(prefix+"."+kind), r.takeUnder(prefix+"."+kind)
		if none != nil {
			r.choice(none, "none", "none")
			for _, s := range settings {
				r.note(s, config.Meaningless, none.key+" outranks it")
			}
			continue
		}
		if settings == nil && kind == "tcp" {
			r.listen(r.whole, config.Listener{Name: string(protocol), Protocol: protocol, Address: r.hostAndPort(nil, nil, defaultPort)})
		}
		for i, s := range settings {
			l := config.Listener{Name: string(protocol), Protocol: protocol, Address: r.address(s)}
			if kind == "ssl" {
				l.Name, l.TLS = l.Name+"s", r.tls(s, "ssl_options")
			}
			if i > 0 {
				l.Name = fmt.Sprint(l.Name, "-", i+1)
			}
			r.listen(s, l)
		}
	}
}

// readManagement opens plain HTTP unless the file asks only for another listener.
func (r *reader) readManagement() {
	plain, secure := r.anyUnder("management.tcp"), r.anyUnder("management.ssl")
	older := r.anyUnder("management.listener")
	if plain != nil || secure == nil && older == nil {
		r.Config.Listen.HTTP = r.hostAndPort(r.take("management.tcp.ip"), r.take("management.tcp.port"), httpPort)
	}
	if secure != nil {
		address := r.hostAndPort(r.take("management.ssl.ip"), r.take("management.ssl.port"), httpsPort)
		r.listen(secure, config.Listener{Name: "https", Protocol: config.HTTP, Address: address, TLS: r.tls(secure, "management.ssl")})
	}
	if older == nil {
		return
	}
	useTLS := r.take("management.listener.ssl")
	address := r.hostAndPort(r.take("management.listener.ip"), r.take("management.listener.port"), httpPort)
	switch l := (config.Listener{Name: "management", Protocol: config.HTTP, Address: address}); {
	case plain != nil && secure != nil:
		r.note(older, config.Meaningless, "management.tcp and management.ssl outrank this listener")
	case r.flag(useTLS, false):
		prefix := "management.listener.ssl_opts"
		if r.anyUnder(prefix) == nil {
			prefix = "ssl_options"
		}
		l.TLS = r.tls(useTLS, prefix)
		r.listen(older, l)
	case plain != nil && address != r.Config.Listen.HTTP: // Files often give one port in both spellings.
		r.listen(older, l)
	default:
		r.Config.Listen.HTTP = address
	}
}

func (r *reader) listen(at *setting, l config.Listener) {
	c := &r.Config
	if l.Address == "" {
		return
	}
	if host, port, _ := config.SplitAddress(l.Address); net.ParseIP(host).IsUnspecified() {
		for _, other := range c.Listeners { // Files often name 0.0.0.0 and :: with one port, and one socket serves both.
			otherHost, otherPort, _ := config.SplitAddress(other.Address)
			if otherHost != host && otherPort == port && net.ParseIP(otherHost).IsUnspecified() && other.Protocol == l.Protocol && other.TLS == l.TLS {
				return
			}
		}
	}
	if len(c.Listeners) == config.MaxListeners {
		r.refuse(at, "the limit is %d listeners", config.MaxListeners)
	} else if err := l.Clash(append(c.AllListeners(), config.Listener{Name: "http", Address: c.Listen.HTTP})); err != nil {
		r.refuse(at, "%v", err)
	} else {
		c.Listeners = append(c.Listeners, l)
	}
}

// address reads PORT or IP:PORT, where an IPv6 address needs no brackets. It returns "" if it refuses.
func (r *reader) address(s *setting) string {
	host, port := everyInterface, s.value
	if colon := strings.LastIndexByte(s.value, ':'); colon >= 0 {
		host, port = strings.Trim(s.value[:colon], "[]"), s.value[colon+1:]
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || !isHost(host) {
		r.refuse(s, "must be a port, or IP:PORT")
		return ""
	}
	return net.JoinHostPort(host, strconv.FormatUint(number, 10))
}

func (r *reader) hostAndPort(ip, port *setting, defaultPort int) string {
	host := everyInterface
	if ip != nil {
		if host = ip.value; !isHost(host) {
			r.refuse(ip, "must be an IP address")
		}
	}
	if port != nil {
		defaultPort = int(r.number(port, 0, math.MaxUint16))
	}
	return net.JoinHostPort(host, strconv.Itoa(defaultPort))
}

func isHost(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || host == "localhost"
}
