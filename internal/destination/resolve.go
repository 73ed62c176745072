package destination

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/wildcard"
)

// Prefixes is a listener's anycastPrefix and multicastPrefix. Each may be a list with commas.
type Prefixes struct{ Anycast, Multicast string }

// Cut takes the longest prefix off address, and returns the side that it stands for.
func (p Prefixes) Cut(address string) (name string, hint Hint) {
	name = address
	if p == (Prefixes{}) {
		return name, NoHint
	}
	for side, list := range [...]string{Anycast: p.Anycast, Multicast: p.Multicast} {
		for prefix := range strings.SplitSeq(list, ",") {
			if rest, found := strings.CutPrefix(address, strings.TrimSpace(prefix)); found && len(rest) < len(name) {
				name, hint = rest, Hint(side)
			}
		}
	}
	return name, hint
}

// Strip is Cut for a protocol whose destinations always have a kind.
func (p Prefixes) Strip(a message.Address) message.Address {
	if name, hint := p.Cut(a.Name); hint != NoHint && !isTemporary(a) {
		return message.Address{Kind: hint.kind(), Name: name}
	}
	return a
}

// Meant is Resolve for such a protocol. Its clients write any address::queue as a
// queue, so one that has to be made is on the side that the address has, as in Artemis.
func (c *Conn) Meant(a message.Address, prefixes Prefixes) message.Address {
	if c.space.host.model != nil && a.Kind == message.Queue && strings.Contains(a.Name, wildcard.QueueSeparator) && !strings.Contains(a.Name, ",") {
		if resolved, err := c.Resolve(a.Name, NoHint, prefixes, false); err == nil { // Otherwise its use says what is wrong.
			return resolved
		}
	}
	return prefixes.Strip(a)
}

func (h Hint) kind() message.AddressKind {
	if h == Multicast {
		return message.Topic
	}
	return message.Queue
}

// ByAddress reports whether Artemis's address model is in force.
func (h *Host) ByAddress() bool { return h.model != nil }

// question is what Resolve was asked, and when.
type question struct {
	address  string
	hint     Hint
	prefixes Prefixes
	sending  bool
	changes  uint64
}

// Resolve returns the destination that a client means by address, for Producer,
// Subscribe or Browse. A prefix outranks the hint, and so does the like of topic://.
// With neither, an address is a queue; but under Artemis's model it is what has
// been declared or created, or else of its default type. It creates nothing, and
// is cheap enough to call for each message.
func (c *Conn) Resolve(address string, hint Hint, prefixes Prefixes, sending bool) (message.Address, error) {
	asked := question{address, hint, prefixes, sending, c.space.losses.Load()}
	if asked == c.asked && address != "" {
		return c.answer, nil
	}
	name, side := prefixes.Cut(address)
	a := message.ParseAddress(name)
	if bare, found := strings.CutPrefix(name, "queue://"); found {
		a.Name, side = bare, Anycast
	} else if a.Kind == message.Topic {
		side = Multicast
	}
	if !isTemporary(a) {
		a = c.space.resolve(a.Name, cmp.Or(side, hint), sending)
	}
	if _, err := Split(a); err != nil {
		return a, err
	}
	c.asked, c.answer = asked, a
	return a, nil
}

func (s *space) resolve(name string, hint Hint, sending bool) message.Address {
	m := s.host.model
	if m == nil || hint != NoHint {
		return message.Address{Kind: hint.kind(), Name: name}
	}
	address, _, qualified := strings.Cut(name, wildcard.QueueSeparator)
	declared := cmp.Or(m.addresses[address], &Address{})
	anycast := declared.Anycast || s.own.QueueExists(address) || len(s.members.of(address)) > 0
	switch {
	case anycast && declared.Multicast && sending && !qualified:
		return message.Address{Name: name + "," + message.Address{Kind: message.Topic, Name: name}.String()}
	case anycast:
		hint = Anycast
	case declared.Multicast:
		hint = Multicast
	case m.queueCalled(name) != name:
		hint = Anycast
	default:
		settings := m.settingsOf(address)
		if hint = Multicast; settings.addressType == "anycast" || !sending && settings.queueType == "anycast" {
			hint = Anycast
		}
	}
	return message.Address{Kind: hint.kind(), Name: name}
}

// queueCalled returns the broker's name for a queue that a client names without its address.
func (m *model) queueCalled(name string) string {
	if q := m.queues[name]; q != nil {
		return q.brokerName
	}
	if g := m.graveWithQueue(name); g != "" {
		return g + wildcard.QueueSeparator + name
	}
	return name
}

// graveWithQueue returns the dead-letter or expiry address at which a queue of this name is made, or "".
func (m *model) graveWithQueue(name string) string {
	for _, affixes := range m.graveAffixes {
		address := strings.TrimSuffix(strings.TrimPrefix(name, affixes[0]), affixes[1])
		if address == name {
			continue
		}
		s := m.settingsOf(address)
		for _, g := range [...]grave{s.deadLetters, s.expiries} {
			if g.ownQueue && g.address != "" && g.address != name && g.prefix+address+g.suffix == name {
				return g.address
			}
		}
	}
	return ""
}

// namedQueue is the one queue that a name stands for.
type namedQueue struct {
	queue     string // As the broker knows it.
	multicast bool   // If it has to be made.
}

// qualified returns the queue that a names as address::queue, if it does.
func (m *model) qualified(a message.Address) (q namedQueue, ok bool, err error) {
	address, name, ok := strings.Cut(a.Name, wildcard.QueueSeparator)
	if !ok || isTemporary(a) {
		return q, false, nil
	}
	if err := cmp.Or(CheckAddressName(address), CheckAddressName(name)); err != nil {
		return q, true, err
	}
	if d := m.queues[name]; d != nil && d.address != address {
		return q, true, fmt.Errorf("%w: the queue %q belongs to the address %q, not to %q", ErrInvalid, name, d.address, address)
	} else if d != nil {
		return namedQueue{d.brokerName, d.Multicast}, true, nil
	}
	q = namedQueue{a.Name, a.Kind == message.Topic}
	if declared := m.addresses[address]; declared != nil && declared.Anycast != declared.Multicast {
		q.multicast = declared.Multicast
	}
	if !q.multicast && name == address {
		q.queue = address
	}
	return q, true, nil
}
