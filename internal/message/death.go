package message

import "strings"

// Reason says why a queue gave a message up.
type Reason string

// The reasons, spelled as RabbitMQ's clients expect them.
const (
	Rejected      Reason = "rejected"
	Expired       Reason = "expired"
	MaxLength     Reason = "maxlen"
	DeliveryLimit Reason = "delivery_limit"
	Unroutable    Reason = "unroutable" // Its address had no queue. RabbitMQ has no such reason.
)

// MaxDeaths bounds a message's history. The oldest entries go first.
const MaxDeaths = 64

// Death records the times that one queue gave a message up for one reason.
type Death struct {
	Queue    string
	Reason   Reason
	Cause    string   // In the words of the consumer that rejected it, if it gave any.
	Exchange string   // Where the message had been published.
	Keys     []string // Its routing key and CC keys then.
	Count    int64
	Time     int64 // Of the first such death.
	TTL      int64 // The message's own time to live then, if Expired.
	HadTTL   bool
	First    bool // No other death came before this one.
	Moved    bool // An operator has moved the message since.
}

// The properties by which Artemis says where a dead letter was.
const (
	OriginalAddress = "_AMQ_ORIG_ADDRESS"
	OriginalQueue   = "_AMQ_ORIG_QUEUE"
)

// Origin returns the values of those two. A queue named address::queue belongs to that address.
func (d *Death) Origin() (address, queue string) {
	if address, queue, qualified := strings.Cut(d.Queue, "::"); qualified {
		return address, queue
	}
	if len(d.Keys) > 0 {
		address = d.Keys[0]
	}
	return address, d.Queue
}

// DeadLetter returns the message that takes m's place when queue gives it up.
// It shares m's bytes, and has no expiry, delay or duplicate key, any of which
// would make it die again. A nil key keeps the routing keys.
func (m *Message) DeadLetter(queue string, why Reason, exchange string, key *string, now int64) *Message {
	var was Extra
	if m.Extra != nil {
		was = *m.Extra
	}
	death := Death{
		Queue: queue, Reason: why, Exchange: m.Exchange, Keys: append([]string{m.Key}, was.CC...),
		Time: now, TTL: m.TTL, HadTTL: m.Expires, First: len(was.Deaths) == 0,
	}
	deaths := make([]Death, 1, len(was.Deaths)+1)
	for _, d := range was.Deaths {
		if d.Queue == queue && d.Reason == why {
			death = d
		} else if len(deaths) < MaxDeaths {
			deaths = append(deaths, d)
		}
	}
	death.Count, death.Moved = death.Count+1, false
	deaths[0] = death

	dead := *m
	dead.Exchange, dead.Time, dead.TTL, dead.Expires = exchange, now, 0, false
	dead.Extra = &Extra{Deaths: deaths, Group: was.Group, EndsGroup: was.EndsGroup, Schedule: Schedule{Occurrence: was.Schedule.Occurrence}}
	if key != nil {
		dead.Key = *key
	} else {
		dead.Extra.CC, dead.Extra.BCC = was.CC, was.BCC
	}
	return &dead
}

// Circles reports whether sending m to queue would close a loop in which no
// consumer or operator takes part, and which would therefore spin for ever.
func (m *Message) Circles(queue string) bool {
	for _, d := range m.Deaths() {
		if d.Reason == Rejected || d.Moved {
			return false
		}
		if d.Queue == queue {
			return true
		}
	}
	return len(m.Deaths()) >= MaxDeaths // A longer loop would have forgotten its start.
}
