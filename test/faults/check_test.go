package faults

import (
	"bytes"
	"slices"
	"testing"
)

func fresh(number int, at Time) Delivery { return Delivery{ID: ID{0, number}, At: at} }

func again(number int, at Time) Delivery {
	return Delivery{ID: ID{0, number}, At: at, Redelivered: true}
}

func shared(opened Time, deliveries ...Delivery) Session {
	return Session{Queue: "q", Node: "a", Opened: opened, Deliveries: deliveries}
}

func sole(opened Time, deliveries ...Delivery) Session {
	s := shared(opened, deliveries...)
	s.Exclusive = true
	return s
}

func settled(at Time, s Session) Session {
	s.Settled = at
	return s
}

func TestCheck(t *testing.T) {
	var (
		one         = []Send{{Node: "a", At: 10, Confirmed: 15}}
		unconfirmed = []Send{{Node: "a", At: 10}}
		pipelined   = []Send{{At: 10}, {At: 11}}
		reconnected = []Send{{At: 10, Confirmed: 11}, {Connection: 1, At: 12, Confirmed: 13}}
		abandoned   = []Send{{At: 10}, {Connection: 1, At: 12, Confirmed: 13}}
		delivered   = []Session{sole(1, fresh(0, 20))}
	)
	cut := func(node string, from, until Time, bothWays bool) []Cut {
		return []Cut{{Minority: []string{node}, From: from, Until: until, BothWays: bothWays}}
	}
	for _, tc := range []struct {
		name     string
		sends    []Send
		sessions []Session
		cuts     []Cut
		want     Kind
	}{
		{name: "a confirmed message arrives", sends: one, sessions: delivered},
		{name: "a confirmed message never arrives", sends: one, want: Lost},
		{name: "an unconfirmed message arrives", sends: unconfirmed, sessions: delivered},
		{name: "an unconfirmed message never arrives", sends: unconfirmed},

		{name: "a number that was never sent", sessions: delivered, want: Invented},
		{name: "a publisher that never was", sessions: []Session{sole(1, Delivery{ID: ID{1, 0}, At: 20})}, want: Invented},
		{name: "an arrival before its send", sends: unconfirmed, sessions: []Session{sole(1, fresh(0, 9))}, want: Invented},
		{name: "an arrival in another queue", sends: unconfirmed, sessions: []Session{{Queue: "r", Deliveries: []Delivery{fresh(0, 20)}}}, want: Invented},
		{name: "a changed body", sends: unconfirmed, sessions: []Session{sole(1, Delivery{At: 20, Altered: true})}, want: Altered},

		{name: "a flagged repeat", sends: one, sessions: []Session{sole(1, fresh(0, 20)), sole(21, again(0, 22))}},
		{name: "a flag on the first delivery", sends: one, sessions: []Session{sole(1, again(0, 20))}},
		{name: "two unflagged at once", sends: one, sessions: []Session{shared(1, fresh(0, 20)), shared(2, fresh(0, 20))}, want: Unflagged},
		{name: "unflagged after flagged, from an old socket", sends: one, sessions: []Session{shared(1, fresh(0, 30)), shared(19, again(0, 20))}},
		{name: "unflagged after flagged, from a new socket", sends: one, sessions: []Session{shared(1, again(0, 20)), shared(21, fresh(0, 30))}, want: Unflagged},
		{name: "unflagged after flagged, from one socket", sends: one, sessions: []Session{shared(1, again(0, 20), fresh(0, 21))}, want: Unflagged},

		{name: "back after it was settled", sends: one, sessions: []Session{settled(21, sole(1, fresh(0, 20))), sole(22, again(0, 23))}, want: Revived},
		{name: "read from an old socket after it was settled", sends: one, sessions: []Session{shared(1, fresh(0, 30)), settled(21, shared(19, again(0, 20)))}},

		{name: "one connection's order is kept", sends: pipelined, sessions: []Session{sole(1, fresh(0, 20), fresh(1, 21))}},
		{name: "one connection's order is broken", sends: pipelined, sessions: []Session{shared(1, fresh(1, 20), fresh(0, 21))}, want: Reordered},
		{name: "a confirmed message is overtaken from a later connection", sends: reconnected, sessions: []Session{shared(1, fresh(1, 20), fresh(0, 21))}, want: Reordered},
		{name: "an unconfirmed message is overtaken from a later connection", sends: abandoned, sessions: []Session{sole(1, fresh(1, 20), fresh(0, 21))}},
		{name: "another consumer hands a message back", sends: pipelined, sessions: []Session{shared(1, fresh(1, 20), again(0, 21))}},
		{name: "two consumers read at their own pace", sends: pipelined, sessions: []Session{shared(1, fresh(1, 20)), shared(1, fresh(0, 21))}},
		{name: "a sole consumer starts over", sends: pipelined, sessions: []Session{sole(1, fresh(0, 20), fresh(1, 21)), sole(22, again(0, 23), again(1, 24))}},
		{name: "a sole consumer's repeats are out of order", sends: pipelined, sessions: []Session{sole(1, fresh(0, 20), fresh(1, 21)), sole(22, again(1, 23), again(0, 24))}, want: Reordered},
		{name: "a sole consumer gets a skipped message later", sends: pipelined, sessions: []Session{sole(1, fresh(1, 20)), sole(21, again(0, 22))}, want: Reordered},

		{name: "a minority confirms", sends: one, sessions: delivered, cuts: cut("a", 9, 16, false), want: MinorityConfirmed},
		{name: "a minority confirms what was sent before the cut", sends: one, sessions: delivered, cuts: cut("a", 11, 30, true)},
		{name: "a minority confirms once the cut is mended", sends: one, sessions: delivered, cuts: cut("a", 9, 14, true)},
		{name: "the majority confirms", sends: one, sessions: delivered, cuts: cut("b", 9, 30, true)},
		{name: "a minority delivers", sends: unconfirmed, sessions: delivered, cuts: cut("a", 9, 30, true), want: MinorityDelivered},
		{name: "a minority passes on what it still hears", sends: unconfirmed, sessions: delivered, cuts: cut("a", 9, 30, false)},
	} {
		t.Run(tc.name, func(t *testing.T) {
			got := Check(History{Publishers: []Publisher{{Queue: "q", Sends: tc.sends}}, Sessions: tc.sessions, Cuts: tc.cuts})
			if tc.want == "" && len(got) > 0 || tc.want != "" && (len(got) != 1 || got[0].Kind != tc.want) {
				t.Errorf("Check found %v, want %q", got, tc.want)
			}
		})
	}
}

func TestPublishersAreNotOrderedAgainstEachOther(t *testing.T) {
	early, late := []Send{{At: 1, Confirmed: 2}}, []Send{{At: 3}, {At: 4}}
	got := Check(History{
		Publishers: []Publisher{{"q", early}, {"q", late}},
		Sessions:   []Session{sole(1, Delivery{ID: ID{1, 1}, At: 5}, fresh(0, 6))},
	})
	if len(got) > 0 {
		t.Errorf("Check found %v", got)
	}
}

func TestTotals(t *testing.T) {
	got := History{
		Publishers: []Publisher{{"q", []Send{{Node: "a", At: 1, Confirmed: 2}, {Node: "a", At: 4}, {Node: "b", At: 4}}}},
		Sessions:   []Session{sole(1, fresh(0, 2), fresh(1, 7), fresh(2, 7)), settled(10, sole(8, again(0, 9)))},
		Cuts:       []Cut{{Minority: []string{"a"}, From: 3, Until: 5}},
	}.Totals()
	if want := (Totals{Sent: 3, Confirmed: 1, SentToMinority: 1, Delivered: 4, Flagged: 1, Settled: 1}); got != want {
		t.Errorf("Totals() = %+v, want %+v", got, want)
	}
}

func TestIdentifyNoticesAnyChange(t *testing.T) {
	id := ID{3, 70000}
	body := Body(id)
	if got, altered := Identify(body); got != id || altered {
		t.Fatalf("Identify(Body(%v)) = %v, %v", id, got, altered)
	}
	for i := range body {
		flipped := slices.Clone(body)
		flipped[i] ^= 1
		if _, altered := Identify(flipped); !altered {
			t.Errorf("a flip in byte %d is not noticed", i)
		}
		if _, altered := Identify(body[:i]); !altered {
			t.Errorf("a cut at byte %d is not noticed", i)
		}
	}
}

func FuzzIdentify(f *testing.F) {
	f.Add(Body(ID{1, 2}))
	f.Add([]byte("short"))
	f.Fuzz(func(t *testing.T, body []byte) {
		if id, altered := Identify(body); altered == bytes.Equal(body, Body(id)) {
			t.Errorf("Identify(%x) = %v, %v", body, id, altered)
		}
	})
}
