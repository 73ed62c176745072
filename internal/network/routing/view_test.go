package routing

import (
	"slices"
	"testing"
)

func TestLinkIsUpOnlyWhenBothEndsAdvertiseIt(t *testing.T) {
	w := newWorld(t, 1, 2)
	a, b := w.nodes[0], w.nodes[1]
	c := a.dial(b, Policy{})
	wantLink := func(up bool, reason string) {
		t.Helper()
		links := a.m.Links()
		if len(links) != 1 || links[0].Up != up || links[0].Reason != reason || a.m.Reachable(b.id) != up {
			t.Fatalf("links %+v, reachable %t; want up %t for %q", links, a.m.Reachable(b.id), up, reason)
		}
	}
	a.flush()
	wantLink(false, "connecting")
	c.connect()
	a.flush()
	wantLink(false, "only the dialling end reports the link as up")
	w.settle()
	wantLink(true, "")
	if theirs := b.m.Links(); len(theirs) != 1 || theirs[0].ID != c.dialler.id {
		t.Errorf("the acceptor lists %+v", theirs)
	}
	c.setCut(true)
	w.settle()
	wantLink(false, "connection refused")
	if got := b.m.Links()[0]; got.Up || got.Reason != "the broker that dials this link is unreachable" {
		t.Errorf("the acceptor lists %+v", got)
	}
}

func TestReasonOfADownLinkReachesEveryone(t *testing.T) {
	w, n := chain(t, 4)
	n[3].stop()
	w.settle()
	i := slices.IndexFunc(n[0].m.Links(), func(l LinkView) bool { return !l.Up })
	if got := n[0].m.Links()[i]; got.From != n[2].id || got.To != n[3].id || got.Reason != "connection refused" || !got.Since.Equal(w.now) {
		t.Errorf("got %+v", got)
	}
	for _, b := range n[0].m.Brokers() {
		want := map[string]BrokerView{
			"b0": {n[0].id, "b0", true, 0}, "b1": {n[1].id, "b1", true, 1},
			"b2": {n[2].id, "b2", true, 2}, "b3": {n[3].id, "b3", false, 0},
		}[b.Name]
		if b != want {
			t.Errorf("got %+v, want %+v", b, want)
		}
	}
}

func TestPathDiesWithItsConnection(t *testing.T) {
	w, n := chain(t, 3)
	n[1].dial(n[2], Policy{})
	w.settle()
	path, _ := n[0].m.Path(n[2].id, Subject{Name: "q"})
	used := n[1].dials[0]
	if other := n[1].dials[1]; other.dialler.id < used.dialler.id {
		used = other
	}
	if path[1] != used.dialler.id {
		t.Fatal("of two parallel links, the one with the higher id was chosen")
	}
	used.dialler.sever() // It comes straight back, as another connection.
	w.settle()
	if _, found := n[0].m.Path(n[2].id, Subject{Name: "q"}); n[0].m.Intact(path) || !found {
		t.Errorf("the old path is intact: %t; there is a new one: %t", n[0].m.Intact(path), found)
	}
}

func TestRemovedLinkLeavesTheNetwork(t *testing.T) {
	w, n := chain(t, 3)
	w.must(n[1].m.Configure(nil))
	n[1].dials = nil
	w.settle()
	if links := n[0].m.Links(); len(links) != 1 || n[0].m.Reachable(n[2].id) {
		t.Errorf("links %+v", links)
	}
}

func TestHidden(t *testing.T) {
	secret := Policy{Exclude: []string{"secret.#"}}
	for _, tc := range []struct {
		name     string
		policies []Policy // Of parallel links from the second broker to the third.
		then     func(n []*node)
		want     bool
	}{
		{"behind a filter", []Policy{secret}, func([]*node) {}, true},
		{"against the direction", []Policy{{Direction: Inward}}, func([]*node) {}, true},
		{"past the hop limit", []Policy{{MaxHops: 1}}, func([]*node) {}, true},
		{"not within the hop limit", []Policy{{MaxHops: 2}}, func([]*node) {}, false},
		{"not when merely absent", []Policy{{}}, func(n []*node) { n[2].stop() }, false},
		{"not when the open link is down", []Policy{secret, {}}, func(n []*node) { n[1].dials[1].setCut(true) }, false},
		{"not when nothing connects the two", []Policy{secret}, func(n []*node) {
			n[0].dials = nil
			n[0].configure()
		}, false},
		{"still after a restart alone", []Policy{secret}, func(n []*node) {
			n[1].stop()
			n[2].stop()
			n[0].restart()
		}, true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w, _ := chain(t, 2)
			w.add().start()
			n := w.nodes
			for _, policy := range tc.policies {
				n[1].dial(n[2], policy)
			}
			w.settle()
			tc.then(n)
			w.settle()
			if got := n[0].m.Hidden(n[2].id, Subject{Name: "secret.plans"}); got != tc.want {
				t.Errorf("Hidden = %t", got)
			}
		})
	}
}
