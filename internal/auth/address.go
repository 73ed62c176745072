package auth

import (
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/wildcard"
)

// The finer rights of AddressRights. AllowsAddress alone takes them. For a user
// with other rights, Browse is Read and the rest are Configure.
const (
	Browse Op = Read + 1 + iota
	CreateAddress
	CreateDurableQueue
	DeleteDurableQueue
	CreateNonDurableQueue
)

// AddressOps names the rights that an AddressRule can grant, as broker.xml does.
var AddressOps = map[string]Op{
	"send": Write, "consume": Read, "browse": Browse, "createAddress": CreateAddress,
	"createDurableQueue": CreateDurableQueue, "deleteDurableQueue": DeleteDurableQueue, "createNonDurableQueue": CreateNonDurableQueue,
}

// AddressRights says which roles may use which addresses, in Artemis's manner:
// the most specific rule that matches decides alone, and with none an address is closed.
type AddressRights struct {
	Wildcards wildcard.Syntax
	Rules     []AddressRule
	// TemporaryNamespace, if set, is the word before a temporary destination's name when it is matched.
	TemporaryNamespace string
}

// AddressRule grants rights over the addresses that Match names, or over one address::queue.
type AddressRule struct {
	Match string
	Roles map[Op][]string
}

// addressRights is what AddressRights leaves to one user.
type addressRights struct {
	syntax    wildcard.Syntax
	namespace string
	rules     []addressGrant // The most specific first.
	queues    map[string]opSet
}

type addressGrant struct {
	pattern wildcard.Pattern
	words   []string
	ops     opSet
}

type opSet uint16

func (s opSet) has(op Op) bool { return s&(1<<op) != 0 }

func (r *AddressRights) of(roles []string) *addressRights {
	a := &addressRights{syntax: r.Wildcards.Filled(), queues: map[string]opSet{}}
	if r.TemporaryNamespace != "" {
		a.namespace = r.TemporaryNamespace + a.syntax.Delimiter
	}
	for _, rule := range slices.SortedStableFunc(slices.Values(r.Rules), func(x, y AddressRule) int { return a.syntax.Compare(x.Match, y.Match) }) {
		var ops opSet
		for op, holders := range rule.Roles {
			if slices.ContainsFunc(holders, func(role string) bool { return slices.Contains(roles, role) }) {
				ops |= 1 << op
			}
		}
		if ops.has(CreateDurableQueue) && ops.has(DeleteDurableQueue) { // AMQP 0-9-1 has one right for both.
			ops |= 1 << Configure
		}
		if strings.Contains(rule.Match, wildcard.QueueSeparator) {
			a.queues[rule.Match] = ops
		} else {
			a.rules = append(a.rules, addressGrant{a.syntax.Compile(rule.Match), a.syntax.Words(rule.Match), ops})
		}
	}
	return a
}

func (r *addressRights) allows(op Op, a message.Address) bool {
	switch {
	case a.Kind > message.Topic || a.Kind == message.Queue && strings.HasPrefix(a.Name, "amq."):
		if op == Configure {
			op = CreateNonDurableQueue
		}
		return r.allowsName(op, r.namespace+a.Name)
	case strings.Contains(a.Name, "://"): // The broker's own, which may hold any address's messages.
		return r.allowsEvery(op)
	case a.Kind == message.Topic && op == Read && announcesTemporaries(a.Name):
		return true
	case a.Kind == message.Topic && op != Write:
		return r.allowsPattern(op, a.Name)
	case a.Kind == message.Topic:
		return r.allowsName(op, a.Name)
	}
	address, queue, qualified := strings.Cut(a.Name, wildcard.QueueSeparator)
	if !qualified {
		queue = address
	}
	if ops, own := r.queues[address+wildcard.QueueSeparator+queue]; own && (qualified || op != Write) {
		return ops.has(op)
	}
	return r.allowsName(op, address)
}

func (r *addressRights) allowsName(op Op, address string) bool {
	i := slices.IndexFunc(r.rules, func(g addressGrant) bool { return g.pattern.Matches(address) })
	return i >= 0 && r.rules[i].ops.has(op)
}

func (r *addressRights) allowsEvery(op Op) bool {
	return r.allowsWords(op, []string{r.syntax.AnyWords})
}

// allowsPattern takes a topic that may have the wildcards of Artemis, of JMS or of AMQP 0-9-1.
func (r *addressRights) allowsPattern(op Op, topic string) bool {
	s, levels := r.syntax, strings.Split(topic, ".")
	for i, level := range levels {
		native, wild := map[string]string{"*": s.SingleWord, "#": s.AnyWords, ">": s.AnyWords}[level]
		if wild && s.Delimiter != "." { // It can stand for words that the rules tell apart.
			return r.allowsEvery(op)
		} else if wild {
			levels[i] = native
		}
	}
	words := strings.Split(strings.Join(levels, "."), s.Delimiter)
	if !slices.Contains(words, s.SingleWord) && !slices.Contains(words, s.AnyWords) {
		return r.allowsName(op, topic)
	}
	return r.allowsWords(op, words)
}

// allowsWords needs the right in each rule that could decide for a match of the
// pattern, so that a wildcard never reads what a narrower rule protects.
func (r *addressRights) allowsWords(op Op, pattern []string) bool {
	for _, g := range r.rules {
		overlaps, covers := r.syntax.Relate(g.words, pattern)
		if covers || overlaps && !g.ops.has(op) {
			return g.ops.has(op)
		}
	}
	return false
}

// coarse returns the one of RabbitMQ's and ActiveMQ's three rights that stands for op.
func (op Op) coarse() Op {
	switch {
	case op == Browse:
		return Read
	case op > Browse:
		return Configure
	}
	return op
}
