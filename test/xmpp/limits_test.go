package xmpp

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheOldestOfTooManyWaitingSessionsEnds(t *testing.T) {
	s := shared(t)
	user := s.user()
	watcher := s.connect(s.user())
	ids := map[string]string{}
	for range 17 {
		c := s.connect(user)
		ids[c.jid] = c.manage()
		c.send("<presence to='%s'/>", watcher.jid)
		watcher.awaits("available " + c.jid)
		must(t, c.socket.Close())
	}
	gone := watcher.next()
	same(t, "what the watcher hears", gone.attr("type"), "unavailable")
	for jid, id := range ids {
		answer := s.authenticate(user).ask("<resume %s h='0' previd='%s'/>", sm, id)
		same(t, "whether "+jid+" resumes", answer.name() == "resumed", jid != gone.attr("from"))
	}
}

func TestPresenceHasALimit(t *testing.T) {
	s := shared(t)
	user := s.user()
	c, sibling := s.connect(user), s.appear(user, 0)
	const status = "<presence%s><status>%s</status></presence>"
	c.send(status, "", strings.Repeat("x", 16<<10))
	c.got("presence policy-violation")
	c.send(status, "", strings.Repeat("x", 15<<10))
	same(t, "its address", sibling.awaits("available "+c.jid).attr("to"), user)
	c.send(status, " type='unavailable'", strings.Repeat("x", 16<<10))
	same(t, "whether a long farewell is passed on", sibling.awaits("unavailable "+c.jid).has("status"), false)
}

func TestAStanzaWithTheMostAttributesKeepsItsSender(t *testing.T) {
	s := shared(t)
	alice, bob := s.connect(s.user()), s.user()
	alice.send("<message to='%s' a%s=''><body>full</body></message>", bob, strings.Join(numbers(0, 127), "='' a"))
	alice.got()
	c := s.connect(bob)
	c.send("<presence/>")
	same(t, "the sender", c.awaits("available "+c.jid, "full").attr("from"), alice.jid)
}

func TestNamesAndGroupsAreBounded(t *testing.T) {
	s := shared(t)
	c, long := s.connect(s.user()), strings.Repeat("n", 256)
	var groups strings.Builder
	for i := range 65 {
		fmt.Fprintf(&groups, "<group>%d</group>", i)
	}
	c.setContact("<item jid='a'>" + groups.String() + "</item>")
	c.got("iq not-acceptable")
	same(t, "a long node", c.pubsub("set", "<create node='%s'/>", long).condition(), "not-acceptable")
	same(t, "a long id", c.pubsub("set", "<publish node='%s'><item id='%s'><b/></item></publish>", unique("n"), long).condition(), "not-acceptable")
}

func TestDirectedPresenceIsBounded(t *testing.T) {
	s := shared(t)
	c, absent := s.connect(s.user()), s.user()
	var all strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&all, "<presence to='%s/%d'/>", absent, i)
	}
	c.send("%s", all.String())
	c.got()
	c.send("<presence to='%s'/>", absent)
	c.got("presence resource-constraint")
}

func TestALargeRequestForASubscriptionLosesItsContent(t *testing.T) {
	s := shared(t)
	for bytes, kept := range map[int]bool{3 << 10: true, 4 << 10: false} {
		asker, user := s.connect(s.user()), s.user()
		asker.send("<presence to='%s' type='subscribe'><status>%s</status></presence>", user, strings.Repeat("x", bytes))
		asker.sync()
		c := s.connect(user)
		c.send("<presence/>")
		request := c.next()
		for request.attr("type") != "subscribe" {
			request = c.next()
		}
		same(t, "whether its content was kept", request.has("status"), kept)
	}
}
