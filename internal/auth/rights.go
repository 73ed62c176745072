package auth

import (
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/message"
)

// Everyone is the group that each user belongs to.
const Everyone = "*"

// bridgeDemand is what a bridge subscribes to in order to learn of consumers.
const bridgeDemand = "ActiveMQ.Advisory.Consumer.>"

// Rights says which groups may use which destinations, in ActiveMQ's manner:
// every rule whose pattern covers a destination adds to the rights over it,
// and a destination that no rule covers is closed.
type Rights struct {
	Rules []Rule
	// Temporary holds the rights over temporary destinations. Nil opens them to all.
	Temporary *Grant
	// Addresses, if set, decides instead.
	Addresses *AddressRights
}

// Rule grants rights over the queues or topics that a pattern names. In the
// pattern, * stands for one level, and > for all that remain or for none.
type Rule struct {
	Pattern message.Address
	Grant
}

// Grant lists the groups that hold each right. Admin is the right to create and delete.
type Grant struct {
	Admin, Write, Read []string
}

func (g *Grant) gives(op Op, groups []string) bool {
	holders := [...][]string{Configure: g.Admin, Write: g.Write, Read: g.Read}[op]
	return slices.ContainsFunc(holders, func(holder string) bool { return holder == Everyone || slices.Contains(groups, holder) })
}

// AllowsBridge reports whether a member of groups could run an ActiveMQ
// network bridge. Nil rights restrict nobody.
func (r *Rights) AllowsBridge(groups []string) bool {
	return r == nil || r.of(groups).allows(Read, message.Address{Kind: message.Topic, Name: bridgeDemand})
}

// AllowsEverything reports whether a member of groups has each right over every queue and topic.
func (r *Rights) AllowsEverything(groups []string) bool {
	g := r.of(groups)
	return g.allowsAll(Configure) && g.allowsAll(Write) && g.allowsAll(Read)
}

// groupRights is what Rights leaves to one user.
type groupRights struct {
	patterns  [Read + 1][message.Topic + 1][]string
	temporary [Read + 1]bool
	addresses *addressRights
}

func (r *Rights) of(groups []string) *groupRights {
	g := new(groupRights)
	if r.Addresses != nil {
		g.addresses = r.Addresses.of(groups)
		return g
	}
	for op := Configure; op <= Read; op++ {
		g.temporary[op] = r.Temporary == nil || r.Temporary.gives(op, groups)
		for _, rule := range r.Rules {
			if kind := rule.Pattern.Kind; kind <= message.Topic && rule.gives(op, groups) {
				g.patterns[op][kind] = append(g.patterns[op][kind], rule.Pattern.Name)
			}
		}
	}
	return g
}

// allows needs the right over every member of a composite name.
func (g *groupRights) allows(op Op, a message.Address) bool {
	for name := range strings.SplitSeq(a.Name, ",") {
		member := message.ParseAddress(strings.TrimSpace(name))
		if bare, isQueue := strings.CutPrefix(member.Name, "queue://"); isQueue {
			member.Name = bare
		} else if member.Kind == message.Queue {
			member.Kind = a.Kind
		}
		if !g.allowsOne(op, member) {
			return false
		}
	}
	return true
}

func (g *groupRights) allowsOne(op Op, a message.Address) bool {
	if g.addresses != nil {
		return g.addresses.allows(op, a)
	}
	if op = op.coarse(); a.Kind == message.Queue {
		switch {
		case strings.HasPrefix(a.Name, "amq."): // Named by the broker, for one client.
			return g.temporary[op]
		case strings.Contains(a.Name, "://"): // The broker's own, such as a subscription: it may hold any topic's messages.
			return g.allowsAll(op)
		}
	}
	if a.Kind > message.Topic {
		return g.temporary[op]
	}
	return slices.ContainsFunc(g.patterns[op][a.Kind], func(pattern string) bool { return covers(pattern, a.Name) })
}

func (g *groupRights) allowsEvery(op Op, kind message.AddressKind) bool {
	if g.addresses != nil {
		return g.addresses.allowsEvery(op)
	}
	return slices.Contains(g.patterns[op][kind], ">")
}

func (g *groupRights) allowsAll(op Op) bool {
	return g.allowsEvery(op, message.Queue) && g.allowsEvery(op, message.Topic)
}

// covers reports whether pattern matches every destination that name does.
// Name may hold the wildcards of JMS and those of AMQP.
func covers(pattern, name string) bool {
	for patternLeft, nameLeft := true, true; patternLeft || nameLeft; {
		if !patternLeft {
			return false
		}
		var want, level string
		if want, pattern, patternLeft = strings.Cut(pattern, "."); want == ">" {
			return true
		}
		if !nameLeft {
			return false
		}
		level, name, nameLeft = strings.Cut(name, ".")
		if level == ">" || level == "#" || want != "*" && want != level {
			return false
		}
	}
	return true
}
