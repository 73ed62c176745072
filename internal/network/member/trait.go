package member

import "github.com/weftmq/weft/internal/network/routing"

// Traits is what a broker says of itself. One that predates them says nothing,
// and passes on what others say.
type Traits uint8

// The traits are sent between brokers.
const (
	TakesInquiries Traits = 1 << iota
	IsCell
)

// traitsKey is the key of a record whose kind is none of package demand's.
const traitsKey = "\x80"

// Declare publishes this broker's traits. Others remember them while it is absent.
func (m *Member) Declare(t Traits) error { return m.Routing.Set(traitsKey, []byte{byte(t)}, true) }

// TraitsOf returns what a broker has declared.
func (m *Member) TraitsOf(broker routing.BrokerID) Traits {
	if r := m.Routing.Record(broker, traitsKey); r != nil && len(r.Value) > 0 {
		return Traits(r.Value[0])
	}
	return 0
}
