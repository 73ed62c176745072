package xmpp

import (
	"io"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/protocol/adapter"
	"github.com/weftmq/weft/internal/protocol/xmpp/wire"
)

func TestAClientHasOnlySoLongToLogIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		began := time.Now()
		go func() {
			newConn(t.Context(), &Server{warnings: adapter.NewWarnings(slog.New(slog.DiscardHandler))}, theirs).run()
			_ = theirs.Close()
		}()
		said, _ := io.ReadAll(ours)
		if lasted := time.Since(began); lasted != handshakeTimeout || !strings.Contains(string(said), "connection-timeout") {
			t.Errorf("got %q after %v, want connection-timeout after %v", said, lasted, handshakeTimeout)
		}
	})
}

func TestAllNodesTogetherKeepOnlySoManyItems(t *testing.T) {
	s, most := &Server{nodes: map[string]*node{}}, nodeSettings{persists: true, maxItems: maxItems}
	for i := 0; s.checkRoom("new", most) == nil && i <= maxExtraItems/(maxItems-defaultItems); i++ {
		s.nodes[strconv.Itoa(i)] = &node{nodeSettings: most}
	}
	if want := maxExtraItems / (maxItems - defaultItems); len(s.nodes) != want || s.checkRoom("new", defaultSettings) != nil {
		t.Errorf("there was room for %d of the largest nodes, want %d and then still for a usual one", len(s.nodes), want)
	}
}

func TestAUserHasOnlySoManyResourcesAndContacts(t *testing.T) {
	user, _ := wire.ParseJID("ann@localhost")
	online, contacts := &account{sessions: map[string]*session{}}, roster{}
	for i := range max(MaxResources, MaxContacts) { // Only their number matters.
		other, _ := wire.ParseJID(strconv.Itoa(i) + "@localhost")
		online.sessions[strconv.Itoa(i)], contacts[other] = nil, contact{listed: true}
	}
	s := &Server{online: map[wire.JID]*account{user: online}, rosters: map[wire.JID]roster{user: contacts}}
	another := &session{server: s, jid: user}
	if another.jid.Resource = "another"; another.register(nil, nil) {
		t.Error("one more resource was bound")
	}
	err := s.change(func(ch *change) error {
		ch.edits[pair{user, user}] = &contact{listed: true}
		return nil
	})
	if err == nil || !strings.Contains(err.Error(), "limit of 10000 contacts") {
		t.Errorf("got %v, want a refusal that names the limit", err)
	}
}
