//go:build interop

package jms

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/weftmq/weft/test/harness"
)

var (
	stompEscaper   = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`, ":", `\c`)
	stompUnescaper = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\r`, "\r", `\c`, ":")
)

type frame struct {
	command string
	headers map[string]string
	body    string
}

// stompClient speaks STOMP 1.2, and shares no code with the broker.
type stompClient struct {
	t      *testing.T
	socket net.Conn
	in     *bufio.Reader
	early  []frame // Messages that came before a receipt.
}

func dialSTOMP(t *testing.T, address string, login ...string) *stompClient {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	must(t, err)
	return logIn(t, socket, login...)
}

func logIn(t *testing.T, socket net.Conn, login ...string) *stompClient {
	t.Helper()
	t.Cleanup(func() { _ = socket.Close() })
	c := &stompClient{t: t, socket: socket, in: bufio.NewReader(socket)}
	c.write("CONNECT", "", append(login, "accept-version", "1.2", "host", "localhost")...)
	if f := c.read(); f.command != "CONNECTED" {
		t.Fatalf("CONNECT was answered by %q", f)
	}
	return c
}

// write takes headers as names and values in turn.
func (c *stompClient) write(command, body string, headers ...string) {
	c.t.Helper()
	text := command + "\n"
	for i := 0; i < len(headers); i += 2 {
		text += stompEscaper.Replace(headers[i]) + ":" + stompEscaper.Replace(headers[i+1]) + "\n"
	}
	_, err := fmt.Fprintf(c.socket, "%s\n%s\x00", text, body)
	must(c.t, err)
}

func (c *stompClient) until(end byte) string {
	c.t.Helper()
	text, err := c.in.ReadString(end)
	must(c.t, err)
	return text[:len(text)-1]
}

func (c *stompClient) read() frame {
	c.t.Helper()
	must(c.t, c.socket.SetReadDeadline(time.Now().Add(harness.Patience)))
	f := frame{headers: map[string]string{}}
	for f.command == "" {
		f.command = c.until('\n')
	}
	for line := c.until('\n'); line != ""; line = c.until('\n') {
		name, value, ok := strings.Cut(line, ":")
		if !ok || strings.Contains(line, "\x00") {
			c.t.Fatalf("%q is no header", line)
		}
		if _, repeated := f.headers[stompUnescaper.Replace(name)]; !repeated {
			f.headers[stompUnescaper.Replace(name)] = stompUnescaper.Replace(value)
		}
	}
	length, _ := strconv.Atoi(f.headers["content-length"]) // Without one, the body ends at the NUL.
	sized := make([]byte, length)
	_, err := io.ReadFull(c.in, sized)
	must(c.t, err)
	f.body = string(sized) + c.until(0)
	return f
}

// ask sends a frame, and returns its RECEIPT or ERROR.
func (c *stompClient) ask(command, body string, headers ...string) frame {
	c.t.Helper()
	c.write(command, body, append(headers, "receipt", "r")...)
	for {
		f := c.read()
		if f.command != "MESSAGE" {
			return f
		}
		c.early = append(c.early, f)
	}
}

func (c *stompClient) do(command, body string, headers ...string) {
	c.t.Helper()
	if f := c.ask(command, body, headers...); f.command != "RECEIPT" {
		c.t.Fatalf("%s was answered by %q", command, f)
	}
}

func (c *stompClient) next() (f frame) {
	c.t.Helper()
	if len(c.early) > 0 {
		f, c.early = c.early[0], c.early[1:]
	} else if f = c.read(); f.command != "MESSAGE" {
		c.t.Fatalf("got %q, want a MESSAGE", f)
	}
	return f
}

func TestPythonsSTOMPClient(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 3*harness.Patience)
	defer cancel()
	if out, err := exec.CommandContext(ctx, "/usr/bin/python3", "-B", "testdata/stomp_smoke.py", serve(t, "").stomp).CombinedOutput(); err != nil {
		t.Fatalf("%v (test/install-peers.sh installs what it needs)\n%s", err, out)
	}
}

func TestSTOMPOverWebSocket(t *testing.T) {
	t.Parallel()
	b := serve(t, "")
	ws, _, err := websocket.Dial(t.Context(), "ws://"+b.webSocket+"/stomp", &websocket.DialOptions{Subprotocols: []string{"v12.stomp"}})
	must(t, err)
	same(t, "the subprotocol", ws.Subprotocol(), "v12.stomp")
	browser, s := logIn(t, websocket.NetConn(context.Background(), ws, websocket.MessageText)), b.connect(autoAck)
	long := strings.Repeat("größer ", 30000)
	browser.do("SUBSCRIBE", "", "id", "1", "destination", "/queue/down", "ack", "client-individual")
	s.send("down", long, "unacknowledged")
	first := browser.next()
	same(t, "the first body", first.body, long)
	same(t, "the second", browser.next().body, "unacknowledged")
	browser.do("ACK", "", "id", first.headers["ack"])
	browser.do("SEND", long, "destination", "/queue/up")
	s.consume("up").expect(long)
	must(t, ws.CloseNow())
	s.consume("down").expectOnly("unacknowledged")
}

func TestAPersistentSTOMPSendSurvivesAKillAfterItsReceipt(t *testing.T) {
	t.Parallel()
	b := serve(t, "")
	c := dialSTOMP(t, b.stomp)
	c.do("SEND", "alone", "destination", "/queue/work", "persistent", "true")
	for _, transaction := range []string{"committed", "open"} {
		c.do("BEGIN", "", "transaction", transaction)
		c.write("SEND", transaction, "destination", "/queue/work", "persistent", "true", "transaction", transaction)
	}
	c.do("COMMIT", "", "transaction", "committed")
	b.crash()
	b.connect(autoAck).consume("work").expectOnly("alone", "committed")
}
