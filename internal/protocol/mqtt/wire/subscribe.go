package wire

import (
	"fmt"
	"iter"
	"strings"
)

// SharePrefix starts the filter of a shared subscription.
const SharePrefix = "$share/"

// Options is the byte that follows a filter in a SUBSCRIBE.
type Options uint8

// The flags beside the QoS. Without either of the last two, each SUBSCRIBE brings the retained messages.
const (
	NoLocal Options = 4 << iota
	RetainAsPublished
	RetainedIfNew
	RetainedNever
)

// QoS returns the highest QoS that the client wants.
func (o Options) QoS() uint8 { return uint8(o & 3) }

// Filters is a SUBSCRIBE or an UNSUBSCRIBE.
type Filters struct {
	ID             uint16
	SubscriptionID uint32 // Zero if there is none.

	list reader
}

// ParseFilters reads either.
func ParseFilters(p Packet, v Version) (f Filters, err error) {
	r, allowed := p.reader(), anywhere
	if r.of == Subscribe {
		allowed = inSubscribe
	}
	f.ID, f.SubscriptionID = r.id(), r.properties(v, allowed).Number(SubscriptionID, 0)
	if f.list = r; len(r.rest) == 0 {
		r.fail(ProtocolError, "has no filter")
	}
	for len(r.rest) > 0 {
		filter, o := r.filter()
		switch _, shared, ok := SplitFilter(string(filter)); {
		case !ok:
			r.fail(Malformed, fmt.Sprintf("has %.80q, which is no topic filter", filter))
		case v != V5 && o > 2, o >= 2*RetainedNever:
			r.fail(Malformed, "has reserved options")
		case o.QoS() > 2, o >= RetainedIfNew|RetainedNever:
			r.fail(ProtocolError, "has a QoS or a retain handling of 3")
		case o&NoLocal != 0 && shared:
			r.fail(ProtocolError, "asks for No Local in a shared subscription")
		}
	}
	return f, r.err
}

func (r *reader) filter() (filter []byte, o Options) {
	if filter = r.name(); r.of == Subscribe {
		o = Options(r.number(1))
	}
	return filter, o
}

// All yields each filter with its options.
func (f Filters) All() iter.Seq2[[]byte, Options] {
	return func(yield func([]byte, Options) bool) {
		for r := f.list; len(r.rest) > 0; {
			if !yield(r.filter()) {
				return
			}
		}
	}
}

// SplitFilter returns the topics that a filter matches, whether it is shared, and whether it is valid.
func SplitFilter(filter string) (topics string, shared, ok bool) {
	if topics, shared = strings.CutPrefix(filter, SharePrefix); shared {
		var group string
		if group, topics, _ = strings.Cut(topics, "/"); group == "" || strings.ContainsAny(group, "+#") {
			return "", true, false
		}
	}
	for rest, more := topics, true; more; {
		var level string
		if level, rest, more = strings.Cut(rest, "/"); level == "#" && more || len(level) > 1 && strings.ContainsAny(level, "+#") {
			return "", shared, false
		}
	}
	return topics, shared, topics != ""
}

// AppendVerdicts appends a SUBACK or an UNSUBACK, with one reason for each filter. A granted QoS is its own reason.
func AppendVerdicts(dst []byte, v Version, t Type, id uint16, reasons []Reason) []byte {
	switch {
	case v == V5:
		dst = append(appendHeader(dst, t.first(), 3+len(reasons)), byte(id>>8), byte(id), 0)
	case t == UnsubAck:
		return AppendAck(dst, v, t, id, Success)
	default:
		dst = append(appendHeader(dst, t.first(), 2+len(reasons)), byte(id>>8), byte(id))
	}
	for _, reason := range reasons {
		if v != V5 {
			reason = min(reason, Unspecified)
		}
		dst = append(dst, byte(reason))
	}
	return dst
}
