package bridge_test

import (
	"crypto/tls"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/protocol/openwire"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
	"github.com/weftmq/weft/test/harness"
)

// peer plays ActiveMQ's end of a duplex bridge step by step, so that a test
// can lose an answer or send a message again.
type peer struct {
	t      *testing.T
	socket net.Conn
	conn   *openwire.Conn
	serial int32
}

var (
	peerID    = wire.BrokerID{Value: "ID:scripted"}
	peerOffer = wire.Offer{Format: wire.Format{Version: wire.MaxVersion, Tight: true}, ProviderName: "ActiveMQ"}
)

func queue(name string) wire.Destination { return wire.Destination{Kind: wire.Queue, Name: name} }
func topic(name string) wire.Destination { return wire.Destination{Kind: wire.Topic, Name: name} }

func negotiate(t *testing.T, socket net.Conn) (*peer, error) {
	t.Cleanup(func() { _ = socket.Close() })
	conn, err := openwire.Negotiate(t.Context(), socket, nil, peerOffer)
	return &peer{t: t, socket: socket, conn: conn}, err
}

// dialIn opens a bridge to w as guest, unless the login is given.
func dialIn(t *testing.T, w *weft, properties string, login ...string) *peer {
	t.Helper()
	socket, err := net.Dial("tcp", w.port)
	must(t, err)
	p, err := negotiate(t, socket)
	must(t, err)
	login = append(login, "guest", "guest")
	p.send(&wire.BrokerInfo{BrokerID: peerID, BrokerName: "scripted", NetworkConnection: true, DuplexConnection: true, NetworkProperties: properties})
	p.introduce(login[0], login[1])
	return p
}

// answerDial waits for a Weft to give up its own protocol, and dial as a bridge.
func answerDial(t *testing.T, listener net.Listener) *peer {
	t.Helper()
	defer time.AfterFunc(harness.Patience, func() { _ = listener.Close() }).Stop()
	for {
		socket, err := listener.Accept()
		must(t, err)
		if secured, ok := socket.(*tls.Conn); ok {
			must(t, secured.Handshake())
		}
		p, err := negotiate(t, socket)
		if err != nil {
			_ = socket.Close()
			continue
		}
		p.send(&wire.BrokerInfo{BrokerID: peerID, BrokerName: "scripted"})
		p.introduce("", "")
		return p
	}
}

func (p *peer) introduce(user, password string) {
	p.send(&wire.ConnectionInfo{ConnectionID: wire.ConnectionID{Value: "c"}, UserName: user, Password: password})
	p.send(&wire.ConsumerInfo{
		ConsumerID:  wire.ConsumerID{ConnectionID: "c", SessionID: 1, Value: 1},
		Destination: topic("ActiveMQ.Advisory.Consumer.>,ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic"),
	})
}

func (p *peer) send(c wire.Command) {
	p.serial++
	c.Head().CommandID = p.serial
	p.conn.Send(c)
	p.conn.Flush()
}

// next skips commands until one of type T that fits. It is valid until the next read.
func next[T wire.Command](p *peer, fits func(T) bool) T {
	p.t.Helper()
	must(p.t, p.socket.SetReadDeadline(time.Now().Add(harness.Patience)))
	for {
		command, err := p.conn.Read()
		must(p.t, err)
		if c, ok := command.(T); ok && (fits == nil || fits(c)) {
			return c
		}
	}
}

func (p *peer) nextMessage() *wire.Message {
	p.t.Helper()
	return next(p, func(m *wire.Message) bool { return m.DataStructure == nil })
}

func nextAdvisory[T wire.Object](p *peer) T {
	p.t.Helper()
	return next(p, func(m *wire.Message) bool {
		_, ok := m.DataStructure.(T)
		return ok
	}).DataStructure.(T)
}

func (p *peer) advise(data wire.Object) {
	p.send(&wire.Message{Kind: wire.PlainMessage, Destination: topic("ActiveMQ.Advisory.Consumer.Queue.x"), DataStructure: data})
}

func (p *peer) consume(d wire.Destination, path ...wire.BrokerID) {
	p.advise(&wire.ConsumerInfo{ConsumerID: wire.ConsumerID{ConnectionID: "app", Value: int64(p.serial)}, Destination: d, BrokerPath: path})
}

// sync returns once Weft has acted on all that was sent before.
func (p *peer) sync() {
	p.t.Helper()
	for range 2 { // The first answer may come before the turn that follows its read.
		p.send(&wire.FlushCommand{Header: wire.Header{ResponseRequired: true}})
		next(p, func(r *wire.Response) bool { return r.CorrelationID == p.serial })
	}
}

// push forwards a numbered message, which has passed the brokers in path before the peer.
func (p *peer) push(d wire.Destination, n int, path ...wire.BrokerID) {
	p.send(&wire.Message{
		Header: wire.Header{ResponseRequired: true}, Kind: wire.TextMessage, Destination: d, Persistent: true,
		MessageID: wire.MessageID{ProducerID: wire.ProducerID{ConnectionID: "ID:app"}, ProducerSequenceID: int64(n)},
		Content:   wire.NewText(strconv.Itoa(n)), BrokerPath: append(path, peerID),
	})
}

func (p *peer) stored() {
	p.t.Helper()
	next(p, func(r *wire.Response) bool { return r.CorrelationID == p.serial })
}

func (p *peer) accept(m *wire.Message) { p.send(&wire.Response{CorrelationID: m.CommandID}) }

func (p *peer) expect(d wire.Destination, n int) *wire.Message {
	p.t.Helper()
	m := p.nextMessage()
	if m.Destination != d || !strings.HasSuffix(string(m.Content), strconv.Itoa(n)) {
		p.t.Fatalf("got %q for %s; want %d for %s", m.Content, m.Destination, n, d)
	}
	return m
}
