package artemis

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/config/javaconf"
	"github.com/weftmq/weft/internal/destination"
)

const defaultPort = "61616"

// readURL returns the HOST:PORT of an acceptor or a connector, or "" if it has none
// to use. The options become the node's children. It quotes nothing, as a URL may hold a password.
func readURL(n *node) (address string) {
	rest, query, _ := strings.Cut(n.text(), "?")
	scheme, address, _ := strings.Cut(rest, "://")
	switch address = strings.TrimSuffix(strings.TrimSpace(address), "/"); strings.ToLower(scheme) {
	case "tcp":
	case "vm":
		n.dismiss(config.Unsupported, "vm:// is for clients inside Artemis's own JVM; connect them by tcp://")
		return ""
	default:
		n.refuse("must look like tcp://HOST:PORT?option=value;option=value")
		return ""
	}
	if !strings.Contains(address[strings.LastIndex(address, "]")+1:], ":") {
		address += ":" + defaultPort
	}
	if host, _, _ := config.SplitAddress(address); host == "" || config.CheckListenAddress(address) != nil {
		n.refuse("must look like tcp://HOST:PORT, with a port up to 65535 and its options after a ?")
		return ""
	}
	if !readOptions(n, query, func(name, value string) { n.adopt(name, value).option = true }) {
		return ""
	}
	return address
}

// readOptions gives take each NAME=VALUE of a URL's query. It is false if there are too many.
func readOptions(n *node, query string, take func(name, value string)) bool {
	options := strings.FieldsFunc(query, func(r rune) bool { return r == ';' || r == '&' })
	if len(options) > javaconf.MaxAttributes {
		n.refuse("has more than %d options", javaconf.MaxAttributes)
		return false
	}
	for _, option := range options {
		name, value, paired := strings.Cut(strings.TrimSpace(option), "=")
		if unescaped, err := url.QueryUnescape(value); err == nil {
			value = unescaped
		}
		// Artemis allows a name alone, such as useKQueue. An unknown one may be the end of a password.
		if r, _ := rule(n, &node{name: name, option: true}); paired || r.verdict == config.Meaningless {
			take(strings.TrimSpace(name), value)
		} else if name != "" {
			n.report(config.Refused, "an option lacks its =; write a ; that is part of a value as %%3B")
		}
	}
	return true
}

func (t *translator) readAcceptors(core *node) {
	c := &t.Config
	c.Listen, c.Listeners = config.Listen{HTTP: c.Listen.HTTP, OptionalHTTP: c.Listen.OptionalHTTP}, nil
	advisories := false
	for _, n := range core.all("acceptors", "acceptor") {
		name := n.one("name").checked(config.CheckName)
		l := config.Listener{Name: name, Protocol: config.Auto, Address: readURL(n)}
		if l.Address == "" {
			continue
		}
		if name == "" || name == "http" { // That name is the HTTP port's.
			l.Name = fmt.Sprintf("%s-%d", cmp.Or(name, "acceptor"), len(c.Listeners)+1)
		}
		readProtocols(n, &l)
		readAcceptorOptions(n, &l)
		advisories = n.one("supportAdvisory").flag(true) && l.Allows("openwire") || advisories
		if len(c.Listeners) == config.MaxListeners {
			n.refuse("the limit is %d acceptors", config.MaxListeners)
		} else if err := l.Clash(c.Listeners); err != nil {
			n.refuse("%v; give each acceptor a name and a port of its own", err)
		} else {
			c.Listeners = append(c.Listeners, l)
		}
	}
	c.Destinations.NoAdvisories = !advisories
	if len(c.Listeners) == 0 && t.Err() == nil {
		core.report(config.Risky, "there is no acceptor, so no client and no broker can connect")
	}
}

func readProtocols(n *node, l *config.Listener) {
	option := cmp.Or(n.one("protocols"), n.one("protocol"))
	names := javaconf.SplitList(strings.ToLower(option.text()))
	for _, name := range names {
		if !slices.Contains(config.Detectable, name) {
			option.refuse("%.40q is not one of: %s", name, strings.ToUpper(strings.Join(config.Detectable, ", ")))
			return
		}
	}
	if l.Only = strings.Join(names, ","); l.Only == "mqtt" {
		l.Protocol, l.Only = config.MQTT, ""
		return
	}
	switch {
	case !l.Allows("amqp") && !l.Allows("openwire") && !l.Allows("stomp") && !l.Allows("mqtt"):
		option.report(config.Unsupported, "Weft does not serve Core or HornetQ, so no client can connect to %s, only other brokers; "+
			"add AMQP to the list, and use the Qpid JMS client", l.Address)
	case l.Allows("core") || l.Allows("hornetq"):
		cmp.Or(option, n).report(config.Unsupported, "Weft serves AMQP, MQTT, OpenWire and STOMP, and not Core or HornetQ; move Core clients to Qpid JMS")
	}
}

func readAcceptorOptions(n *node, l *config.Listener) {
	l.Prefixes = destination.Prefixes{Anycast: n.one("anycastPrefix").text(), Multicast: n.one("multicastPrefix").text()}
	if limit := n.one("connectionsAllowed"); limit.text() == "0" {
		limit.refuse("0 admits nobody; remove the acceptor instead")
	} else {
		l.MaxConnections = int(max(0, limit.between(-1, math.MaxInt32, -1)))
	}
	if auto := n.one("autoStart"); !auto.flag(true) {
		auto.refuse("Weft opens every acceptor at start; remove this one to keep its port closed")
	}
	if option := n.one("saslMechanisms"); slices.Contains(javaconf.SplitList(strings.ToUpper(option.text())), "PLAIN") {
		option.report(config.Translated, "Weft offers PLAIN, and ANONYMOUS, which admits a client only if the login allows guests")
	} else {
		option.refuse("Weft logs clients in by their passwords; add PLAIN to the list once that will do")
	}
	l.TLS = readAcceptorTLS(n)
}

// connector is an address at which a broker is dialled.
type connector struct {
	at            *node
	name, address string
	tls           *config.TLS
	used          bool
}

// open reads the connector's options, which is left until it is known to be used.
func (c *connector) open() {
	if c.used {
		return
	}
	c.used, c.address = true, readURL(c.at)
	if err := config.CheckPeerAddress(c.address); err != nil && c.address != "" {
		c.at.refuse("%v", err)
	}
	if c.tls = readTLS(c.at); c.tls == nil {
		return
	}
	readTrustStore(c.at, c.tls)
	c.tls.ServerName = c.at.one("sniHost").text()
	if verify := c.at.one("verifyHost"); !verify.flag(true) {
		c.tls.AnyName = true
		verify.report(config.Risky, "any broker with a trusted certificate can pose as this one")
	}
}

// reachable reports whether other machines can tell this broker by the connector's address.
func (c *connector) reachable() bool {
	host, _, err := config.SplitAddress(c.address)
	return err == nil && config.Exposed(c.address) && !net.ParseIP(host).IsUnspecified()
}
