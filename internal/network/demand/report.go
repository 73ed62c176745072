package demand

import "github.com/weftmq/weft/internal/network/routing"

// Holder is a broker that has a part of a queue, by its records. It may be absent.
type Holder struct {
	Owner     Peer
	Consumers Consumers
	Exclusive bool
}

// Holders returns all brokers that have a queue, this one too, whatever lies between them.
func (t *Table) Holders(n Name) (all []Holder) {
	for _, h := range t.standing(key{kind: kindPart, Name: n}) {
		if h.owner == t.Self || !n.private() {
			all = append(all, Holder{h.owner, t.consumersOf(h.owner, n), h.exclusive})
		}
	}
	return all
}

// SubjectOf returns what link filters see of a queue's messages.
func (t *Table) SubjectOf(n Name) routing.Subject {
	k := key{kind: kindPart, Name: n}
	if holders := t.holders(k); len(holders) > 0 {
		return t.recordSubject(k, holders[0])
	}
	return routing.Subject{Kind: routing.Queue, Name: n.Name}
}
