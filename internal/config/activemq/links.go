package activemq

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/message"
)

func (t *translator) readLinks(broker *element) {
	t.Config.Links = nil
	for _, connectors := range broker.all("networkConnectors") {
		for _, connector := range connectors.all("networkConnector") {
			t.readNetworkConnector(connector)
			if err := config.CheckLinkTotals(t.Config.Links); err != nil {
				connectors.refuse("%v", err)
				return
			}
		}
	}
}

func (t *translator) readNetworkConnector(connector *element) {
	connector.attribute("name") // It only tells connectors apart.
	link := config.Link{
		User:     connector.attribute("userName").text(),
		Password: connector.attribute("password").password(),
		OneWay:   !connector.attribute("duplex").flag(false),
		MaxHops:  hopLimit(connector),
	}
	if (link.User == "") != (link.Password == "") && len(t.Refusals()) == 0 {
		connector.report(config.Refused, "needs both userName and password, or neither")
	}
	readFilters(connector, &link)
	uri := connector.require("uri")
	text, ok := uri.value(false)
	if !ok {
		return
	}
	links, err := t.linksTo(uri, text, link)
	if err != nil {
		connector.settled = true
		uri.refuse("%v", err)
	}
	t.Config.Links = append(t.Config.Links, links...)
}

func (a *attribute) remark(remarks []config.Remark) {
	for _, r := range remarks {
		a.report(r.Verdict, "%s", r.Reason)
	}
}

// linksTo returns copies of link for the brokers that a connector's URI names.
func (t *translator) linksTo(uri *attribute, text string, link config.Link) ([]config.Link, error) {
	if strings.HasPrefix(text, "multicast://") {
		link.Discover = text
		uri.remark(link.DiscoverRemarks())
		if slices.ContainsFunc(t.Config.Listeners, func(l config.Listener) bool { return l.Announce == text && l.TLS != nil }) {
			link.TLS = t.clientTLS(parseOptions(uri, "")) // The others will announce ssl:// too.
		}
		return []config.Link{link}, nil
	}
	scheme, members, query, err := splitComposite(text)
	if err != nil {
		return nil, err
	}
	if scheme == "masterslave" {
		members, query = []string{text}, ""
	} else if scheme != "static" {
		return nil, fmt.Errorf("%s: is not supported; list the brokers with static:(tcp://HOST:PORT,...)", scheme)
	}
	parseOptions(uri, query)
	if len(members) == 0 {
		uri.report(config.Meaningless, "it lists no broker")
	}
	var links []config.Link
	for _, member := range members {
		peer, err := t.linkTo(uri, member, link)
		if err == nil {
			links = append(links, peer)
			err = config.CheckLinkTotals(links)
		}
		if err != nil {
			return nil, err
		}
	}
	return links, nil
}

// linkTo reads one broker's address, or those of a broker and its standbys.
func (t *translator) linkTo(uri *attribute, text string, link config.Link) (config.Link, error) {
	members := []string{text}
	if scheme, inner, query, err := splitComposite(text); err == nil && (scheme == "failover" || scheme == "masterslave") {
		if members = inner; len(members) == 0 {
			return link, fmt.Errorf("%s: lists no broker", scheme)
		}
		parseOptions(uri, query)
	}
	for i, member := range members {
		at, err := parseEndpoint(uri, member)
		if err != nil {
			return link, fmt.Errorf("each broker %w", err)
		}
		protocol, secure, ok := protocolOf(at.scheme)
		if !ok || protocol != config.OpenWire && protocol != config.Auto {
			return link, fmt.Errorf("Weft links over tcp, nio and ssl, not %s", at.scheme) //nolint:staticcheck // It starts with a name.
		}
		if err := config.CheckPeerAddress(at.address); err != nil {
			return link, err
		}
		var tls *config.TLS
		if secure {
			tls = t.clientTLS(at.options)
		}
		switch {
		case i == 0:
			link.Address, link.TLS = at.address, tls
		case secure != (link.TLS != nil) || secure && *tls != *link.TLS:
			return link, errors.New("a broker and its standbys must have the same TLS settings")
		case !slices.Contains(link.Standby, at.address):
			link.Standby = append(link.Standby, at.address)
		}
		if err := config.CheckLinkTotals([]config.Link{link}); err != nil {
			return link, err
		}
	}
	return link, nil
}

// hopLimit is the lowest limit that is written: a message goes no further than
// the news of its consumer came. ActiveMQ's default of 1 is not applied.
func hopLimit(connector *element) int {
	both := connector.attribute("networkTTL")
	limit := 0
	for _, name := range []string{"messageTTL", "consumerTTL"} {
		a := connector.attribute(name)
		if a == nil {
			a = both
		}
		switch hops := int(min(a.number(-1), config.MaxHops)); {
		case hops == 0:
			a.refuse("0 lets nothing cross; remove the connector, or write -1 for no limit")
		case hops > 0 && (limit == 0 || hops < limit):
			limit = hops
		}
	}
	return limit
}

func readFilters(connector *element, link *config.Link) {
	dynamic, anyDynamic := filterPatterns(connector.all("dynamicallyIncludedDestinations"))
	staticLists := connector.all("staticallyIncludedDestinations")
	static, anyStatic := filterPatterns(staticLists)
	link.Exclude, _ = filterPatterns(connector.all("excludedDestinations"))
	if anyStatic {
		staticLists[0].report(config.Translated, "these may cross, but a message crosses only once the other side has its queue or a subscriber")
	}
	switch {
	case connector.attribute("staticBridge").flag(false):
		link.Include = static
	case anyDynamic:
		link.Include = splitList(strings.Join(slices.Concat(dynamic, static), ","))
	default:
		return
	}
	if len(link.Include) == 0 { // An empty list would let everything through.
		link.Exclude = []string{"#"}
	}
}

// filterPatterns turns lists of destinations into a link's patterns, and tells whether any was written.
func filterPatterns(lists []*element) (patterns []string, written bool) {
	for _, list := range lists {
		for _, e := range list.all("queue", "topic") {
			written = true
			for _, a := range e.destinations() {
				levels := strings.Split(a.Name, ".")
				if rest := slices.Index(levels, ">"); rest >= 0 {
					levels = append(levels[:rest], "#")
				}
				pattern := map[message.AddressKind]string{message.Queue: "queue:", message.Topic: "topic:"}[a.Kind] + strings.Join(levels, ".")
				if err := config.CheckName(pattern); err != nil {
					e.refuse("the name %v", err)
				} else if config.CheckLinkPattern(pattern) != nil {
					e.report(config.Meaningless, "in %q the wildcard is not a whole level, so in ActiveMQ too it stands for nothing", a.Name)
				} else {
					patterns = append(patterns, pattern)
				}
			}
		}
	}
	return splitList(strings.Join(patterns, ",")), written
}

// destinations returns what a <queue> or <topic> element names.
func (e *element) destinations() []message.Address {
	kind := message.Queue
	if e.name == "topic" {
		kind = message.Topic
	}
	e.attribute("id")
	name := e.attribute("name") // Spring's name for the bean, which people often use alone.
	if physical := e.attribute("physicalName"); physical != nil {
		name = physical
	}
	if name == nil {
		e.refuse("needs the attribute physicalName")
	}
	return name.addresses(kind)
}

// addresses reads a name that may be composite, and whose members may name their own kind.
func (a *attribute) addresses(kind message.AddressKind) []message.Address {
	text, ok := a.value(false)
	text, options, _ := strings.Cut(text, "?")
	if options != "" {
		a.report(config.Unsupported, "the options after ? are not applied; set them in the client")
	}
	var addresses []message.Address
	for _, name := range splitList(text) {
		address := message.Address{Kind: kind, Name: name}
		if bare, found := strings.CutPrefix(name, "queue://"); found {
			address = message.Address{Kind: message.Queue, Name: strings.TrimSpace(bare)}
		} else if bare, found := strings.CutPrefix(name, "topic://"); found {
			address = message.Address{Kind: message.Topic, Name: strings.TrimSpace(bare)}
		}
		if err := config.CheckDestinationPattern(address.Name); err != nil {
			a.refuse("%v", err)
			return nil
		}
		if address.Name != "" {
			addresses = append(addresses, address)
		}
	}
	if ok && len(addresses) == 0 {
		a.refuse("must not be empty")
	}
	return addresses
}
