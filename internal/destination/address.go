package destination

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/selector"
	"github.com/weftmq/weft/internal/wildcard"
)

// Addressing is Artemis's address model.
//
// An address's multicast side is the topic of its name. Its queue q is the broker's
// queue "address::q", except that an anycast queue named like its address has just
// that name. So a queue's name alone decides its settings and who may use it.
type Addressing struct {
	Wildcards wildcard.Syntax
	Addresses []Address // Created in DefaultVHost at start.
	Settings  []AddressSetting
	Diverts   []Divert
}

// Address is a declared address. It has the sides whose flags are set.
type Address struct {
	Name               string
	Anycast, Multicast bool
	Queues             []AddressQueue
}

// AddressQueue is a declared queue. What it leaves nil comes from the address's settings.
type AddressQueue struct {
	Name                   string // No other address has a queue of this name.
	Multicast              bool
	Filter                 string
	Transient              bool
	Exclusive              *bool
	MaxConsumers, RingSize *int64 // Negative for no limit.
}

// Hint is the side of an address that a client asks for.
type Hint uint8

// The hints.
const (
	NoHint    Hint = iota
	Anycast        // One of the address's queues gets each message.
	Multicast      // Each of them does.
)

// Divert forwards what is sent to an address.
type Divert struct {
	Name, Address string // The address may have wildcards.
	To            []string
	Filter        string
	Exclusive     bool // What it forwards does not reach Address.
	// Routing is the side of To that gets the message, unless KeepsRouting leaves the sender's.
	Routing      Hint
	KeepsRouting bool
}

// QueueName returns the broker's name for a queue of the address.
func (a *Address) QueueName(q *AddressQueue) string {
	if q.Name == a.Name && !q.Multicast {
		return a.Name
	}
	return a.Name + wildcard.QueueSeparator + q.Name
}

// addressPart returns the address of a broker's queue.
func addressPart(queue string) string {
	address, _, _ := strings.Cut(queue, wildcard.QueueSeparator)
	return address
}

// CheckAddressName reports why name cannot be that of an address or of one of its queues.
func CheckAddressName(name string) error {
	if strings.Contains(name, ",") || strings.Contains(name, wildcard.QueueSeparator) {
		return fmt.Errorf("%w: %.80q must not hold :: or a comma", ErrInvalid, name)
	}
	return checkName(message.Address{Name: name})
}

// CheckFilter reports why text cannot be the filter of a queue or a divert.
func CheckFilter(text string) error {
	_, err := selector.Parse(text)
	return err
}

// Check returns what is wrong with the model.
func (m *Addressing) Check() error {
	problems := []error{m.Wildcards.Check()}
	note := func(what, name string, errs ...error) {
		if err := errors.Join(errs...); err != nil {
			problems = append(problems, fmt.Errorf("%s %q: %w", what, name, err))
		}
	}
	seen := map[[2]string]bool{}
	once := func(what, name string) {
		if seen[[2]string{what, name}] {
			note(what, name, errors.New("is declared twice"))
		}
		seen[[2]string{what, name}] = true
	}
	for _, a := range m.Addresses {
		once("address", a.Name)
		note("address", a.Name, CheckAddressName(a.Name))
		for _, q := range a.Queues {
			once("queue", q.Name)
			note("queue", q.Name, CheckAddressName(q.Name), checkName(message.Address{Name: a.QueueName(&q)}), CheckFilter(q.Filter))
		}
	}
	for _, d := range m.Diverts {
		note("divert", d.Name, CheckAddressName(d.Address), CheckFilter(d.Filter))
		for _, to := range d.To {
			note("divert", d.Name, checkTarget(message.Address{Name: to}))
		}
	}
	for _, s := range m.Settings {
		for name, value := range s.Values {
			note("address setting", s.Match, CheckSetting(name, value))
		}
	}
	return errors.Join(problems...)
}

// model is an Addressing made ready for lookups. It is immutable.
type model struct {
	syntax    wildcard.Syntax
	addresses map[string]*Address
	queues    map[string]*declaredQueue // By the name that clients know.
	settings  []settingRow              // The widest first.
	diverts   []divertRule
	// graveAffixes holds each prefix and suffix with which dead-letter and expiry queues are named.
	graveAffixes [][2]string
}

type declaredQueue struct {
	AddressQueue
	address, brokerName string
	filter              *selector.Selector
}

type divertRule struct {
	Divert
	from   wildcard.Pattern
	filter *selector.Selector
}

// compile returns nil for a nil Addressing. It passes over what Check reports.
func (m *Addressing) compile() *model {
	if m == nil {
		return nil
	}
	c := &model{syntax: m.Wildcards.Filled(), addresses: map[string]*Address{}, queues: map[string]*declaredQueue{}}
	for _, a := range m.Addresses {
		c.addresses[a.Name] = &a
		for _, q := range a.Queues {
			filter, _ := selector.Parse(q.Filter)
			c.queues[q.Name] = &declaredQueue{q, a.Name, a.QueueName(&q), filter}
		}
	}
	for _, s := range m.Settings {
		c.settings = append(c.settings, settingRow{s, c.syntax.Compile(s.Match)})
	}
	slices.SortStableFunc(c.settings, func(a, b settingRow) int { return c.syntax.Compare(b.Match, a.Match) })
	for _, row := range c.settings {
		s := c.settingsOf(row.Match) // With what the row inherits.
		for _, g := range [...]grave{s.deadLetters, s.expiries} {
			if affixes := [2]string{g.prefix, g.suffix}; g.ownQueue && !slices.Contains(c.graveAffixes, affixes) {
				c.graveAffixes = append(c.graveAffixes, affixes)
			}
		}
	}
	for _, d := range m.Diverts {
		filter, _ := selector.Parse(d.Filter)
		c.diverts = append(c.diverts, divertRule{d, c.syntax.Compile(d.Address), filter})
	}
	return c
}

// declared returns the declaration of a broker's queue, or nil.
func (m *model) declared(brokerName string) *declaredQueue {
	_, name, qualified := strings.Cut(brokerName, wildcard.QueueSeparator)
	if !qualified {
		name = brokerName
	}
	if q := m.queues[name]; q != nil && q.brokerName == brokerName {
		return q
	}
	return nil
}
