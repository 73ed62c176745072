package routing

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/weftmq/weft/internal/binenc"
)

// Write is one change to the key-value table in which the caller keeps the
// machine's memory. Keys and values mean nothing to the caller.
type Write struct {
	Key, Value []byte
	Delete     bool
}

// The first byte of a stored key. Headers sort before records.
const (
	storedHeader  = 'b' // + broker: its stamp, and unless forgotten its lasting profile.
	storedDials   = 'l' // This broker's configured links and their last peers.
	storedRecord  = 'r' // + broker + key: a durable record's value.
	storedVersion = 'v' // A version in the latest block that this broker has used.
)

// Load takes back one entry that Writes left in the table. Call it for each, in
// key order, straight after New. It keeps no reference to its arguments. The
// first Flush reports the loaded records as Changes.
func (m *Machine) Load(key, value []byte) error {
	if m.self.stamp != (stamp{}) {
		return errors.New("routing: Load after Flush")
	}
	k, v := newReader(key), newReader(value)
	var err error
	switch k.Byte() {
	case storedVersion:
		err = m.loadVersion(v)
	case storedDials:
		err = m.loadDials(v)
	case storedHeader:
		err = m.loadHeader(k, v)
	case storedRecord:
		err = m.loadRecord(k, value)
	default:
		err = malformed("an unknown key")
	}
	if err != nil {
		return fmt.Errorf("stored routing entry %.40q: %w", key, err)
	}
	return nil
}

func storedKey(kind byte, owner BrokerID, key string) []byte {
	return append(appendFixed(append(make([]byte, 0, 9+len(key)), kind), uint64(owner)), key...)
}

func (m *Machine) storeVersion(version uint64) {
	m.out.Writes = append(m.out.Writes, Write{Key: []byte{storedVersion}, Value: appendFixed(nil, version)})
}

func (m *Machine) loadVersion(v *reader) error {
	version := v.fixed()
	v.require(version <= maxVersion-1<<blockBits, "a version out of range")
	if err := v.End(); err != nil {
		return err
	}
	m.floor = blockAfter(version, 1)
	return nil
}

func appendDials(dst []byte, dials []*dial) []byte {
	dst = appendCount(dst, len(dials))
	for _, d := range dials {
		dst = appendAdvert(binenc.AppendString(dst, d.key), d.lasting())
	}
	return dst
}

func (m *Machine) storeDials() {
	if value := appendDials(nil, m.dials); !bytes.Equal(value, m.storedDials) {
		m.storedDials = value
		m.out.Writes = append(m.out.Writes, Write{Key: []byte{storedDials}, Value: value})
	}
}

func (m *Machine) loadDials(v *reader) error {
	v.require(v.unread() <= MaxConfiguredBytes, "an oversized list of links")
	dials := make([]*dial, v.count(MaxLinks, "links"))
	for i := range dials {
		dials[i] = &dial{key: v.string(MaxConfiguredBytes, "bytes of key"), advert: readAdvert(v).lasting()}
		v.require(dials[i].dialled(), "a configured link without an address")
		dials[i].reason = reasonConnecting
	}
	if err := v.End(); err != nil {
		return err
	}
	m.dials, m.storedDials = dials, appendDials(nil, dials)
	return nil
}

func (m *Machine) storeHeader(s *state) {
	var value []byte
	if s.stamp.grade == forgotten {
		value = appendStamp(nil, s.stamp)
	} else {
		value = appendStamp(nil, stamp{version: s.stamp.version, run: s.stamp.run, grade: remnant})
		value = appendProfile(value, s.profile.lasting())
	}
	m.out.Writes = append(m.out.Writes, Write{Key: storedKey(storedHeader, s.id, ""), Value: value})
}

func (m *Machine) loadHeader(k, v *reader) error {
	s := &state{id: k.broker()}
	loaded := readStamp(v)
	v.require(loaded.grade != complete, "a stored state that claims to be complete")
	if loaded.grade == remnant {
		s.content, s.profile = loaded, readProfile(v).lasting()
	}
	k.require(m.states[s.id] == nil, "a broker that is already known")
	if err := errors.Join(k.End(), v.End()); err != nil {
		return err
	}
	m.states[s.id] = s
	m.restamp(s, loaded)
	m.topologyChanged()
	return nil
}

func (m *Machine) storeRecord(owner BrokerID, key string, old, next *Record) {
	switch {
	case next != nil && next.Durable:
		m.out.Writes = append(m.out.Writes, Write{Key: storedKey(storedRecord, owner, key), Value: next.Value})
	case old != nil && old.Durable:
		m.out.Writes = append(m.out.Writes, Write{Key: storedKey(storedRecord, owner, key), Delete: true})
	}
}

func (m *Machine) loadRecord(k *reader, value []byte) error {
	s := m.states[k.broker()]
	if s == nil || s.stamp.grade != remnant {
		return malformed("a record of an unknown broker")
	}
	e := entry{key: string(k.Rest()), record: &Record{Value: bytes.Clone(value), Durable: true}}
	if len(e.key) > MaxKeyBytes || len(value) > MaxValueBytes {
		return malformed("an oversized record")
	}
	m.out.Changes = append(m.out.Changes, Change{Owner: s.id, Key: e.key, Old: s.put(e), New: e.record})
	return nil
}
