package artemis

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/wildcard"
)

func (t *translator) readWildcards(core *node) {
	n := core.one("wildcard-addresses")
	syntax := wildcard.Syntax{Delimiter: n.one("delimiter").text(), SingleWord: n.one("single-word").text(), AnyWords: n.one("any-words").text()}
	if err := syntax.Check(); err != nil {
		n.refuse("%v", err)
		return
	}
	t.model.Wildcards = syntax
}

// addressBook gathers addresses, which may be written in several places.
type addressBook struct {
	model  *destination.Addressing
	places map[string]int
	queues map[string]*node
}

func (b *addressBook) address(name string) *destination.Address {
	if _, known := b.places[name]; !known {
		b.places[name], b.model.Addresses = len(b.model.Addresses), append(b.model.Addresses, destination.Address{Name: name})
	}
	return &b.model.Addresses[b.places[name]]
}

func (t *translator) readAddresses(core *node) {
	book := addressBook{&t.model, map[string]int{}, map[string]*node{}}
	for _, n := range core.all("addresses", "address") {
		a := book.address(n.require("name").checked(destination.CheckAddressName))
		for _, side := range slices.Concat(n.all("anycast"), n.all("multicast")) {
			multicast := side.name == "multicast"
			a.Anycast, a.Multicast = a.Anycast || !multicast, a.Multicast || multicast
			for _, q := range side.all("queue") {
				book.readQueue(a, q, multicast)
			}
		}
		if a.Anycast && len(a.Queues) > 0 && t.isWildcard(a.Name) {
			n.report(config.Unsupported, "a wildcard's anycast queues get nothing in Weft; make them multicast, or use a divert")
		}
	}
	for _, q := range core.all("queues", "queue") { // The form from before addresses had types.
		a := book.address(q.require("address").checked(destination.CheckAddressName))
		a.Multicast = true
		book.readQueue(a, q, true)
	}
}

func (t *translator) isWildcard(address string) bool {
	s := t.model.Wildcards.Filled()
	return slices.ContainsFunc(strings.Split(address, s.Delimiter), func(word string) bool { return word == s.SingleWord || word == s.AnyWords })
}

func (b *addressBook) readQueue(a *destination.Address, n *node, multicast bool) {
	q := destination.AddressQueue{
		Name: n.require("name").checked(destination.CheckAddressName), Multicast: multicast,
		Filter: readFilter(n), Transient: !n.one("durable").flag(true),
		MaxConsumers: n.one("max-consumers").limit(), RingSize: n.one("ring-size").limit(),
	}
	if exclusive := n.one("exclusive"); exclusive != nil {
		q.Exclusive = new(exclusive.flag(false))
	}
	if first := b.queues[q.Name]; first != nil {
		n.refuse("the queue %q is declared on line %d too; each needs a name of its own", q.Name, first.line)
		return
	}
	b.queues[q.Name], a.Queues = n, append(a.Queues, q)
}

func (n *node) limit() *int64 {
	if n == nil {
		return nil
	}
	return new(n.between(-1, math.MaxInt32, -1))
}

// coreIdentifiers are those of Artemis's own filters, which a JMS selector takes for absent properties.
var coreIdentifiers = regexp.MustCompile(`'(?:[^']|'')*'|\bAMQ(?:Priority|Timestamp|Expiration|Durable|Size|UserID|Address|GroupID)\b`)

var jmsIdentifiers = map[string]string{"AMQPriority": "JMSPriority", "AMQTimestamp": "JMSTimestamp", "AMQExpiration": "JMSExpiration", "AMQGroupID": "JMSXGroupID"}

func readFilter(of *node) string {
	filter := of.one("filter")
	if filter == nil {
		return ""
	}
	n := filter.require("string")
	text := coreIdentifiers.ReplaceAllStringFunc(n.text(), func(word string) string {
		if word[0] != '\'' && jmsIdentifiers[word] == "" {
			n.refuse("Weft's filters have no %s; use a property of the message, or a JMS header such as JMSDeliveryMode", word)
		}
		return cmp.Or(jmsIdentifiers[word], word)
	})
	if err := destination.CheckFilter(text); err != nil {
		n.refuse("%v", err)
	}
	return text
}

func (t *translator) readDiverts(core *node) {
	for _, n := range core.all("diverts", "divert") {
		routing, to := n.one("routing-type").choice("STRIP", "PASS", "ANYCAST", "MULTICAST"), n.require("forwarding-address")
		d := destination.Divert{
			Name: n.require("name").checked(config.CheckName), Address: n.require("address").checked(destination.CheckAddressName),
			To: to.list(), Filter: readFilter(n), Exclusive: n.one("exclusive").flag(false), KeepsRouting: routing == "PASS",
			Routing: map[string]destination.Hint{"ANYCAST": destination.Anycast, "MULTICAST": destination.Multicast}[routing],
		}
		if len(d.To) == 0 || slices.ContainsFunc(d.To, t.isWildcard) {
			to.refuse("must name one or more addresses, without wildcards")
		}
		if t.model.Diverts = append(t.model.Diverts, d); len(t.model.Diverts) == config.MaxAddressRules+1 {
			n.refuse("the limit is %d diverts", config.MaxAddressRules)
		}
	}
}

// matched is an address-setting and its match.
type matched struct {
	*node
	match string
}

// formerNames are the spellings from before Artemis 2, which the present ones outrank.
var formerNames = map[string]string{"auto-create-queues": "auto-create-jms-queues", "auto-create-addresses": "auto-create-jms-topics"}

// readAddressSettings returns the settings, the most specific first, for the cluster to read its own from.
func (t *translator) readAddressSettings(core *node) (all []matched) {
	for _, n := range core.all("address-settings", "address-setting") {
		s := destination.AddressSetting{Match: n.require("match").checked(config.CheckName), Values: map[string]any{}}
		if len(all) == config.MaxAddressRules {
			n.refuse("the limit is %d address settings", config.MaxAddressRules)
			continue
		}
		if i := slices.IndexFunc(all, func(m matched) bool { return m.match == s.Match }); i >= 0 {
			n.dismiss(config.Risky, "line %d has the match %q too, and Artemis and Weft use only that; merge the two", all[i].line, s.Match)
			continue
		}
		for _, k := range destination.SettingKeys {
			former := n.one(formerNames[k.Name])
			if written := cmp.Or(n.one(k.Name), former); written != nil {
				former.dismiss("", "")
				s.Values[k.Name] = readSetting(written, k)
			}
		}
		all, t.model.Settings = append(all, matched{n, s.Match}), append(t.model.Settings, s)
	}
	slices.SortStableFunc(all, func(a, b matched) int { return t.model.Wildcards.Compare(a.match, b.match) })
	return all
}

func readSetting(n *node, k destination.SettingKey) (value any) {
	switch k.Kind {
	case destination.TextSetting:
		if value = n.text(); k.Choices != nil {
			value = strings.ToLower(n.text())
		}
	case destination.FlagSetting:
		value = n.flag(false)
	case destination.FactorSetting:
		factor, err := strconv.ParseFloat(n.text(), 64)
		if value = factor; err != nil {
			n.refuse("%.40q is not a number like 1.5", n.text())
		}
	case destination.BytesSetting:
		value = n.size(-1)
	default:
		value = n.between(-1, mostBytes, -1)
	}
	switch err := destination.CheckSetting(k.Name, value); {
	case err != nil:
		n.refuse("%v", err)
	case value == "drop" && k.Choices != nil:
		n.report(config.Translated, "a message that does not fit is refused as with FAIL, so a producer that waits for an answer is told")
	case k.Name == "id-cache-size" && value == int64(0):
		n.report(config.Unsupported, "Weft always detects duplicates")
	}
	return value
}
