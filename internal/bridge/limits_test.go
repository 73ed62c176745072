package bridge

import (
	"net"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/openwire"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
	"github.com/weftmq/weft/internal/testbroker"
)

func wantRefusal(t *testing.T, err error, saying string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), saying) {
		t.Errorf("got %v, want a refusal that says %q", err, saying)
	}
}

// negotiated returns the two ends of a connection.
func negotiated(t *testing.T) (ends [2]*openwire.Conn) {
	ours, theirs := net.Pipe()
	for i, socket := range []net.Conn{ours, theirs} {
		go func() {
			ends[i], _ = openwire.Negotiate(t.Context(), socket, nil, wire.Offer{Format: wire.Format{Version: wire.MaxVersion}})
		}()
	}
	if synctest.Wait(); ends[0] == nil || ends[1] == nil {
		t.Fatal("the negotiation failed")
	}
	t.Cleanup(func() {
		_, _ = ours.Close(), theirs.Close()
		ends[0].Close()
		ends[1].Close()
	})
	return ends
}

func TestAPeersLoginIsBoundedInSizeAndTime(t *testing.T) {
	for _, tc := range []struct {
		name  string
		sends wire.Command
		lasts time.Duration
		says  string
	}{
		{"silence", new(wire.KeepAliveInfo), HandshakeTimeout, "within 10s"},
		{"a large frame", &wire.Message{Kind: wire.BytesMessage, Content: make([]byte, 2<<20)}, 0, "262144 bytes before the login"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ends, began := negotiated(t), time.Now()
				ends[1].Send(tc.sends)
				ends[1].Flush()
				_, err := (&session{wire: ends[0]}).admit(nil)
				if wantRefusal(t, err, tc.says); time.Since(began) != tc.lasts {
					t.Errorf("it took %v, want %v", time.Since(began), tc.lasts)
				}
			})
		})
	}
}

func TestBridgesAndWhatTheyAnnounceAreBounded(t *testing.T) {
	s := &session{
		wire:     &openwire.Conn{Agreed: wire.Offer{Format: wire.Format{Version: wire.MaxVersion}}},
		peerName: strings.Repeat("n", MaxPeerNameBytes+1), peerID: wire.BrokerID{Value: "id"}, staleAdverts: set{}, peerKnows: set{},
	}
	wantRefusal(t, s.checkPeer(), "at most 128 bytes")
	wantRefusal(t, (&Bridge{ctx: t.Context(), sessions: make([]*session, MaxBridges)}).enrol(s), "limit of 1024 bridges")

	s.terms.temporaries = true
	for i := range MaxPeerConsumers {
		s.peerKnows.add(message.Address{Kind: message.TempQueue, Name: strconv.Itoa(i)})
	}
	another := &wire.DestinationInfo{Destination: wire.Destination{Kind: wire.TempQueue, Name: "ID:peer:1"}}
	wantRefusal(t, s.onPeerTemporary(another), "limit of 100000 temporary destinations")
}

func TestAPeerAnnouncesOnlySoManyConsumers(t *testing.T) {
	testbroker.Run(t, func(r *testbroker.Rig) {
		user, err := r.Users.Login("ann", "secret", nil)
		r.Must(err)
		s := new(session)
		s.conn, err = r.Destinations.Connect("/", user)
		r.Must(err)
		defer s.conn.Close()
		s.consumers = map[wire.ConsumerID]*peerConsumer{}
		for i := range int64(100_000) { // Only their number matters.
			s.consumers[wire.ConsumerID{Value: i}] = nil
		}
		another := &peerConsumer{addresses: []message.Address{{Name: "q"}}}
		wantRefusal(t, s.addPeerConsumer(wire.ConsumerID{Value: -1}, another), "limit of 100000 consumers")
	})
}
