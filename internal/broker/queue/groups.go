package queue

import (
	"hash/fnv"
	"maps"
)

// GroupBuckets is how many shares a queue's groups fall into, each of which is
// granted to one broker.
const GroupBuckets = 1024

// groupSlots bounds the groups that a part tells apart. Two that share a slot
// share a consumer, which breaks no promise.
const groupSlots = 64 * GroupBuckets

// BucketSet is a set of group buckets.
type BucketSet [GroupBuckets / 64]uint64

// Has reports whether the bucket is in the set.
func (s *BucketSet) Has(bucket int) bool { return s[bucket/64]&(1<<(bucket%64)) != 0 }

func (s *BucketSet) add(bucket int) (added bool) {
	added = !s.Has(bucket)
	s[bucket/64] |= 1 << (bucket % 64)
	return added
}

// GroupUse is the buckets that a part has seen messages of, and those among
// them that its own consumers hold.
type GroupUse struct{ Seen, Held BucketSet }

// GroupHomes says which broker each bucket is granted to; zero means none yet.
// The numbers are those of Credit.Home, and Here is this broker's.
type GroupHomes struct {
	Here uint64
	Home [GroupBuckets]uint64
}

type groups struct {
	inUse   bool
	owners  map[uint32]*Consumer // By slot. Local consumers only.
	use     *GroupUse
	changed bool // use has, since it was last reported.
}

// membership says who may have one entry.
type membership struct {
	grouped bool
	slot    uint32
	owner   *Consumer
	here    bool
	home    uint64
}

func (m *membership) admits(c *Consumer) bool {
	switch {
	case !m.grouped:
		return true
	case c.outlet != nil:
		return m.home != 0 && c.outlet.credit.Home == m.home
	}
	return m.here && (m.owner == nil || m.owner == c)
}

func (q *Queue) grouped(e *Entry) bool { return e.Message.Group() != "" && !q.cfg.Outbox }

func (q *Queue) groupOf(e *Entry) (m membership) {
	if e.FirstOfGroup = false; !q.grouped(e) {
		return m
	}
	g, elsewhere := &q.groups, &q.consumers.elsewhere
	if g.use == nil {
		g.inUse, g.use, g.owners = true, new(GroupUse), map[uint32]*Consumer{}
	}
	hash := fnv.New32a() // Every broker must agree on it.
	_, _ = hash.Write([]byte(e.Message.Group()))
	m.grouped, m.slot = true, hash.Sum32()%groupSlots
	m.owner, m.here = g.owners[m.slot], true
	bucket := int(m.slot % GroupBuckets)
	g.changed = g.use.Seen.add(bucket) || g.changed
	if elsewhere.Reachable {
		if elsewhere.Groups != nil {
			m.home = elsewhere.Groups.Home[bucket]
		}
		m.here = m.home == 0 && g.use.Held.Has(bucket) || m.home != 0 && m.home == elsewhere.Groups.Here
	}
	e.FirstOfGroup = m.owner == nil
	return m
}

func (q *Queue) joinGroup(m membership, e *Entry, c *Consumer) {
	g := &q.groups
	switch {
	case !m.grouped || c.outlet != nil:
	case e.Message.Extra.EndsGroup:
		delete(g.owners, m.slot)
		q.rewind(&q.bands[e.band], e.order)
	case m.owner == nil:
		g.owners[m.slot], c.ownsGroups = c, true
		g.changed = g.use.Held.add(int(m.slot%GroupBuckets)) || g.changed
	}
}

// leaveGroups frees the groups of a consumer that is no longer active.
func (q *Queue) leaveGroups(c *Consumer) {
	g := &q.groups
	if c.ownsGroups {
		c.ownsGroups = false
		maps.DeleteFunc(g.owners, func(_ uint32, owner *Consumer) bool { return owner == c })
		q.rewindAll()
	}
	if g.use != nil && q.consumers.active == 0 && g.use.Held != (BucketSet{}) {
		g.use.Held, g.changed = BucketSet{}, true
	}
}

func (q *Queue) reportGroups() {
	if g := &q.groups; g.changed {
		g.changed = false
		if q.cfg.Groups != nil {
			q.cfg.Groups(*g.use)
		}
	}
}
