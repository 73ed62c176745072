// Package artemis_test drives a real broker that was started from a broker.xml, over every protocol.
package artemis_test

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	amqp "github.com/Azure/go-amqp"

	"github.com/weftmq/weft/internal/protocol/openwire"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
	"github.com/weftmq/weft/internal/testkit"
	"github.com/weftmq/weft/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

var must = testkit.Must

func dial(t *testing.T, address string) net.Conn {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	must(t, socket.SetDeadline(time.Now().Add(harness.Patience)))
	return socket
}

// stomp speaks STOMP 1.0, whose headers need no escapes.
type stomp struct {
	t      *testing.T
	socket net.Conn
	in     *bufio.Reader
}

func dialSTOMP(t *testing.T, address, user string) *stomp {
	t.Helper()
	socket := dial(t, address)
	c := &stomp{t, socket, bufio.NewReader(socket)}
	c.answers("CONNECTED", "CONNECT login:"+user+" passcode:secret client-id:"+user, "")
	return c
}

// answers sends a command and its headers, written with spaces between them.
func (c *stomp) answers(want, head, body string) {
	c.t.Helper()
	_, err := fmt.Fprintf(c.socket, "%s\nreceipt:r\n\n%s\x00", strings.ReplaceAll(head, " ", "\n"), body)
	must(c.t, err)
	c.expect(want + "\n")
}

func (c *stomp) do(head, body string) *stomp {
	c.t.Helper()
	c.answers("RECEIPT", head, body)
	return c
}

// expect reads a frame, which must hold each of the parts.
func (c *stomp) expect(parts ...string) {
	c.t.Helper()
	frame, err := c.in.ReadString(0)
	must(c.t, err)
	for _, part := range parts {
		if !strings.Contains(frame, part) {
			c.t.Fatalf("the frame %q lacks %q", frame, part)
		}
	}
}

func (c *stomp) gets(destination string, bodies ...string) {
	c.t.Helper()
	for _, body := range bodies {
		c.expect("MESSAGE\n", "\ndestination:"+destination+"\n", "\n\n"+body+"\x00")
	}
}

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	t.Cleanup(cancel)
	return ctx
}

func dialAMQP(t *testing.T, address, user string) *amqp.Session {
	t.Helper()
	conn, err := amqp.NewConn(patiently(t), dial(t, address), &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(user, "secret")})
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	session, err := conn.NewSession(patiently(t), nil)
	must(t, err)
	return session
}

// sendOpenWire sends one persistent text to a queue, and waits for the answer.
func sendOpenWire(t *testing.T, address, queue, text, duplicateKey string) {
	t.Helper()
	conn, err := openwire.Negotiate(patiently(t), dial(t, address), nil, wire.Offer{Format: wire.Format{Version: wire.MaxVersion, MaxFrameBytes: 1 << 20}})
	must(t, err)
	defer conn.Close()
	producer := wire.ProducerID{ConnectionID: "ID:" + text, SessionID: 1, Value: 1}
	conn.Send(&wire.ConnectionInfo{ConnectionID: wire.ConnectionID{Value: producer.ConnectionID}, ClientID: text, UserName: "admin", Password: "secret"})
	conn.Send(&wire.Message{
		Header: wire.Header{ResponseRequired: true}, Kind: wire.TextMessage, ProducerID: producer, MessageID: wire.MessageID{ProducerID: producer, ProducerSequenceID: 1},
		Destination: wire.Destination{Kind: wire.Queue, Name: queue}, Persistent: true, Priority: 4, Content: wire.NewText(text),
		Properties: wire.NewMap(map[string]any{"_AMQ_DUPL_ID": duplicateKey}),
	})
	conn.Flush()
	for {
		switch command, err := conn.Read(); command.(type) {
		case *wire.Response:
			return
		case *wire.BrokerInfo, *wire.ConnectionControl:
		default:
			t.Fatalf("the send was answered by %+v, %v", command, err)
		}
	}
}
