package routing

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/weftmq/weft/internal/binenc"
)

// A message is a kind byte and then:
//
//	summary  count, then (broker, stamp) for each state held
//	request  broker: send me this state whole
//	update   broker, stamp, [base stamp], [profile], chunk
//	more     chunk
//
//	chunk    entries in rising key order, then opEnd, or opMore if a "more" follows
//	entry    op, key, and a value unless op is opDelete
//	stamp    version, run, grade
//	profile  name, count, adverts
//	advert   link, peer, address, and if there is an address: policy, since, reason
//
// Ids and runs are 8 bytes, big-endian. Other numbers are varints, strings follow
// their length, and a flag byte says whether a part in brackets is there.
const (
	kindSummary byte = iota + 1
	kindRequest
	kindUpdate
	kindMore
)

const (
	opEnd byte = iota
	opMore
	opDelete
	opTransient
	opDurable
)

const (
	// chunkBytes is the size at which a message takes no further entry.
	chunkBytes = 60 << 10
	// maxSummaryEntries leaves room for marks that have yet to be trimmed.
	maxSummaryEntries = 2 * (MaxBrokers + MaxForgotten)
)

// update carries a broker's state: whole, or as the difference from base.
type update struct {
	owner   BrokerID
	base    stamp
	stamp   stamp
	profile *profile // nil if unchanged.
	entries []entry  // In key order.
	encoded [][]byte // Shared by all the links that it is sent on.
}

func (u *update) isDifference() bool { return u.base != stamp{} }

func (u *update) messages() [][]byte {
	if u.encoded != nil {
		return u.encoded
	}
	b := append(make([]byte, 0, 128), kindUpdate)
	b = appendStamp(appendFixed(b, uint64(u.owner)), u.stamp)
	if b = appendFlag(b, u.isDifference()); u.isDifference() {
		b = appendStamp(b, u.base)
	}
	if b = appendFlag(b, u.profile != nil); u.profile != nil {
		b = appendProfile(b, u.profile)
	}
	for _, e := range u.entries {
		if len(b) >= chunkBytes {
			u.encoded = append(u.encoded, append(b, opMore))
			b = []byte{kindMore}
		}
		b = appendEntry(b, e)
	}
	u.encoded = append(u.encoded, append(b, opEnd))
	return u.encoded
}

func appendEntry(dst []byte, e entry) []byte {
	if e.record == nil {
		return binenc.AppendString(append(dst, opDelete), e.key)
	}
	op := opTransient
	if e.record.Durable {
		op = opDurable
	}
	dst = binenc.AppendString(append(dst, op), e.key)
	return binenc.AppendString(dst, e.record.Value)
}

// assembler puts an update together from its chunks.
type assembler struct {
	update        *update
	puts, deletes usage
}

// add reads one chunk, and returns the update if that was its last.
func (a *assembler) add(kind byte, r *reader) (*update, error) {
	if (kind == kindMore) != (a.update != nil) {
		*a = assembler{}
		return nil, malformed("the chunks of an update are out of order")
	}
	if kind == kindUpdate {
		a.update = readUpdateHeader(r)
	}
	op := r.Byte()
	for ; op > opMore; op = r.Byte() {
		a.readEntry(op, r)
	}
	err := r.End()
	if err == nil && op == opMore {
		return nil, nil
	}
	u := a.update
	*a = assembler{}
	if err != nil {
		return nil, err
	}
	return u, nil
}

func readUpdateHeader(r *reader) *update {
	u := &update{owner: r.broker(), stamp: readStamp(r)}
	if r.flag() {
		u.base = readStamp(r)
		r.require(u.base.grade == complete && u.stamp.grade == complete, "a difference between incomplete states")
	}
	if r.flag() {
		u.profile = readProfile(r)
	}
	if !u.isDifference() {
		r.require((u.profile == nil) == (u.stamp.grade == forgotten), "a profile that does not fit the stamp")
	}
	if u.stamp.grade == remnant {
		u.profile = u.profile.lasting()
	}
	return u
}

func (a *assembler) readEntry(op byte, r *reader) {
	u := a.update
	e := entry{key: r.string(MaxKeyBytes, "bytes of key")}
	switch op {
	case opDelete:
		r.require(u.isDifference(), "a deletion in a whole state")
		a.deletes = a.deletes.replacing(e.key, nil, &Record{})
	case opTransient, opDurable:
		e.record = &Record{Value: bytes.Clone(r.bytes(MaxValueBytes, "bytes of value")), Durable: op == opDurable}
		r.require(u.stamp.grade == complete || u.stamp.grade == remnant && op == opDurable,
			"a record that does not fit the stamp")
		a.puts = a.puts.replacing(e.key, nil, e.record)
	default:
		r.Fail(malformed("an unknown kind of entry"))
	}
	r.require(len(u.entries) == 0 || u.entries[len(u.entries)-1].key < e.key, "keys out of order")
	if !a.puts.allowed() || !a.deletes.allowed() {
		r.Fail(errTooManyRecords(u.owner))
	}
	u.entries = append(u.entries, e)
}

func appendRequest(dst []byte, owner BrokerID) []byte {
	return appendFixed(append(dst, kindRequest), uint64(owner))
}

func appendSummary(dst []byte, states []*state) []byte {
	dst = appendCount(append(dst, kindSummary), len(states))
	for _, s := range states {
		dst = appendStamp(appendFixed(dst, uint64(s.id)), s.stamp)
	}
	return dst
}

func readSummary(r *reader) (map[BrokerID]stamp, error) {
	n := r.count(maxSummaryEntries, "brokers")
	has := make(map[BrokerID]stamp, n)
	for range n {
		id := r.broker()
		has[id] = readStamp(r)
	}
	return has, r.End()
}

func appendStamp(dst []byte, s stamp) []byte {
	return append(appendFixed(binary.AppendUvarint(dst, s.version), s.run), byte(s.grade))
}

func readStamp(r *reader) stamp {
	s := stamp{version: r.Uvarint(), run: r.fixed(), grade: grade(r.Byte())}
	r.require(s.version > 0 && s.version <= maxVersion, "a version out of range")
	r.require(s.grade >= remnant && s.grade <= forgotten, "an unknown kind of state")
	return s
}

func appendProfile(dst []byte, p *profile) []byte {
	dst = appendCount(binenc.AppendString(dst, p.name), len(p.links))
	for _, a := range p.links {
		dst = appendAdvert(dst, a)
	}
	return dst
}

// maxProfileBytes keeps any profile that is accepted small enough to pass on
// together with the largest record.
const maxProfileBytes = MaxMessageBytes / 2

func readProfile(r *reader) *profile {
	start := r.unread()
	p := &profile{name: r.string(MaxNameBytes, "bytes of name")}
	p.links = make([]advert, r.count(MaxLinks, "links"))
	for i := range p.links {
		p.links[i] = readAdvert(r)
	}
	r.require(start-r.unread() <= maxProfileBytes, "an oversized list of links")
	return p
}

func appendAdvert(dst []byte, a advert) []byte {
	dst = binenc.AppendString(appendFixed(appendFixed(dst, uint64(a.id)), uint64(a.peer)), a.address)
	if !a.dialled() {
		return dst
	}
	dst = binenc.AppendStrings(binenc.AppendStrings(dst, a.policy.Include), a.policy.Exclude)
	dst = appendCount(append(dst, byte(a.policy.Direction)), a.policy.MaxHops)
	return binenc.AppendString(binary.AppendUvarint(dst, uint64(a.since)), a.reason)
}

func readAdvert(r *reader) advert {
	a := advert{id: LinkID(r.fixed()), peer: BrokerID(r.fixed()), address: r.string(MaxNameBytes, "bytes of address")}
	if !a.dialled() {
		return a
	}
	a.policy = Policy{Include: readPatterns(r), Exclude: readPatterns(r), Direction: Direction(r.Byte())}
	a.policy.MaxHops = int(min(r.Uvarint(), math.MaxInt32))
	if err := a.policy.Validate(); err != nil {
		r.Fail(malformed(err.Error()))
	}
	a.since = int64(min(r.Uvarint(), math.MaxInt64))
	a.reason = r.string(MaxReasonBytes, "bytes of reason")
	return a
}

func readPatterns(r *reader) []string {
	var patterns []string
	for range r.count(MaxPatterns, "patterns") {
		patterns = append(patterns, r.string(MaxNameBytes, "bytes of pattern"))
	}
	return patterns
}
