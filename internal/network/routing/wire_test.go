package routing

import (
	"errors"
	"reflect"
	"testing"
	"time"
)

// greeted returns broker 1 with the links 10 and 11 up, and both summaries read.
func greeted(t testing.TB) *Machine {
	m, err := New(Config{Self: 1, Started: time.Unix(1, 0)})
	for _, link := range []LinkID{10, 11} {
		err = errors.Join(err, m.LinkUp(Connection{ID: link, Peer: 2}, time.Time{}), m.Receive(link, appendSummary(nil, nil)))
	}
	if err != nil {
		t.Fatal(err)
	}
	m.Flush()
	return m
}

func sampleUpdate(edit func(*update)) *update {
	policy := Policy{Include: []string{"a.*"}, Exclude: []string{"#.b"}, Direction: Inward, MaxHops: 3}
	u := &update{
		owner: 2, stamp: stamp{5, 9, complete},
		profile: &profile{name: "two", links: []advert{
			{id: 10, peer: 1},
			{peer: 3, address: "three:5672", policy: policy, since: 7, reason: "refused"},
		}},
		entries: []entry{{"a", &Record{Value: []byte("1"), Durable: true}}, {"b", &Record{Value: []byte("2")}}},
	}
	if edit != nil {
		edit(u)
	}
	return u
}

func sampleMessage(edit func(*update)) []byte { return sampleUpdate(edit).messages()[0] }

func asDifference(u *update) {
	u.base, u.stamp.version, u.profile, u.entries = u.stamp, 6, nil, []entry{{key: "a"}}
}

func TestUpdateSurvivesTheWire(t *testing.T) {
	for _, edit := range []func(*update){nil, asDifference} {
		got, err := new(assembler).add(kindUpdate, newReader(sampleMessage(edit)[1:]))
		if want := sampleUpdate(edit); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestBadMessageIsRefusedAndChangesNothing(t *testing.T) {
	for _, tc := range []struct {
		name    string
		message []byte
		want    string
	}{
		{"an empty message", nil, "unknown message kind"},
		{"a second summary", appendSummary(nil, nil), "exactly one summary"},
		{"a chunk of nothing", []byte{kindMore, opEnd}, "out of order"},
		{"trailing bytes", append(sampleMessage(nil), 0), "malformed"},
		{"an oversized message", make([]byte, MaxMessageBytes+1), "limit"},
		{"broker 0", sampleMessage(func(u *update) { u.owner = 0 }), "broker id 0"},
		{"a key twice", sampleMessage(func(u *update) { u.entries[1].key = "a" }), "keys out of order"},
		{"a deletion without a base", sampleMessage(func(u *update) { u.entries[1].record = nil }), "a deletion"},
		{"a transient record in a remnant", sampleMessage(func(u *update) { u.stamp.grade = remnant }), "does not fit"},
		{"a whole state without a profile", sampleMessage(func(u *update) { u.profile = nil }), "does not fit"},
		{"a bad pattern", sampleMessage(func(u *update) { u.profile.links[1].policy.Include[0] = "a*" }), "stand alone"},
		{"an oversized value", sampleMessage(func(u *update) { u.entries[1].record.Value = make([]byte, MaxValueBytes+1) }), "limit"},
		{"an own version without successor", sampleMessage(func(u *update) { u.owner, u.stamp.version = 1, maxVersion }), "too high"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			m := greeted(t)
			wantError(t, m.Receive(10, tc.message), tc.want)
			if out := m.Flush(); !reflect.DeepEqual(out, Output{}) {
				t.Errorf("output %+v", out)
			}
		})
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	message := sampleMessage(nil)
	for n := range message {
		if err := greeted(t).Receive(10, message[:n]); !errors.Is(err, ErrMalformed) {
			t.Errorf("%d of %d bytes: %v", n, len(message), err)
		}
	}
}

func TestDifferencesThatDoNotFitCauseOneRequest(t *testing.T) {
	m := greeted(t)
	for version := range uint64(3) {
		wantError(t, m.Receive(10, sampleMessage(func(u *update) {
			asDifference(u)
			u.base.version, u.stamp.version = 5+version, 6+version
		})), "")
	}
	if got, want := m.Flush().Sends, []Send{{10, appendRequest(nil, 2)}}; !reflect.DeepEqual(got, want) {
		t.Errorf("sends %v, want %v", got, want)
	}
}

func TestBrokersAreBounded(t *testing.T) {
	m := greeted(t)
	learn := func(id BrokerID) error { return m.Receive(10, sampleMessage(func(u *update) { u.owner = id })) }
	for id := BrokerID(2); id <= MaxBrokers; id++ {
		wantError(t, learn(id), "")
	}
	wantError(t, learn(MaxBrokers+1), "more than 4096 brokers")
}

// exercise checks that whatever a machine has accepted can be searched, passed
// on to a neighbour, and loaded again.
func exercise(t *testing.T, m *Machine, onward LinkID) {
	out := m.Flush()
	for _, b := range m.Brokers() {
		if _, found := m.Path(b.ID, Subject{Name: "a.b"}); found && (!b.Reachable || m.Hidden(b.ID, Subject{Name: "a.b"})) {
			t.Errorf("a path leads to %+v, which is unreachable or hidden", b)
		}
	}
	m.Links()
	w := newWorld(t, 1, 1)
	next := w.nodes[0]
	w.must(next.m.LinkUp(Connection{ID: onward, Peer: 1}, w.now))
	if len(out.Sends) > 0 {
		w.must(next.m.Receive(onward, appendSummary(nil, nil)))
	}
	for _, s := range out.Sends {
		if s.Link == onward {
			w.must(next.m.Receive(onward, s.Message))
		}
	}
	for _, write := range out.Writes {
		if next.disk[string(write.Key)] = string(write.Value); write.Delete {
			delete(next.disk, string(write.Key))
		}
	}
	next.load()
}

func FuzzReceive(f *testing.F) {
	summary := appendSummary(nil, []*state{{id: 1, stamp: stamp{9 << blockBits, 1, remnant}}})
	unfinished := sampleMessage(nil)
	unfinished[len(unfinished)-1] = opMore
	mark := sampleMessage(func(u *update) { u.stamp.grade, u.profile, u.entries = forgotten, nil, nil })
	f.Add(summary, sampleMessage(nil), sampleMessage(asDifference))
	f.Add(summary, unfinished, append(appendEntry([]byte{kindMore}, entry{"c", &Record{}}), opEnd))
	f.Add(summary, sampleMessage(nil), mark)
	f.Add(summary, mark, appendRequest(nil, 1))
	f.Fuzz(func(t *testing.T, first, second, third []byte) {
		m := greeted(t)
		wantError(t, m.LinkUp(Connection{ID: 12, Peer: 2}, time.Time{}), "")
		for _, message := range [][]byte{first, second, third} {
			if err := m.Receive(12, message); err != nil {
				if !errors.Is(err, ErrMalformed) && !errors.Is(err, ErrLimit) {
					t.Fatalf("an error of no known kind: %v", err)
				}
				m.LinkDown(12, err.Error(), time.Time{})
			}
		}
		exercise(t, m, 11)
	})
}

func FuzzLoad(f *testing.F) {
	header := appendProfile(appendStamp(nil, stamp{5, 9, remnant}), sampleUpdate(nil).profile)
	dials := appendDials(nil, []*dial{{key: "k", advert: sampleUpdate(nil).profile.links[1]}})
	f.Add(storedKey(storedHeader, 2, ""), header, storedKey(storedRecord, 2, "a"), []byte("1"))
	f.Add([]byte{storedDials}, dials, []byte{storedVersion}, appendFixed(nil, 3<<blockBits))
	f.Fuzz(func(t *testing.T, key1, value1, key2, value2 []byte) {
		m, err := New(Config{Self: 1})
		wantError(t, err, "")
		if err := errors.Join(m.Load(key1, value1), m.Load(key2, value2)); err != nil {
			if !errors.Is(err, ErrMalformed) && !errors.Is(err, ErrLimit) {
				t.Fatalf("an error of no known kind: %v", err)
			}
			return
		}
		exercise(t, m, 11)
		for _, b := range m.Brokers() {
			if b.ID != 1 && (b.Reachable || m.Version(b.ID) != 0) {
				t.Errorf("the stored broker %+v counts as complete", b)
			}
		}
	})
}
