package xmpp

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func (c *stream) setContact(item string) {
	c.send("<iq type='set' id='s'><query xmlns='jabber:iq:roster'>%s</query></iq>", item)
}

func (c *stream) tell(to, kind string) { c.send("<presence to='%s' type='%s'/>", to, kind) }

func TestRosterSets(t *testing.T) {
	s := shared(t)
	user := s.user()
	c, interested, other := s.connect(user), s.connect(user), s.connect(user)
	interested.roster()
	for item, want := range map[string]string{
		"":                               "bad-request",
		"<item/>":                        "bad-request",
		"<item jid='a'/><item jid='b'/>": "bad-request",
		"<item jid='@'/>":                "jid-malformed",
		"<item jid='a'><group>x</group><group>x</group></item>":    "bad-request",
		"<item jid='a'><group/></item>":                            "not-acceptable",
		"<item jid='a' name='" + strings.Repeat("x", 1024) + "'/>": "not-acceptable",
		"<item jid='a' subscription='remove'/>":                    "item-not-found",
	} {
		c.setContact(item)
		c.got("iq " + want)
	}
	var groups string
	for i := range 5 {
		groups += fmt.Sprintf("<group>%01000d</group>", i)
	}
	c.setContact("<item jid='a'>" + groups + "</item>")
	c.got("iq not-acceptable")
	c.setContact("<item jid='Friend@Example.org' name='&lt;F' subscription='both' ask='subscribe'><group>Work</group></item>")
	c.got("iq result")
	push := interested.awaits("push friend@example.org none")
	same(t, "the name and group", push.find("item").attr("name")+push.find("group").Text, "<FWork")
	c.setContact("<item jid='friend@example.org' subscription='remove'/>")
	c.got("iq result")
	interested.got("push friend@example.org remove")
	other.got()
}

func TestASubscriptionFromRequestToRemoval(t *testing.T) {
	s := shared(t)
	alice, bob := s.user(), s.user()
	a := s.appear(alice+"/a", 0)
	a.send("<presence to='%s/ignored' type='subscribe'><status>please</status></presence>", bob)
	a.got("push " + bob + " none ask")

	var b *stream
	for range 2 { // The request comes again until it is answered.
		b = s.connect(bob + "/b")
		same(t, "the roster", b.roster(), nil)
		b.send("<presence/>")
		same(t, "the request's text", b.awaits("available "+b.jid, "subscribe "+alice).find("status").Text, "please")
	}
	b.tell(alice, "subscribed")
	b.got("push " + alice + " from")
	a.got("subscribed "+bob, "push "+bob+" to", "available "+b.jid)

	a.send("<presence><show>away</show></presence>")
	a.got("available " + a.jid)
	b.send("<presence><show>dnd</show></presence><presence type='probe' to='%s'/>", alice)
	b.got("available " + b.jid) // Nothing of alice's.
	same(t, "the update", a.awaits("available "+b.jid).find("show").Text, "dnd")

	second := s.connect(alice + "/second")
	second.send("<presence/>")
	second.got("available "+second.jid, "available "+a.jid, "available "+b.jid)
	must(t, second.socket.Close())
	a.awaits("available "+second.jid, "unavailable "+second.jid)

	a.tell(bob, "subscribed") // In advance.
	a.got("push " + bob + " to approved")
	b.tell(alice, "subscribe")
	b.got("push "+alice+" from ask", "subscribed "+alice, "push "+alice+" both", "available "+a.jid)
	a.got("push " + bob + " both")

	a.setContact("<item jid='" + bob + "' subscription='remove'/>")
	a.got("unavailable "+b.jid, "push "+bob+" remove", "iq result")
	b.got("unsubscribe "+alice, "push "+alice+" to", "unavailable "+a.jid, "unsubscribed "+alice, "push "+alice+" none")
}

func TestDirectedAndBadPresence(t *testing.T) {
	s := shared(t)
	bob := s.user()
	a, b := s.connect(s.user()), s.appear(bob, 0)
	a.send("<presence><priority>128</priority></presence><presence type='here'/>")
	a.tell("bob@example.org", "subscribe")
	a.send("<presence to='%s'/><presence/><presence><show>xa</show></presence>", bob)
	a.got("presence bad-request", "presence bad-request", "presence remote-server-not-found", "available "+a.jid, "available "+a.jid)
	a.close()
	b.got("available "+a.jid, "unavailable "+a.jid)
}

// side is what one user has to do with another's presence, by appendix A of RFC 6121.
type side struct{ sees, asked, approvedFor bool }

func TestRostersFollowTheStatesOfTheRFC(t *testing.T) {
	s := shared(t)
	users := [2]string{s.user(), s.user()}
	clients := [2]*stream{s.connect(users[0]), s.connect(users[1])}
	var sides [2]side
	var listed [2]bool
	steps := rapid.SliceOfN(rapid.IntRange(0, 9), 200, 200).Example(1)
	for _, step := range steps {
		me, other := step%2, 1-step%2
		mine, theirs := &sides[me], &sides[other]
		kind := []string{"subscribe", "subscribed", "unsubscribe", "unsubscribed", "remove"}[step/2]
		switch {
		case kind == "subscribe" && mine.approvedFor:
			*mine, listed[me] = side{sees: true}, true
		case kind == "subscribe":
			mine.asked, listed[me] = !mine.sees, true
		case kind == "subscribed":
			*theirs, listed[me] = side{sees: theirs.sees || theirs.asked, approvedFor: !theirs.sees && !theirs.asked}, true
		case kind == "unsubscribe":
			mine.sees, mine.asked = false, false
		case kind == "unsubscribed":
			*theirs = side{}
		case listed[me]:
			mine.sees, mine.asked, *theirs, listed[me] = false, false, side{}, false
		}
		if kind == "remove" {
			clients[me].setContact("<item jid='" + users[other] + "' subscription='remove'/>")
		} else {
			clients[me].tell(users[other], kind)
		}
		for _, i := range []int{me, other} {
			clients[i].sync()
			state := slices.Index([][2]bool{{false, false}, {true, false}, {false, true}, {true, true}}, [2]bool{sides[i].sees, sides[1-i].sees})
			want := []string{users[1-i] + " " + []string{"none", "to", "from", "both"}[state]}
			if sides[i].asked {
				want[0] += " ask"
			}
			if sides[1-i].approvedFor {
				want[0] += " approved"
			}
			if !listed[i] {
				want = nil
			}
			same(t, fmt.Sprintf("roster %d after %s by %d", i, kind, me), clients[i].roster(), want)
		}
	}
}

func TestALaterUserOfANameInheritsNothing(t *testing.T) {
	s := own(t, "")
	alice, bob, carol := s.user(), s.user(), s.user()
	a, b, c := s.appear(alice, 0), s.appear(bob, 0), s.connect(carol)
	b.tell(alice, "subscribe")
	b.sync()
	a.tell(bob, "subscribed")
	a.sync()
	c.tell(bob, "subscribed") // In advance.
	c.sync()
	b.sync()
	b.do("<create node='news'/>")
	b.do("<subscribe node='news' jid='%s'/>", bob)
	id := b.manage()
	a.chat(bob, "private")
	a.chat(b.jid, "private")
	a.sync()
	must(t, b.socket.Close())
	unbound := s.authenticate(bob)

	s.API(t, "DELETE", "users/"+local(bob), "", nil)
	a.sync()
	a.chat(bob, "to nobody")
	a.got("message service-unavailable")
	s.addUser(local(bob))
	unbound.send("<iq type='set' id='b'><bind xmlns='urn:ietf:params:xml:ns:xmpp-bind'/></iq>")
	unbound.endsWith("not-authorized")
	same(t, "resumption", s.authenticate(bob).ask("<resume %s h='0' previd='%s'/>", sm, id).condition(), "item-not-found")
	for _, then := range []func(){s.crash, func() {}} {
		a, b = s.appear(alice, 0), s.connect(bob)
		a.publish("news", "one")
		same(t, "the roster", b.roster(), nil)
		same(t, "a watched contact's", a.roster(), []string{bob + " none"})
		same(t, "an approving contact's", s.connect(carol).roster(), []string{bob + " none"})
		same(t, "deleting the node", b.asOwner("delete", "news").condition(), "forbidden")
		b.drains()
		then()
	}
}
