package demand

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/network/transfer"
)

// A broker that leaves says so in a record, and the others stop sending to it. It
// finds an heir for each of its estates. The heir copies the estate's bindings from
// the leaver's records, and is then given all its messages.

// The numbers of a kindLeaving record.
const (
	stageLeaving = iota + 1
	stageGone    // It holds nothing, and is to be forgotten once it is out of reach.
)

var leavingKey = key{kind: kindLeaving}

// Estate is a queue with the bindings to it, or an exchange with those from it to
// other exchanges.
type Estate struct {
	Name
	Exchange bool
}

func (e Estate) key() key {
	if e.Exchange {
		return key{kind: kindExchange, Name: e.Name}
	}
	return key{kind: kindPart, Name: e.Name}
}

// Bequest is what an heir must declare.
type Bequest struct {
	Estate
	Spec      string            // Of a queue.
	Exchanges map[string]string // Specs by name.
	Bindings  []Binding
}

// Leave tells the others to send nothing more here.
func (t *Table) Leave() {
	t.publish(leavingKey, record{number: stageLeaving})
	t.touchParts()
}

// Stay takes Leave back, before anything is bequeathed.
func (t *Table) Stay() {
	t.retract(leavingKey)
	t.touchParts()
}

func (t *Table) touchParts() {
	for n := range t.queues {
		t.touch(key{kind: kindPart, Name: n})
	}
}

// Depart tells the others to forget this broker when its links have closed.
func (t *Table) Depart() { t.publish(leavingKey, record{number: stageGone, durable: true}) }

// Leaving reports whether a broker has said that it leaves.
func (t *Table) Leaving(id Peer) bool {
	_, ok := t.lookup(id, leavingKey)
	return ok
}

// Departed lists the brokers that have left, and are not yet forgotten.
func (t *Table) Departed() (ids []Peer) {
	for _, h := range t.holders(leavingKey) {
		if h.number == stageGone && h.owner != t.Self && !t.peer(h.owner).reachable {
			ids = append(ids, h.owner)
		}
	}
	return ids
}

// Estates lists, in order, what this broker would have to leave to others. An
// outbox counts only if it holds messages.
func (t *Table) Estates(holds func(transfer.SourceID) bool) (estates []Estate) {
	for k := range t.facts {
		own, ok := t.lookup(t.Self, k)
		switch e := (Estate{k.Name, k.kind == kindExchange}); {
		case !ok:
		case k.kind == kindPart && !own.exclusive && !k.private(),
			k.kind == kindExchange && (!strings.HasPrefix(k.Name.Name, "amq.") || len(t.bindingsIn(e, t.Self)) > 0):
			estates = append(estates, e)
		}
	}
	for n, q := range t.queues {
		if _, shared := t.localPart(n); !shared && slices.ContainsFunc(q.outboxes, func(o *outboxState) bool { return holds(o.ID) }) {
			estates = append(estates, Estate{Name: n})
		}
	}
	slices.SortStableFunc(estates, func(a, b Estate) int {
		return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Name.Name, b.Name.Name), cmp.Compare(a.key().kind, b.key().kind))
	})
	return estates
}

// bindingsIn returns the keys of one broker's bindings in an estate.
func (t *Table) bindingsIn(e Estate, owner Peer) []key {
	set, target := t.bindingsTo[e.Name], ToQueue
	if set == nil {
		return nil
	}
	if e.Exchange {
		target = ToExchange
	}
	return slices.DeleteFunc(set.Keys(), func(k key) bool {
		r, ok := t.lookup(owner, k)
		return !ok || k.binding(r.body).Target != target
	})
}

// Heirs lists the brokers that could take an estate, best first: those that have
// it with consumers, those that have it, and then the rest.
func (t *Table) Heirs(e Estate) []Peer {
	heirs := slices.DeleteFunc(t.peers.Keys(), func(id Peer) bool { return !t.mayInherit(e, id) })
	merit := func(id Peer) int {
		if _, has := t.lookup(id, e.key()); !has {
			return 0
		}
		return 1 + min(1, t.consumersOf(id, e.Name).Count)
	}
	slices.SortFunc(heirs, func(a, b Peer) int {
		return cmp.Or(cmp.Compare(merit(b), merit(a)), cmp.Compare(lot(e.Name, a), lot(e.Name, b)))
	})
	return heirs
}

func (t *Table) mayInherit(e Estate, id Peer) bool {
	if _, ok := t.Routes.FarPath(id, t.Destination(e.Name, transfer.Give).Subject()); !ok || t.Leaving(id) {
		return false
	}
	theirs, has := t.lookup(id, e.key())
	if !has || e.Exchange {
		return true
	}
	durable := slices.ContainsFunc(t.holders(e.key()), func(h holder) bool { return h.durable })
	return !theirs.exclusive && (theirs.durable || !durable) && !t.buried(e.key(), holder{id, theirs})
}

// Inherited reports whether a broker's records show all of an estate.
func (t *Table) Inherited(e Estate, heir Peer) bool {
	_, has := t.lookup(heir, e.key())
	return has && t.mayInherit(e, heir) && !slices.ContainsFunc(t.bindingsIn(e, t.Self), func(k key) bool {
		_, bound := t.lookup(heir, k)
		return !bound
	})
}

// Bequeath sends all of a queue's messages here to a broker that has Inherited it.
func (t *Table) Bequeath(n Name, heir Peer) {
	t.heirs[n] = heir
	t.touch(key{kind: kindPart, Name: n})
}

// give points a source at its queue's heir, and reports whether there is one.
func (t *Table) give(n Name, id transfer.SourceID) bool {
	heir, ok := t.heirs[n]
	if ok {
		t.Lanes.SetTargets(id, t.Destination(n, transfer.Give), slices.DeleteFunc([]Peer{heir}, t.Leaving))
	}
	return ok
}

// BequestOf reads an estate from a broker's records. For a queue of which that
// broker has only an outbox, any part's spec will do.
func (t *Table) BequestOf(e Estate, from Peer) (b Bequest, known bool) {
	b = Bequest{Estate: e, Exchanges: map[string]string{}}
	addExchange := func(name string) {
		if r, ok := t.lookup(from, key{kind: kindExchange, Name: Name{e.VHost, name}}); ok {
			b.Exchanges[name] = r.body
		}
	}
	for _, k := range t.bindingsIn(e, from) {
		r, _ := t.lookup(from, k)
		binding := k.binding(r.body)
		b.Bindings = append(b.Bindings, binding)
		if addExchange(binding.Source); e.Exchange {
			addExchange(binding.Name)
		}
	}
	if e.Exchange {
		addExchange(e.Name.Name)
		return b, len(b.Exchanges) > 0
	}
	for _, h := range t.standing(e.key()) {
		if !h.exclusive && (b.Spec == "" || h.owner == from) {
			b.Spec = h.body
		}
	}
	return b, b.Spec != ""
}
