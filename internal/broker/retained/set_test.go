package retained

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/store"
	"github.com/weftmq/weft/internal/testkit"
)

var must = testkit.Must

func openSet(t *testing.T, limitBytes int64) *Set {
	st, err := store.Open(store.Options{Dir: t.TempDir(), SegmentBytes: 1 << 20})
	must(t, err)
	t.Cleanup(func() { must(t, st.Close()) })
	s, err := Open(st, limitBytes)
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

// reopened returns the Set that a restart would find.
func reopened(t *testing.T, s *Set) *Set {
	ops, done := new(store.Batch), make(chan error, 1)
	Follow(ops)
	s.store.Commit(ops, func(err error) { done <- err })
	must(t, <-done)
	again, err := Open(s.store, s.limit)
	must(t, err)
	t.Cleanup(again.Close)
	return again
}

func text(body string) *message.Message {
	return &message.Message{Format: message.MQTT, Raw: []byte(body), Time: time.Now().UnixMilli()}
}

func find(t *testing.T, s *Set, vhost, filter string) map[string]string {
	t.Helper()
	found := map[string]string{}
	must(t, s.Match(vhost, filter, func(run []*Record) func() error {
		for _, r := range run {
			found[r.Topic()] += string(r.Message.Body()) // A repeat would show.
		}
		return nil
	}))
	return found
}

func expect(t *testing.T, s *Set, vhost, filter string, want map[string]string) {
	t.Helper()
	if got := find(t, s, vhost, filter); !maps.Equal(got, want) {
		t.Fatalf("%q in %q finds %v, want %v", filter, vhost, got, want)
	}
}

// matches is the specification's rule, at its plainest.
func matches(filter, topic string) bool {
	if strings.HasPrefix(topic, "$") && strings.ContainsAny(filter[:1], "+#") {
		return false
	}
	wanted, levels := strings.Split(filter, "/"), strings.Split(topic, "/")
	for i, want := range wanted {
		if want == "#" {
			return true
		} else if i == len(levels) || want != "+" && want != levels[i] {
			return false
		}
	}
	return len(wanted) == len(levels)
}

func randomPath(random *rand.Rand, more ...string) string {
	words := append([]string{"", "a", "a!", "ab", "b", "$", "$s", "%", "é"}, more...)
	levels := make([]string, 1+random.IntN(4))
	for i := range levels {
		levels[i] = words[random.IntN(len(words))]
	}
	return strings.Join(levels, "/") + []string{"", "", "/"}[random.IntN(3)]
}

func TestMatchAgreesWithAModel(t *testing.T) {
	t.Parallel()
	random, s := rand.New(rand.NewPCG(1, 9)), openSet(t, 0)
	vhosts, model := []string{"/", "/a", "a"}, map[[2]string]string{}
	for n := range 9000 {
		key, body := [2]string{vhosts[max(random.IntN(9)-6, 0)], randomPath(random)}, fmt.Sprint(n)
		if model[key] = body; n%5 == 0 {
			body = ""
			delete(model, key)
		}
		must(t, s.Put(key[0], key[1], text(body), time.Now()))
	}
	s.Drop("/a")
	maps.DeleteFunc(model, func(key [2]string, _ string) bool { return key[0] == "/a" })
	s = reopened(t, s)
	if messages, _ := s.Usage(); messages != len(model) || messages < 2*stepRecords {
		t.Errorf("the set has %d messages and the model %d, which should take several steps", messages, len(model))
	}
	for n := range 200 {
		vhost, filter := vhosts[n%3], "#"
		if path := randomPath(random, "+", "+", "+", "+", "+"); n > 2 && path != "" {
			filter = path + []string{"", "/#"}[n%2]
		}
		want := map[string]string{}
		for key, body := range model {
			if key[0] == vhost && matches(filter, key[1]) {
				want[key[1]] = body
			}
		}
		expect(t, s, vhost, filter, want)
	}
}

func TestSetsAgreeInAnyOrder(t *testing.T) {
	t.Parallel()
	random, now := rand.New(rand.NewPCG(2, 9)), time.Now()
	sets := []*Set{openSet(t, 0), openSet(t, 0), openSet(t, 0)}
	var writes [][]byte
	for n := range 600 {
		s, body := sets[random.IntN(len(sets))], []string{fmt.Sprint(n), ""}[n%4/3]
		must(t, s.Put("/", fmt.Sprint(random.IntN(60)), text(body), now.Add(time.Duration(random.IntN(5))))) // Many stamps are equal.
		_, last := s.Digest()
		latest, _ := s.Since(last - 1)
		writes = append(writes, latest[0].AppendTo(nil))
	}
	for _, s := range sets {
		for _, i := range random.Perm(len(writes)) {
			r, err := Decode(writes[i])
			must(t, err)
			must(t, s.Merge(r, 1))
		}
	}
	want, _ := sets[0].Digest()
	for _, s := range sets[1:] {
		expect(t, s, "/", "#", find(t, sets[0], "/", "#"))
		if got, _ := reopened(t, s).Digest(); got != want || got == (Digest{}) {
			t.Error("the digests differ, or are empty")
		}
	}
}

func TestAWriteOutranksAClockThatIsAhead(t *testing.T) {
	t.Parallel()
	s := openSet(t, 0)
	must(t, s.Put("/", "t", text("ahead"), time.Now().Add(time.Hour)))
	ahead, _ := s.Since(0)
	must(t, s.Put("/", "t", text("later"), time.Now()))
	must(t, s.Merge(new(*ahead[0]), 1))
	expect(t, s, "/", "t", map[string]string{"t": "later"})
}

func TestTheLimit(t *testing.T) {
	t.Parallel()
	large := strings.Repeat("x", 4000)
	s := openSet(t, 10_000)
	put := func(topic, body string) error { return s.Put("/", topic, text(body), time.Now()) }
	must(t, put("a", large))
	for n := range 100 { // What is remembered of these must make way.
		must(t, put(fmt.Sprint(n), ""))
	}
	must(t, put("b", large))
	if err := put("c", large); !errors.Is(err, ErrFull) {
		t.Errorf("a third message gives %v", err)
	}
	must(t, put("a", large[1:]))
	must(t, put("b", ""))
	must(t, put("c", large))
	expect(t, reopened(t, s), "/", "#", map[string]string{"a": large[1:], "c": large})

	newer := &Record{Message: text(large + large), Stamp: time.Now().Add(time.Hour).UnixNano()}
	newer.place(pathOf("/", "a"))
	if err := s.Merge(newer, 1); !errors.Is(err, ErrFull) {
		t.Errorf("a merge past the limit gives %v", err)
	}
	expect(t, s, "/", "a", nil)
}

func TestWhatDoesNotFit(t *testing.T) {
	t.Parallel()
	s, large := openSet(t, 10_000), text(strings.Repeat("x", 6000))
	for topic, m := range map[string]*message.Message{"large": large, "small": text("old"), "cleared": text("")} {
		must(t, s.Put("/", topic, m, time.Now()))
	}
	before, _ := s.Digest()
	err := s.Put("/", "small", large, time.Now())
	if after, _ := s.Digest(); !errors.Is(err, ErrFull) || after != before {
		t.Errorf("a refused message gives %v, and left the records as they were: %v", err, after == before)
	}
	if err := s.Offer("/", "small", large, time.Now(), func(*Record) bool { return false }); !errors.Is(err, ErrFull) {
		t.Errorf("an offer gives %v", err)
	}
	expect(t, s, "/", "small", nil)
}

func TestExpiryAndForgetting(t *testing.T) {
	t.Parallel()
	s, expired, live := openSet(t, 0), text(strings.Repeat("x", 1000)), text("live")
	expired.Expires, live.Expires, live.TTL = true, true, time.Hour.Milliseconds()
	must(t, s.Put("/", "expired", expired, time.Now()))
	must(t, s.Put("/", "live", live, time.Now()))
	must(t, s.Put("/", "old", text("old"), time.Now().Add(-2*RememberCleared)))
	must(t, s.Put("/", "forgotten", text(""), time.Now().Add(-RememberCleared-time.Second)))
	expect(t, s, "/", "#", map[string]string{"live": "live", "old": "old"})
	s.sweep(0)
	records, _ := s.Since(0)
	if messages, bytes := s.Usage(); messages != 2 || bytes > 1500 || len(records) != 3 {
		t.Errorf("after a sweep there are %d messages in %d records and %d bytes", messages, len(records), bytes)
	}
}

func FuzzDecode(f *testing.F) {
	seed := &Record{Message: text("body"), Stamp: 7, Hops: 2}
	seed.place(pathOf("/", "a/b"))
	f.Add(seed.AppendTo(nil))
	f.Add(seed.emptied().AppendTo(nil))
	f.Fuzz(func(t *testing.T, in []byte) {
		r, err := Decode(in)
		if err != nil {
			return
		}
		once := r.AppendTo(nil)
		again, err := Decode(once)
		if must(t, err); again.id != r.id || !bytes.Equal(again.AppendTo(nil), once) {
			t.Fatalf("%q changes on its way through %q", in, once)
		}
	})
}

// Usage returns how many topics have a message, and the bytes that count towards the limit.
func (s *Set) Usage() (messages int, bytes int64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byPath.Len() - s.cleared.Len(), s.bytes
}
