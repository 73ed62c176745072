package activemq

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/config"
)

// leastMessageBytes is the lowest message size limit that a broker works with.
const leastMessageBytes = 1 << 10

// protocolOf returns what a URI's scheme serves, and whether over TLS. Weft has one way of doing I/O, so nio says nothing.
func protocolOf(scheme string) (protocol config.Protocol, secure, ok bool) {
	first, rest, _ := strings.Cut(scheme, "+")
	protocol, ok = map[string]config.Protocol{
		"tcp": config.OpenWire, "nio": config.OpenWire, "ssl": config.OpenWire, "auto": config.Auto, "stomp": config.STOMP,
		"ws": config.WebSocket, "wss": config.WebSocket, "amqp": config.AMQP10, "mqtt": config.MQTT,
	}[first]
	secure = first == "ssl" || first == "wss" || strings.HasSuffix(rest, "ssl")
	return protocol, secure, ok && slices.Contains([]string{"", "nio", "ssl", "nio+ssl"}, rest)
}

func (t *translator) readListeners(broker *element) {
	c := &t.Config
	c.Listen, c.Listeners = config.Listen{HTTP: c.Listen.HTTP, OptionalHTTP: c.Listen.OptionalHTTP}, nil
	frameLimits := map[*element]int{}
	for _, connector := range broker.path("transportConnectors", "transportConnector") {
		l, options := t.readListener(connector)
		if options == nil {
			continue
		}
		if len(c.Listeners) == config.MaxListeners {
			connector.refuse("the limit is %d listeners", config.MaxListeners)
		} else if err := l.Clash(c.Listeners); err != nil {
			connector.refuse("%v", err)
		} else {
			c.Listeners = append(c.Listeners, l)
			limit := frameLimit(options.attribute("wireFormat.maxFrameSize"))
			c.Limits.MessageBytes = max(c.Limits.MessageBytes, limit)
			if l.Protocol != config.OpenWire {
				frameLimits[connector] = limit
			}
		}
	}
	for connector, limit := range frameLimits {
		if limit < c.Limits.MessageBytes {
			connector.report(config.Translated, "apart from OpenWire, all protocols share one limit on a message's size, so wireFormat.maxFrameSize rises to %d, as on another listener", c.Limits.MessageBytes)
		}
	}
	if len(c.Listeners) == 0 && len(t.Refusals()) == 0 {
		broker.report(config.Translated, "there is no transportConnector, so no client can connect")
	}
}

func frameLimit(a *attribute) int {
	limit := a.number(config.MaxMessageBytes)
	if limit > config.MaxMessageBytes {
		a.report(config.Unsupported, "Weft accepts messages of up to %d bytes", config.MaxMessageBytes)
	}
	return int(min(max(limit, leastMessageBytes), config.MaxMessageBytes))
}

// readListener returns no options if the connector yields no listener.
func (t *translator) readListener(connector *element) (l config.Listener, options *element) {
	name, uri := connector.attribute("name").checked(config.CheckName), connector.require("uri")
	text, ok := uri.value(false)
	if !ok {
		return l, nil
	}
	at, err := parseEndpoint(uri, text)
	if err != nil {
		uri.refuse("%v", err)
		return l, nil
	}
	protocol, secure, ok := protocolOf(at.scheme)
	if !ok {
		connector.settled = true
		if slices.Contains([]string{"vm", "http", "https", "udp", "multicast", "xmpp"}, at.scheme) {
			uri.report(config.Unsupported, "Weft has no %s transport, so this listener is not opened", at.scheme)
		} else {
			uri.refuse("%s is not one of ActiveMQ's transports", at.scheme)
		}
		return l, nil
	}
	if err := config.CheckListenAddress(at.address); err != nil {
		connector.settled = true
		uri.refuse("%v", err)
		return l, nil
	}
	if name == "" || name == "http" { // That name is the HTTP port's.
		name = fmt.Sprintf("%s-%d", cmp.Or(name, string(protocol)), len(t.Config.Listeners)+1)
	}
	l = config.Listener{Name: name, Protocol: protocol, Address: at.address}
	l.MaxConnections = int(min(max(at.options.attribute("maximumConnections").number(0), 0), math.MaxInt32))
	if a := connector.attribute("discoveryUri"); a != nil {
		if strings.HasPrefix(a.text(), "multicast://") {
			l.Announce = a.text()
			a.remark(l.AnnounceRemarks())
		} else {
			a.report(config.Unsupported, "Weft announces a listener only on multicast://")
		}
	}
	if secure {
		l.TLS = t.serverTLS(uri, at.options)
	}
	if protocol == config.Auto {
		l.Protocol, l.Only = narrowAuto(at.options.attribute("auto.protocols"))
	}
	if l.Protocol.SpeaksOpenWire() {
		l.OpenWire = readOpenWire(at.options)
	}
	return l, at.options
}

func readOpenWire(options *element) config.OpenWireOptions {
	offer := config.OpenWireOptions{
		MaxInactivity: options.attribute("wireFormat.maxInactivityDuration").timeout(),
		InitialDelay:  options.attribute("wireFormat.maxInactivityDurationInitalDelay").timeout(), // So ActiveMQ spells it.
		Loose:         !options.attribute("wireFormat.tightEncodingEnabled").flag(true),
		NoCache:       !options.attribute("wireFormat.cacheEnabled").flag(true),
	}
	if a := options.attribute("wireFormat.maxFrameSize"); a != nil {
		offer.MaxFrameBytes = int64(frameLimit(a))
	}
	if !options.attribute("useInactivityMonitor").flag(true) {
		offer.MaxInactivity = config.Never
	}
	return offer
}

// timeout reads milliseconds, of which none or fewer turn a timeout off.
func (a *attribute) timeout() time.Duration {
	if a == nil {
		return 0
	}
	if millis := a.number(0); millis > 0 {
		return max(time.Duration(min(millis, config.MostDuration.Milliseconds()))*time.Millisecond, config.LeastDuration)
	}
	return config.Never
}

// narrowAuto returns the protocol of an auto listener that may be limited to some, and those if they are several.
func narrowAuto(limit *attribute) (protocol config.Protocol, only string) {
	names, protocol := splitList(strings.ToLower(limit.text())), config.Auto
	var allowed []string
	for _, p := range []struct {
		name  string
		alone config.Protocol
	}{{"amqp", config.AMQP10}, {"mqtt", config.MQTT}, {"openwire", config.OpenWire}, {"stomp", config.STOMP}} {
		if slices.Contains(names, p.name) || p.alone == config.OpenWire && slices.Contains(names, "default") {
			allowed, protocol = append(allowed, p.name), p.alone
		}
	}
	if len(names) > 0 && len(allowed) == 0 {
		limit.refuse("names none of default, stomp, amqp and mqtt")
	} else if len(allowed) > 1 {
		return config.Auto, strings.Join(allowed, ",")
	}
	return protocol, ""
}
