package selector

import (
	"hash/maphash"
	"math"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/message"
)

// Index narrows many filters down to the few that a message could match, in time
// that depends on how many names they compare and not on how many values.
//
// Each item is filed under values of which a message must have one. Only equality
// gives such values, and an item with none is a candidate for every message. The zero
// value is ready. Any number of goroutines may call Candidates while none changes it.
type Index[T comparable] struct {
	shelves map[subject]map[uint64]*shelf[T]
	others  shelf[T]
	filings map[T][]*filing[T]
}

// Terms is values of which a message must have at least one.
type Terms []term

type term struct {
	subject
	hash uint64
}

// subject is a header or a field.
type subject struct {
	name    string
	isField bool
	field   field
}

type shelf[T any] []*filing[T]

type filing[T any] struct {
	item  T
	term  term
	on    *shelf[T]
	slot  int
	leads bool // It is the item's first for its subject.
}

// maxSubjects bounds how often an item is a candidate for one message, which is once for each.
const maxSubjects = 4

var indexSeed = maphash.MakeSeed()

// hash is the same for values that can be equal, even by ConvertStrings. A boolean has none.
func (v value) hash() uint64 {
	const longestWord = len("infinity")
	if s := v.text; s != "" && (strings.IndexByte("0123456789+-.", s[0]) >= 0 || len(s) <= longestWord && strings.IndexByte("iInN", s[0]) >= 0) {
		v = v.like(integerValue(0)) // A failure allocates, so most text is spared the attempt.
	}
	if !v.isNumber() {
		return maphash.String(indexSeed, v.text)
	} else if f := v.asFloat(); f != 0 && !math.IsNaN(f) {
		return math.Float64bits(f)
	}
	return 0
}

// HeaderIs returns the Terms of a header that must have a value, or nil if an Index cannot file that.
func HeaderIs(name string, wanted any) Terms {
	_, isText := wanted.(string)
	if _, isInteger := message.Integer(wanted); !isText && !isInteger {
		return nil
	}
	return Terms{{subject{name: name}, valueOf(wanted).hash()}}
}

// Needs returns Terms that all hold of each message that s matches.
func (s *Selector) Needs() []Terms {
	if s == nil {
		return nil
	}
	return s.root.needs()
}

func (n *node) subject() subject { return subject{n.name, n.op == opField, n.field} }

func (n *node) needs() (all []Terms) {
	var some Terms
	switch n.op {
	case opAnd:
		for _, operand := range n.operands {
			all = append(all, operand.needs()...)
		}
		return all
	case opOr:
		for _, operand := range n.operands {
			needs := operand.needs()
			if len(needs) == 0 {
				return nil
			}
			some = append(some, needs[0]...)
		}
	case opIn:
		for member := range n.set {
			some = append(some, term{n.operands[0].subject(), textValue(member).hash()})
		}
	case opEqual:
		name, literal := n.operands[0], n.operands[1]
		if literal.isName() {
			name, literal = literal, name
		}
		if !name.isName() || literal.op != opLiteral || literal.isTruth() {
			return nil
		}
		some = Terms{{name.subject(), literal.literal.hash()}}
	default:
		return nil
	}
	return []Terms{some}
}

func (terms Terms) fewSubjects() bool {
	var subjects []subject
	for i := 0; i < len(terms) && len(subjects) <= maxSubjects; i++ {
		if !slices.Contains(subjects, terms[i].subject) {
			subjects = append(subjects, terms[i].subject)
		}
	}
	return len(subjects) <= maxSubjects
}

// Len returns the number of items.
func (x *Index[T]) Len() int { return len(x.filings) }

// Add files a new item under whichever of its needs the fewest others share.
func (x *Index[T]) Add(item T, needs []Terms) {
	if x.filings == nil {
		x.filings, x.shelves = map[T][]*filing[T]{}, map[subject]map[uint64]*shelf[T]{}
	}
	var best Terms
	fewest := math.MaxInt
	for _, terms := range needs {
		sharing := 0
		for _, t := range terms {
			if s := x.shelves[t.subject][t.hash]; s != nil {
				sharing += len(*s)
			}
		}
		if sharing < fewest && terms.fewSubjects() {
			best, fewest = terms, sharing
		}
	}
	if len(best) == 0 {
		x.file(item, term{}, &x.others, true)
	}
	var subjects []subject
	for _, t := range best {
		if x.shelves[t.subject] == nil {
			x.shelves[t.subject] = map[uint64]*shelf[T]{}
		}
		values := x.shelves[t.subject]
		if values[t.hash] == nil {
			values[t.hash] = new(shelf[T])
		}
		on, leads := values[t.hash], !slices.Contains(subjects, t.subject)
		if leads {
			subjects = append(subjects, t.subject)
		}
		if repeated := len(*on) > 0 && (*on)[len(*on)-1].item == item; !repeated {
			x.file(item, t, on, leads)
		}
	}
}

func (x *Index[T]) file(item T, t term, on *shelf[T], leads bool) {
	f := &filing[T]{item, t, on, len(*on), leads}
	*on, x.filings[item] = append(*on, f), append(x.filings[item], f)
}

// Remove takes an item out.
func (x *Index[T]) Remove(item T) {
	for _, f := range x.filings[item] {
		s, last := *f.on, len(*f.on)-1
		s[last].slot = f.slot
		s[f.slot], s[last] = s[last], nil
		if *f.on = s[:last]; last > 0 || f.on == &x.others {
			continue
		}
		if delete(x.shelves[f.term.subject], f.term.hash); len(x.shelves[f.term.subject]) == 0 {
			delete(x.shelves, f.term.subject)
		}
	}
	delete(x.filings, item)
}

// Candidates calls more, until that returns false, with each item that m may match,
// in no order and at most a few times. It reports whether it got to the end.
func (x *Index[T]) Candidates(m *message.Message, more func(T) bool) bool {
	e := evaluation{message: m}
	for s, values := range x.shelves {
		var v value
		if s.isField {
			v = e.field(&node{name: s.name, field: s.field})
		} else {
			v = e.header(s.name)
		}
		switch v.kind {
		case null, opaque:
		case boolean: // Any text can be converted to one.
			for _, on := range values {
				if slices.ContainsFunc(*on, func(f *filing[T]) bool { return f.leads && !more(f.item) }) {
					return false
				}
			}
		default:
			if on := values[v.hash()]; on != nil && !on.each(more) {
				return false
			}
		}
	}
	return x.others.each(more)
}

func (s *shelf[T]) each(more func(T) bool) bool {
	for _, f := range *s {
		if !more(f.item) {
			return false
		}
	}
	return true
}
