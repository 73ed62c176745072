package stream

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"strconv"

	"github.com/weftmq/weft/internal/broker/stream/records"
	"github.com/weftmq/weft/internal/message"
)

// maxBuiltBytes is the size past which messages go into another batch, as a fetch is never less than one.
const maxBuiltBytes = 256 << 10

// Load is messages for one stream as batches. Making it needs no lock.
type Load []loaded

type loaded struct {
	partition *Partition
	batch     records.Batch
	origins   []byte
}

// loading is the batch that is being built for a partition.
type loading struct {
	records.Builder
	origins []byte
}

// Load turns messages into records. It leaves out one that the stream has itself published, which would go round for ever.
func (s *Stream) Load(messages []*message.Message) (load Load) {
	set, all, now := s.settings.Load(), s.Partitions(), now()
	building, turn := map[*Partition]*loading{}, all[int(s.turn.Add(1)%uint32(len(all)))]
	finish := func(p *Partition) {
		codec := records.None
		if set.recodes {
			codec = set.codec
		}
		load = append(load, loaded{p, building[p].Finish(codec), building[p].origins})
		delete(building, p)
	}
	var scratch []byte
	for _, m := range messages {
		var c carried
		if m.Format == message.Record {
			c, _ = unwrap(m)
			if visited, _ := readVisits(c.origin); slices.Contains(visited, s.id) || len(visited) >= maxVisits {
				continue
			}
		} else {
			c.Record = recordOf(m)
			scratch = appendOriginOf(scratch[:0], m, c.Value)
			c.origin = scratch
		}
		p := turn
		if c.placed && s.Partition(c.Partition) != nil {
			p = all[c.Partition]
		} else if c.Key != nil {
			p = all[partitionOf(c.Key, len(all))]
		}
		if building[p] == nil {
			building[p] = new(loading)
		}
		b := building[p]
		if len(c.origin) > 0 {
			b.origins = appendOrigin(b.origins, int32(b.Count()), c.origin)
		}
		if set.stamps {
			c.Timestamp = now
		}
		if b.Add(c.Record); b.Size() >= maxBuiltBytes {
			finish(p)
		}
	}
	for p := range building {
		finish(p)
	}
	return load
}

// AppendLoad adds all of a load, or none.
func (w *Write) AppendLoad(load Load) error {
	for _, l := range load {
		if _, err := w.open(l.partition); err != nil {
			return err
		}
	}
	for _, l := range load {
		w.add(l.partition, l.batch, l.origins)
	}
	return nil
}

// recordOf returns m as a Kafka producer would have sent it.
func recordOf(m *message.Message) records.Record {
	n, _ := m.Neutral() // What could be read is better than a refusal, and the origin keeps the rest.
	r := records.Record{Timestamp: m.Start(), Value: n.Body}
	if n.Kind == message.NoBody {
		r.Value = nil
	} else if n.Body == nil {
		r.Value = []byte{}
	}
	if key, given := n.Headers[KeyHeader]; given {
		r.Key = headerBytes(key)
	} else if m.Group() != "" || m.Exchange != "" && m.Key != "" {
		r.Key = []byte(cmp.Or(m.Group(), m.Key))
	}
	if len(n.Headers) > 0 {
		for _, name := range slices.Sorted(maps.Keys(n.Headers)) {
			if name != KeyHeader {
				r.Headers.Add(name, headerBytes(n.Headers[name]))
			}
		}
	}
	n.ContentType = n.StatedType()
	for _, p := range properties(&n.Standard) {
		if *p.text != "" {
			r.Headers.Add(p.header, []byte(*p.text))
		}
	}
	if n.HasPriority {
		r.Headers.Add(priorityHeader, strconv.AppendInt(nil, int64(m.Priority), 10))
	}
	if m.Expires {
		r.Headers.Add(expiresHeader, strconv.AppendInt(nil, m.Start()+m.TTL, 10))
	}
	return r
}

func headerBytes(value any) []byte {
	if raw, isRaw := value.([]byte); isRaw || value == nil {
		return raw
	}
	return []byte(message.HeaderText(value))
}

// partitionOf is MurmurHash2 as Kafka's Java client uses it, so that both put a key in the same place.
func partitionOf(key []byte, partitions int) int {
	const seed, multiplier = 0x9747b28c, 0x5bd1e995
	h := seed ^ uint32(len(key))
	for ; len(key) >= 4; key = key[4:] {
		k := binary.LittleEndian.Uint32(key) * multiplier
		h = h*multiplier ^ (k^k>>24)*multiplier
	}
	if len(key) > 0 {
		var tail [4]byte
		copy(tail[:], key)
		h = (h ^ binary.LittleEndian.Uint32(tail[:])) * multiplier
	}
	h = (h ^ h>>13) * multiplier
	return int((h^h>>15)&(1<<31-1)) % partitions
}
