package xmpp

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func TestMessagesAreRoutedByTypeAndAddress(t *testing.T) {
	s := shared(t)
	bob, absent := s.user(), s.user()
	alice, silent := s.connect(s.user()), s.connect(bob+"/silent")
	resources := map[string]*stream{"silent": silent}
	for name, priority := range map[string]int{"top": 5, "twin": 5, "low": 0, "negative": -1} {
		resources[name] = s.appear(bob+"/"+name, priority)
	}
	for _, c := range resources {
		c.sync()
	}
	const unavailable = "message service-unavailable"
	for _, tc := range []struct{ to, kind, reaches, bounce string }{
		{bob, "chat", "top twin", ""},
		{strings.ToUpper(bob), "", "top twin", ""},
		{bob, "unheard-of", "top twin", ""},
		{bob, "headline", "top twin low", ""},
		{bob, "groupchat", "", unavailable},
		{bob, "error", "", ""},
		{bob + "/negative", "chat", "negative", ""},
		{bob + "/silent", "groupchat", "silent", ""},
		{bob + "/gone", "chat", "top twin", ""},
		{bob + "/gone", "normal", "", unavailable},
		{bob + "/gone", "headline", "", ""},
		{absent, "headline", "", ""},
		{"nobody@localhost", "chat", "", unavailable},
		{"nobody@localhost", "error", "", ""},
		{"localhost", "chat", "", unavailable},
		{"bob@example.org", "chat", "", "message remote-server-not-found"},
		{"@", "chat", "", "message jid-malformed"},
	} {
		text := tc.kind + " to " + tc.to
		alice.send("<message to='%s' type='%s' from='guest@localhost'><body>%s</body></message>", tc.to, tc.kind, text)
		if tc.bounce == "" {
			alice.got()
		} else {
			alice.got(tc.bounce)
		}
		for name, c := range resources {
			if strings.Contains(tc.reaches, name) {
				same(t, "the sender", c.awaits(text).attr("from"), alice.jid)
			}
			c.got()
		}
	}
}

func TestRequestsGetExactlyOneAnswer(t *testing.T) {
	s := shared(t)
	stranger := s.user()
	alice, bob := s.connect(s.user()), s.connect(s.user())
	const ping, info = "<ping xmlns='urn:xmpp:ping'/>", "<query xmlns='http://jabber.org/protocol/disco#info'/>"
	for _, tc := range []struct{ attrs, inside, want string }{
		{"type='get' id='1'", ping, "iq result"},
		{"type='get' id='1'", info, "iq result"},
		{"type='get' id='1' to='queue.localhost'", info, "iq result"},
		{"type='get' id='1' to='localhost'", "<query xmlns='jabber:iq:version'/>", "iq result"},
		{"type='get' id='1' to='localhost'", strings.Replace(info, "/>", " node='x'/>", 1), "iq item-not-found"},
		{"type='get' id='1' to='" + stranger + "'", info, "iq service-unavailable"},
		{"type='get' id='1' to='nobody@localhost'", info, "iq service-unavailable"},
		{"type='get' id='1' to='" + stranger + "/gone'", ping, "iq service-unavailable"},
		{"type='get' id='1' to='" + stranger + "'", "<query xmlns='jabber:iq:roster'/>", "iq forbidden"},
		{"type='get' id='1' to='nobody@localhost'", "<query xmlns='jabber:iq:roster'/>", "iq service-unavailable"},
		{"type='get' id='1' to='nobody@localhost'", "<query xmlns='http://jabber.org/protocol/disco#items' node='x'/>", "iq result"},
		{"type='set' id='1'", "<x xmlns='urn:unknown'/>", "iq service-unavailable"},
		{"type='get' id='1'", "", "iq bad-request"},
		{"type='get' id='1'", ping + ping, "iq bad-request"},
		{"type='get'", ping, "iq bad-request"},
		{"type='ask' id='1'", ping, "iq bad-request"},
	} {
		alice.send("<iq %s>%s</iq>", tc.attrs, tc.inside)
		alice.got(tc.want)
	}
	alice.send("<iq type='result' id='1' to='nobody@localhost/x'/><iq type='error' id='1' to='localhost'/>")
	alice.got()

	bob.manage()
	alice.send("<iq type='get' id='2' to='%s'>%s</iq>", bob.jid, ping)
	same(t, "the asker", bob.next().attr("from"), alice.jid)
	bob.close() // Without having acknowledged it.
	same(t, "the answer's id", alice.awaits("iq service-unavailable").attr("id"), "2")
}

func TestOfflineChatComesInOrderAndBeforeNewChat(t *testing.T) {
	s := shared(t)
	alice, bob := s.connect(s.user()), s.user()
	const count = 3000 // More than the inbox's window.
	for i := range count {
		alice.chat(bob, strconv.Itoa(i))
	}
	alice.send("<message to='%s' type='chat'><composing xmlns='http://jabber.org/protocol/chatstates'/></message>", bob)
	alice.send("<message to='%s'><body>x</body><headers xmlns='http://jabber.org/protocol/shim'><header name='TTL'>0</header></headers></message>", bob)
	alice.got()

	c := s.connect(bob)
	c.manage()
	c.send("<presence><priority>-1</priority></presence>")
	c.got("available " + c.jid)
	c.send("<presence/>")
	first := c.awaits("available "+c.jid, "0")
	same(t, "who sent and who delayed it", first.attr("from")+" "+first.find("delay").attr("from"), alice.jid+" localhost")
	alice.chat(bob, "new")
	alice.got()
	for i := 1; i < count; i++ {
		if c.awaits(strconv.Itoa(i)); i%500 == 0 || i%500 == 499 {
			c.acknowledge()
		}
	}
	c.awaits("new")
	c.acknowledge()
	c.close()
	s.connect(bob).drains()
}

func TestAClientThatDoesNotReadSlowsNobodyAndLosesNoChat(t *testing.T) {
	s := shared(t)
	bob := s.user()
	alice, slow := s.connect(s.user()), s.appear(bob, 0)
	slow.manage()
	const count = 150
	filler := strings.Repeat("x", 100<<10)
	for i := range count {
		alice.send("<message to='%s' type='chat' id='%d'><body>%s</body></message>", bob, i, filler)
	}
	alice.got()
	var refused int
	for range 100 { // What cannot wait in the inbox is refused, once it has piled up.
		alice.send("<message to='%s' type='headline'><body>%s</body></message>", bob, filler)
	}
	for _, bounce := range alice.sync() {
		same(t, "the refusal", bounce.condition(), "resource-constraint")
		refused++
	}
	if refused == 0 || refused > 25 {
		t.Fatalf("%d headlines were refused", refused)
	}
	for i := 0; i < count; {
		n := slow.next()
		if slow.acknowledge(); n.attr("type") == "chat" {
			same(t, "the order", n.attr("id"), strconv.Itoa(i))
			i++
		}
	}
}

func TestAStrangersPresenceCannotEndASlowClientsSession(t *testing.T) {
	s := shared(t)
	bob := s.user()
	stranger, slow := s.connect(s.user()), s.appear(bob, 0)
	id := slow.manage()
	must(t, slow.socket.Close())
	status := "<status>" + strings.Repeat("x", 250<<10) + "</status>"
	for range 35 { // Each kind alone brings 8 MiB.
		stranger.send("<presence to='%s'>%s</presence><presence type='unavailable'/>", bob, status)
		stranger.send("<presence to='%s' type='subscribe'>%s</presence><presence to='%[1]s' type='unsubscribe'>%[2]s</presence>", bob, status)
	}
	stranger.sync()
	same(t, "the answer", s.authenticate(bob).ask("<resume %s h='0' previd='%s'/>", sm, id).name(), "resumed")
}

func TestHintsAndTimesInChat(t *testing.T) {
	s := shared(t)
	bob := s.user()
	alice := s.connect(s.user())
	const hinted = "<message to='%s' type='chat'>%s<no-store xmlns='urn:xmpp:hints'/></message>"
	alice.send(hinted, bob, "<paused xmlns='http://jabber.org/protocol/chatstates'/>")
	alice.send(hinted, bob, "<body>now or never</body>")
	alice.got("message service-unavailable")
	b := s.connect(bob)
	b.drains()
	const delay = "<delay xmlns='urn:xmpp:delay' stamp='2002-09-10T23:08:25Z' from='%s'/>"
	alice.send(hinted, bob, "<body>late</body>"+fmt.Sprintf(delay+delay, "LOCALHOST", alice.jid))
	same(t, "who says that it is late", b.awaits("late").each("delay", "from"), []string{alice.jid})
}

func TestResumption(t *testing.T) {
	s := shared(t)
	bob := s.user()
	alice, old := s.connect(s.user()), s.appear(bob+"/phone", 0)
	id := old.manage()
	same(t, "enabling twice", old.ask("<enable %s/>", sm).condition(), "unexpected-request")
	old.send("<presence to='%s'/>", alice.jid)
	alice.awaits("available " + old.jid)
	old.chat(alice.jid, "hello")
	same(t, "the count", old.ask("<r %s/>", sm).attr("h"), "2")
	alice.chat(bob, "seen")
	alice.chat(bob, "unseen")
	alice.got("hello")

	thief := s.authenticate(s.user())
	same(t, "another user's resumption", thief.ask("<resume %s h='0' previd='%s'/>", sm, id).condition(), "item-not-found")
	same(t, "binding instead", thief.bind("").attr("type"), "result")

	c := s.authenticate(bob) // While the old connection still looks alive.
	same(t, "the count at resumption", c.ask("<resume %s h='1' previd='%s'/>", sm, id).attr("h"), "2")
	old.awaits("seen", "unseen")
	old.endsWith("conflict")
	c.awaits("unseen")
	alice.got() // Its presence never changed.

	c.send("<a %s h='9'/>", sm)
	c.endsWith("undefined-condition handled-count-too-high")
	alice.got("unavailable " + old.jid)
	c = s.authenticate(bob)
	same(t, "resuming an ended session", c.ask("<resume %s h='0' previd='%s'/>", sm, id).condition(), "item-not-found")
	c.bind("")
	c.drains("unseen")
}

func TestChatGoesToTheInboxOnlyIfNoResourceAcknowledgedIt(t *testing.T) {
	s := shared(t)
	bob := s.user()
	alice, first, second := s.connect(s.user()), s.appear(bob, 0), s.appear(bob, 0)
	first.sync()
	first.manage()
	second.manage()
	for i := range 3 {
		alice.chat(bob, fmt.Sprint(i))
	}
	alice.got()
	first.awaits("0")
	first.acknowledge()
	first.close()
	second.awaits("0", "1", "2", "unavailable "+first.jid)
	second.close()
	s.connect(bob).drains("1", "2")
}

func TestCutsAndResumptionsLoseAndRepeatNothing(t *testing.T) {
	s := shared(t)
	bob := s.user()
	alice, c := s.connect(s.user()), s.connect(bob)
	const count, ahead = 3000, 1500
	for i := range ahead { // These come from the inbox, and the rest first behind them and then directly.
		alice.chat(bob, strconv.Itoa(i))
	}
	alice.got()
	id := c.manage()
	c.send("<presence/>")
	c.awaits("available " + c.jid)
	random := rand.New(rand.NewPCG(1, 2))
	for i, sent := 0, ahead; i < count; i++ {
		for ; sent < min(count, i+1+random.IntN(50)) || sent < count && i%3 == 0 && sent < ahead+i/3; sent++ {
			alice.chat(bob, strconv.Itoa(sent))
		}
		c.awaits(strconv.Itoa(i))
		switch chance := random.IntN(200); {
		case chance == 0:
			received := c.received
			must(t, c.socket.Close())
			c = s.authenticate(bob)
			same(t, "the answer", c.ask("<resume %s h='%d' previd='%s'/>", sm, received, id).name(), "resumed")
			c.received = received
		case chance < 10:
			c.acknowledge()
		}
	}
	c.acknowledge()
	c.close()
	s.connect(bob).drains()
}

func TestTypingIsNotKeptWhateverAClientAddsToIt(t *testing.T) {
	s := shared(t)
	alice, bob := s.connect(s.user()), s.user()
	for _, extra := range []string{"<origin-id xmlns='urn:xmpp:sid:0' id='1'/>", "<request xmlns='urn:xmpp:receipts'/>"} {
		for _, to := range []string{bob, "xmpp." + local(bob) + `\40localhost@queue.localhost`} {
			alice.send("<message to='%s' type='chat'><composing xmlns='http://jabber.org/protocol/chatstates'/>%s</message>", to, extra)
		}
	}
	alice.got()
	s.connect(bob).drains()
}
