package xmpp

import (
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
