package demand

import (
	"encoding/binary"
	"slices"

	"github.com/weftmq/weft/internal/binenc"
)

const (
	// maxConsumers bounds what one record may claim, so that sums cannot overflow.
	maxConsumers = 1 << 24

	// MaxSelectorBytes bounds the selectors in a part's record. Past it the part
	// says that it takes everything; its lanes still carry only what is selected.
	MaxSelectorBytes = 64 << 10
)

// Consumers describes the consumers of one part or of several.
type Consumers struct {
	Count     int
	Bridged   int      // Those that stand for another vendor's broker.
	Exclusive bool     // One refuses all others.
	Sole      bool     // One makes all others stand by.
	Selectors []string // In order. Nil if one takes everything, or there is none.
}

// SetConsumers reports the consumers of a local queue.
func (t *Table) SetConsumers(n Name, c Consumers) {
	k := key{kind: kindConsumers, Name: n}
	if _, shared := t.localPart(n); !shared || c.Count == 0 {
		t.retract(k)
		return
	}
	t.stay(n)
	body := binary.AppendUvarint(nil, uint64(c.Bridged))
	selectors := binenc.AppendStrings(nil, c.Selectors)
	if len(selectors) > MaxSelectorBytes {
		selectors = binenc.AppendStrings(nil, nil)
	}
	t.publish(k, record{number: uint64(c.Count), body: string(append(body, selectors...)), exclusive: c.Exclusive, sole: c.Sole})
}

func decodeConsumers(from record) (Consumers, error) {
	r := binenc.NewReader([]byte(from.body))
	c := Consumers{Count: int(min(from.number, maxConsumers)), Exclusive: from.exclusive, Sole: from.sole}
	c.Bridged, c.Selectors = int(min(r.Uvarint(), uint64(c.Count))), r.Strings()
	if !slices.IsSorted(c.Selectors) {
		r.Fail(binenc.ErrMalformed)
	}
	return c, r.End()
}

func (t *Table) consumersOf(owner Peer, n Name) (c Consumers) {
	if r, ok := t.lookup(owner, key{kind: kindConsumers, Name: n}); ok {
		c, _ = decodeConsumers(r) // It was checked when it came.
	}
	return c
}

func (c *Consumers) add(more Consumers) {
	switch {
	case more.Count == 0:
	case c.Count > 0 && c.Selectors == nil || more.Selectors == nil:
		c.Selectors = nil
	default:
		all := slices.Concat(c.Selectors, more.Selectors)
		slices.Sort(all)
		c.Selectors = slices.Compact(all)
	}
	c.Count, c.Bridged = c.Count+more.Count, c.Bridged+more.Bridged
	c.Exclusive, c.Sole = c.Exclusive || more.Exclusive, c.Sole || more.Sole
}

func (c Consumers) equal(d Consumers) bool {
	return c.Count == d.Count && c.Bridged == d.Bridged && c.Exclusive == d.Exclusive && c.Sole == d.Sole &&
		slices.Equal(c.Selectors, d.Selectors)
}

// alone reports whether one of the consumers will not share the queue.
func (c Consumers) alone() bool { return c.Exclusive || c.Sole }
