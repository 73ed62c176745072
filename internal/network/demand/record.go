package demand

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/network/routing"
)

// Records are flooded and stored in this form. Numbers are varints.
//
//	key     = kind vhost name detail...
//	value   = flags number body...
//	binding = target source name key match home
//
// The name is the one that link filters see.

type kind uint8

const (
	kindExchange  kind = iota + 1 // The body is its spec.
	kindPart                      // The body is its spec, and the number its birth.
	kindConsumers                 // The number counts those of the owner's part, and the body describes them.
	kindGrant                     // The number is the broker that may run the only consumer.
	kindGroupUse                  // The body is a report, and the number the epoch of the plan that it answers.
	kindGroupPlan                 // The body is a plan, and the number its epoch.
	kindBinding                   // The body is the binding, the detail its digest, the number its birth.
	kindTombstone                 // The detail names a victim.
	kindLeaving                   // It has no name. The number says how far its owner has got.
)

type key struct {
	kind kind
	Name
	detail string
}

type record struct {
	number    uint64
	body      string
	durable   bool
	exclusive bool // An exclusive queue, or an exclusive consumer.
	single    bool // A queue with a single active consumer.
	sole      bool // A sole consumer.
	oneHome   bool // A queue whose part goes when its consumer has moved.
}

func (k key) encode() string {
	b := binenc.AppendString(binenc.AppendString([]byte{byte(k.kind)}, k.VHost), k.Name.Name)
	return string(append(b, k.detail...))
}

func decodeKey(s string) (key, error) {
	r := binenc.NewReader([]byte(s))
	k := key{kind(r.Byte()), Name{r.Text(), r.Text()}, string(r.Rest())}
	valid := k.kind >= kindExchange && k.kind < kindBinding && k.detail == ""
	switch k.kind {
	case kindLeaving:
		valid = k == leavingKey
	case kindBinding:
		valid = len(k.detail) == digestBytes
	case kindTombstone:
		valid = len(k.detail) == victimBytes || len(k.detail) == victimBytes+digestBytes
	}
	if r.Err() != nil || !valid || k.encode() != s {
		return key{}, fmt.Errorf("record key %.60q: %w", s, binenc.ErrMalformed)
	}
	return k, nil
}

func (r record) encode() []byte {
	return append(binary.AppendUvarint([]byte{binenc.Bits(r.exclusive, r.single, r.sole, r.oneHome)}, r.number), r.body...)
}

func decodeRecord(k key, owner Peer, from *routing.Record) (record, error) {
	in := binenc.NewReader(from.Value)
	r := record{durable: from.Durable}
	in.Bits(&r.exclusive, &r.single, &r.sole, &r.oneHome)
	r.number, r.body = in.Uvarint(), string(in.Rest())
	if k.kind == kindBinding {
		b, err := decodeBinding(k.VHost, r.body)
		if err != nil || b.key() != k || b.Target == ToHome && b.Home != owner {
			in.Fail(binenc.ErrMalformed)
		}
	}
	if !r.wellFormed(k.kind) {
		in.Fail(binenc.ErrMalformed)
	}
	if err := in.Err(); err != nil {
		return record{}, fmt.Errorf("record of %q in %q: %w", k.Name.Name, k.VHost, err)
	}
	return r, nil
}

func (r record) wellFormed(k kind) bool {
	var err error
	switch k {
	case kindConsumers:
		_, err = decodeConsumers(r)
	case kindGroupUse:
		_, err = decodeReport(r)
	case kindGroupPlan:
		_, err = decodePlan(r)
	}
	return err == nil
}

// Target says what a binding leads to.
type Target uint8

// The targets are sent between brokers.
const (
	ToQueue Target = iota + 1
	ToExchange
	ToHome // Any exclusive queue on one broker.
)

// Binding leads from an exchange to a target.
type Binding struct {
	VHost  string
	Source string
	Target Target
	Name   string // The target's, unless it is ToHome.
	Home   Peer   // Only for ToHome.
	Key    string
	Match  string // The arguments, in the broker's own canonical form.
}

const digestBytes = 16

func (b Binding) encode() string {
	body := []byte{byte(b.Target)}
	for _, s := range [...]string{b.Source, b.Name, b.Key, b.Match} {
		body = binenc.AppendString(body, s)
	}
	return string(binary.AppendUvarint(body, uint64(b.Home)))
}

func decodeBinding(vhost, body string) (Binding, error) {
	r := binenc.NewReader([]byte(body))
	b := Binding{VHost: vhost, Target: Target(r.Byte()), Source: r.Text(), Name: r.Text(), Key: r.Text(), Match: r.Text(), Home: Peer(r.Uvarint())}
	if b.Target < ToQueue || b.Target > ToHome {
		r.Fail(binenc.ErrMalformed)
	}
	return b, r.End()
}

// key files a binding under the name that its messages travel by.
func (b Binding) key() key {
	name := b.Source
	if b.Target == ToQueue {
		name = b.Name
	}
	digest := sha256.Sum256([]byte(b.encode()))
	return key{kindBinding, Name{b.VHost, name}, string(digest[:digestBytes])}
}

// victim is one life of one broker's part or binding.
type victim struct {
	key   key
	owner Peer
	born  uint64
}

const victimBytes = 16

func (v victim) tombstone() key {
	detail := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(v.owner)), v.born)
	return key{kindTombstone, v.key.Name, string(detail) + v.key.detail}
}

func (k key) victim() victim {
	b := []byte(k.detail)
	v := victim{key{kindPart, k.Name, k.detail[victimBytes:]}, Peer(binary.BigEndian.Uint64(b)), binary.BigEndian.Uint64(b[8:])}
	if v.key.detail != "" {
		v.key.kind = kindBinding
	}
	return v
}
