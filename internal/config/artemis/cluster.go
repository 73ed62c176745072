package artemis

import (
	"cmp"
	"maps"
	"math"
	"net"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/weftmq/weft/internal/config"
)

var balancings = map[string]config.Balancing{
	"ON_DEMAND": config.BalanceOnDemand, "STRICT": config.BalanceStrict, "OFF": config.BalanceOff, "OFF_WITH_REDISTRIBUTION": config.BalanceOffWithRedistribution,
}

// stockNames are those that "artemis create", its images and its operator give to every broker.
var stockNames = []string{"0.0.0.0", "localhost", "127.0.0.1", "broker", "amq-broker", "artemis"}

// cluster is what the cluster connections refer to.
type cluster struct {
	*translator
	connectors map[string]*connector
	groups     map[string]*group
}

// group is a discovery group.
type group struct {
	at   *node
	link config.Link // With no Discover if the group is of no use.
	used bool
}

func (t *translator) readCluster(core *node, settings []matched) {
	c := cluster{t, map[string]*connector{}, map[string]*group{}}
	for _, n := range core.all("connectors", "connector") {
		name := n.require("name").checked(config.CheckName)
		if first := c.connectors[name]; first != nil {
			n.refuse("the connector on line %d is called %q too; rename one", first.at.line, name)
		} else {
			c.connectors[name] = &connector{at: n, name: name}
		}
	}
	for _, n := range core.all("broadcast-groups", "broadcast-group") {
		c.readBroadcast(n)
	}
	for _, n := range core.all("discovery-groups", "discovery-group") {
		c.readDiscovery(n)
	}
	connections := core.all("cluster-connections", "cluster-connection")
	for _, n := range core.all("cluster-connections", "cluster-connection-uri") {
		if c.spellOut(n) {
			connections = append(connections, n)
		}
	}
	for _, n := range connections {
		c.readConnection(n)
	}
	c.readLogin(core, connections)
	c.readRedistribution(connections, settings)
	for _, unused := range c.connectors {
		if !unused.used {
			unused.at.dismiss(config.Meaningless, "no broadcast-group or cluster-connection uses %q", unused.name)
		}
	}
	for name, g := range c.groups {
		if !g.used {
			g.at.report(config.Meaningless, "no cluster-connection uses %q, so nothing listens to it", name)
		}
	}
	if err := config.CheckLinkTotals(t.Config.Links); err != nil {
		connections[0].report(config.Refused, "%v", err)
	}
}

// connector returns the one that a connector-ref names, or nil after a refusal.
func (c *cluster) connector(ref *node) *connector {
	found := c.connectors[ref.text()]
	if found == nil {
		ref.refuse("there is no connector %.80q; add it to <connectors>, or name one of those: %s", ref.text(), namesOf(c.connectors))
		return nil
	}
	if found.open(); found.address == "" {
		return nil
	}
	return found
}

func namesOf[T any](all map[string]T) string {
	names := slices.Sorted(maps.Keys(all))
	return cmp.Or(strings.Join(names[:min(len(names), 16)], ", "), "there are none")
}

// readGroup returns the IP:PORT of a broadcast or discovery group, or "".
func readGroup(n *node) (address, local string) {
	if file := n.one("jgroups-file"); file != nil {
		n.settled = true
		file.report(config.Unsupported, "Weft has no JGroups, so this group finds no brokers; use DNS instead: give the cluster-connection "+
			"static-connectors with one connector whose host name has every broker's address, such as a headless Kubernetes service")
		return "", ""
	}
	ip, port := n.require("group-address").checked(config.CheckGroupAddress), n.require("group-port").between(1, math.MaxUint16, 0)
	if local = n.one("local-bind-address").checked(config.CheckLocalAddress); ip == "" || port == 0 {
		return "", local
	}
	return net.JoinHostPort(ip, strconv.FormatInt(port, 10)), local
}

func (c *cluster) readBroadcast(n *node) {
	n.one("name").text()
	b := config.Broadcast{Period: n.one("broadcast-period").millis(), LocalPort: int(max(0, n.one("local-bind-port").between(-1, math.MaxUint16, -1)))}
	b.Group, b.LocalAddress = readGroup(n)
	refs := n.all("connector-ref")
	if len(refs) == 0 {
		n.report(config.Refused, "needs a connector-ref, to say which address it announces")
	}
	for i, ref := range refs {
		own := c.connector(ref)
		if i < len(refs)-1 {
			ref.report(config.Translated, "Artemis keeps only the last connector of an announcement, so Weft announces only that")
		}
		if own == nil || b.Group == "" || i < len(refs)-1 {
			continue
		}
		b.Address, b.Connector, b.TLS = own.address, own.name, own.tls != nil
		if err := b.CheckAnnounced(); err != nil {
			own.at.report(config.Risky, "%v (local-bind-address)", err)
		}
		if c.Config.Broadcasts = append(c.Config.Broadcasts, b); len(c.Config.Broadcasts) == config.MaxBroadcasts+1 {
			n.refuse("the limit is %d broadcast groups", config.MaxBroadcasts)
		}
	}
}

func (c *cluster) readDiscovery(n *node) {
	name, timeout := n.require("name").checked(config.CheckName), n.one("refresh-timeout")
	if first := c.groups[name]; first != nil {
		n.refuse("the group on line %d is called %q too; rename one", first.at.line, name)
		return
	}
	address, local := readGroup(n)
	g := &group{at: n, link: config.Link{Cluster: true, Hearing: config.Hearing{LocalAddress: local, RefreshTimeout: timeout.millis()}}}
	if c.groups[name] = g; address == "" {
		return
	}
	g.link.Discover = config.GroupURI(address)
	heard := len(c.Config.Broadcasts) == 0
	for _, b := range c.Config.Broadcasts {
		heard = heard || b.Group == address
		if err := config.CheckRefreshTimeout(g.link.Hearing.RefreshTimeout, b.Period); err != nil && b.Group == address {
			c.add(n.file, cmp.Or(timeout, n).line, "refresh-timeout", config.Refused, err.Error()+" (broadcast-period)")
		}
	}
	if !heard {
		n.report(config.Risky, "it listens to %s, and this broker broadcasts to %s; brokers with this file will not hear each other unless the two agree",
			address, c.Config.Broadcasts[0].Group)
	}
}

func (c *cluster) readConnection(n *node) {
	n.one("name").text()
	mode := cmp.Or(n.one("message-load-balancing").choice("ON_DEMAND", "STRICT", "OFF", "OFF_WITH_REDISTRIBUTION"), "ON_DEMAND")
	if former := n.one("forward-when-no-consumers"); former != nil {
		mode = map[bool]string{true: "STRICT", false: "ON_DEMAND"}[former.flag(false)]
		former.report(config.Translated, "it outranks message-load-balancing, as in Artemis, so the mode is %s", mode)
	}
	balance := config.Balance{Addresses: c.readAddressFilter(n.one("address")), Mode: balancings[mode]}
	own := cmp.Or(c.connector(n.require("connector-ref")), &connector{})
	static, ref := n.one("static-connectors"), n.one("discovery-group-ref")
	chain := static.one("allow-direct-connections-only").flag(false)
	// Artemis links to every broker that it hears of, so only in a chain is a hop one of Weft's links.
	limit := n.one("max-hops")
	hops := int(min(limit.between(0, math.MaxInt32, 1), config.MaxHops))
	if hops == 0 || chain {
		balance.MaxHops = &hops
	}
	if hops == 0 { // Older versions of "artemis create" write it.
		limit.report(config.Risky, "with 0 this broker forwards nothing, as in Artemis, so the cluster shares nothing; set it to 1")
	}
	switch {
	case static != nil && ref != nil:
		ref.refuse("cannot be used together with static-connectors; keep one")
	case ref != nil:
		c.joinGroup(ref.require("discovery-group-name"), own)
	case static != nil:
		c.joinList(static, own, chain)
		if !chain {
			c.Config.Advertise = cmp.Or(c.Config.Advertise, own.address)
		}
	default:
		c.Config.Advertise = cmp.Or(c.Config.Advertise, own.address)
		n.report(config.Translated, "it has no discovery-group-ref and no static-connectors, so it waits for other brokers to dial")
	}
	if c.Config.Balances = append(c.Config.Balances, balance); len(c.Config.Balances) == config.MaxClusterRules+1 {
		n.refuse("the limit is %d cluster connections", config.MaxClusterRules)
	}
	if c.Artemis.LoadBalancing == "" {
		c.Artemis.LoadBalancing, c.Artemis.Announces = mode, own.address
		c.nameApart(n, own)
	}
}

// nameApart gives a broker with a stock name one of its own. Artemis tells brokers apart by their data alone.
func (c *cluster) nameApart(n *node, own *connector) {
	// "artemis create" names a broker after its host, which several may share.
	if host, _, _ := config.SplitAddress(own.address); !slices.Contains(stockNames, c.Config.Name) && (host == "" || host != c.Config.Name) {
		return
	}
	if c.Config.Name = ""; own.reachable() && config.CheckName(own.address) == nil {
		c.Config.Name = own.address
	}
	n.report(config.Translated, "each broker of a cluster needs a name of its own, and others may have %q too; this broker goes by %s, unless you change <name>",
		c.Artemis.Name, cmp.Or(c.Config.Name, "its host's name and its identity"))
}

func (c *cluster) link(l config.Link) {
	if !slices.ContainsFunc(c.Config.Links, func(other config.Link) bool { return reflect.DeepEqual(other, l) }) {
		c.Config.Links = append(c.Config.Links, l)
	}
}

func (c *cluster) joinGroup(name *node, own *connector) {
	g := c.groups[name.text()]
	if g == nil {
		name.refuse("there is no discovery-group %.80q; add it to <discovery-groups>, or name one of those: %s", name.text(), namesOf(c.groups))
		return
	}
	if g.used = true; g.link.Discover != "" {
		g.link.TLS = own.tls
		c.link(g.link)
	}
}

func (c *cluster) joinList(static *node, own *connector, chain bool) {
	others := 0
	for _, ref := range static.all("connector-ref") {
		peer := c.connector(ref)
		if peer == nil || peer.address != own.address {
			others++
		}
		if peer != nil && peer.address != own.address && others <= config.MaxClusterRules {
			c.link(config.Link{Cluster: true, Address: peer.address, TLS: peer.tls, OneWay: chain})
		}
	}
	if others == 0 {
		static.report(config.Risky, "it names only this broker itself, so it dials nobody and shares nothing unless another broker dials it; "+
			"add a connector-ref for each of the others")
	}
}

func (c *cluster) readAddressFilter(n *node) []string {
	prefixes := n.list()
	if len(prefixes) > config.MaxClusterRules {
		n.refuse("has %d prefixes, and the limit is %d", len(prefixes), config.MaxClusterRules)
		return nil
	}
	included, shares := false, false
	for _, prefix := range prefixes {
		if err := config.CheckAddressPrefix(prefix); err != nil {
			n.refuse("%v", err)
		} else if strings.ContainsAny(prefix, "*#") {
			n.report(config.Risky, "%q is a prefix, in which * and # match only themselves; remove it, or the whole element to share every address", prefix)
		}
		included = included || prefix[0] != '!'
		for _, a := range c.model.Addresses {
			shares = shares || strings.HasPrefix(a.Name, prefix)
		}
	}
	if included && !shares {
		n.report(config.Risky, "no declared address starts with %q, so the cluster shares nothing unless clients make such addresses; "+
			"remove the element to share every address", strings.Join(prefixes, ","))
	}
	return prefixes
}

func (c *cluster) readLogin(core *node, connections []*node) {
	user, password := core.one("cluster-user"), core.one("cluster-password")
	login := config.NewClusterLogin(user.checked(config.CheckName), password.password())
	if len(connections) == 0 && (password == nil || login.Public()) {
		cmp.Or(user, password).report(config.Meaningless, "there is no cluster-connection and no password of your own, so no broker can join")
		return
	}
	c.Config.ClusterLogin = login
	if err := c.Config.CheckClusterLogin(); err != nil {
		at := cmp.Or(password, user, connections[0])
		c.add(at.file, at.line, "cluster-password", config.Refused, err.Error())
	}
}
