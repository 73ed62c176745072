package stomp

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/weftmq/weft/internal/testcert"
	"github.com/weftmq/weft/internal/transport"
)

// These tests use real sockets, and so the real clock.

const patience = 30 * time.Second

func (r *rig) listenOn(config *tls.Config, protocols ...transport.Protocol) *transport.Listener {
	l, err := transport.Listen("127.0.0.1:0", transport.Options{TLS: config, Protocols: protocols})
	r.must(err)
	r.Cleanup(func() { _ = l.Close() })
	return l
}

func TestOverTCP(t *testing.T) {
	r := newRig(t)
	own, shared := r.listenOn(nil, r.server.Protocol()), r.listenOn(nil, r.server.Detected()...)
	for opening, l := range map[string]*transport.Listener{"\r\nCONNECT": own, "CONNECT": shared, "STOMP": shared} {
		socket, err := net.Dial("tcp", l.Addr().String())
		r.must(err)
		r.must(socket.SetDeadline(time.Now().Add(patience)))
		body := strings.Repeat("x", 1<<20)
		_, err = io.WriteString(socket, text(opening)+text("SUBSCRIBE", "destination:q")+text("SEND", "destination:q", "|"+body)+text("DISCONNECT", "receipt:bye"))
		r.must(err)
		got, err := io.ReadAll(socket)
		if err != nil || !strings.HasPrefix(string(got), "CONNECTED\n") || !strings.HasSuffix(string(got), "RECEIPT\nreceipt-id:bye\n\n\x00") {
			t.Errorf("after %q: %.200q, %v", opening, got, err)
		}
		r.must(socket.Close())
	}
}

type page struct {
	*rig
	*websocket.Conn
	ctx context.Context
}

func (r *rig) openPage(url string, opts *websocket.DialOptions) page {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	r.Cleanup(cancel)
	conn, _, err := websocket.Dial(ctx, url, opts) //nolint:bodyclose // The library owns the body.
	r.must(err)
	r.Cleanup(func() { _ = conn.CloseNow() })
	conn.SetReadLimit(-1)
	return page{r, conn, ctx}
}

func (p page) say(kind websocket.MessageType, text string) {
	p.must(p.Write(p.ctx, kind, []byte(text)))
}

// hear checks that the next message is one frame with this start and end.
func (p page) hear(kind websocket.MessageType, start, end string) {
	p.Helper()
	gotKind, got, err := p.Read(p.ctx)
	if err != nil || gotKind != kind || !strings.HasPrefix(string(got), start) || !strings.HasSuffix(string(got), end+"\x00") {
		p.Fatalf("got %v %.200q, %v; want %v %q...%.40q", gotKind, got, err, kind, start, end)
	}
}

func TestOverWebSocket(t *testing.T) {
	files := testcert.New(t)
	pair, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(pair.Leaf)
	trusting := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}

	for scheme, config := range map[string]*tls.Config{"ws://": nil, "wss://": {Certificates: []tls.Certificate{pair}}} {
		r := newRig(t)
		l := r.listenOn(config, transport.WebSocket(r.server.WebSocket()))
		p := r.openPage(scheme+l.Addr().String()+"/any/path", &websocket.DialOptions{HTTPClient: trusting, Subprotocols: []string{"v10.stomp", "v12.stomp"}})
		if p.Subprotocol() != "v12.stomp" {
			t.Errorf("the subprotocol is %q", p.Subprotocol())
		}
		p.say(websocket.MessageText, "CONN")
		p.say(websocket.MessageBinary, text("ECT", "accept-version:1.2"))
		p.hear(websocket.MessageText, "CONNECTED\n", "\n\n")

		large := strings.Repeat("é", 200<<10)
		p.say(websocket.MessageBinary, text("SEND", "destination:q", "|one")+text("SEND", "destination:q", "content-length:3", "|\xff\x00\n")+
			text("SEND", "destination:q", "|"+large)+text("SUBSCRIBE", "id:s", "destination:q"))
		p.hear(websocket.MessageText, "MESSAGE\n", "\n\none")
		p.hear(websocket.MessageBinary, "MESSAGE\n", "\n\n\xff\x00\n")
		p.hear(websocket.MessageText, "MESSAGE\n", "\n\n"+large)

		r.running.Go(func() { _ = l.Close() })
		p.hear(websocket.MessageText, "ERROR\n", "shutting down")
		if _, _, err := p.Read(p.ctx); websocket.CloseStatus(err) != websocket.StatusNormalClosure {
			t.Errorf("it ended with %v", err)
		}
	}
}

func TestAPageOfAnotherOriginGetsNoLoopbackLogin(t *testing.T) {
	r := newRig(t)
	own := r.listenOn(nil, transport.WebSocket(r.server.WebSocket())).Addr().String()
	for _, tc := range []struct {
		name, origin, host string
		local              bool
	}{
		{name: "a client that is no browser", local: true},
		{name: "one that names the broker itself", origin: "http://" + own, local: true},
		{name: "another site", origin: "https://example.com"},
		{name: "another port of this machine", origin: "http://127.0.0.1:1"},
		{name: "a file or a sandbox", origin: "null"},
		{name: "a site whose name resolves here", origin: "http://example.com:61614", host: "example.com:61614"},
	} {
		for login, admitted := range map[string]bool{"": tc.local, "login:guest\npasscode:guest\n": tc.local, "login:ann\npasscode:secret\n": true} {
			t.Run(tc.name, func(t *testing.T) {
				opts := &websocket.DialOptions{Host: tc.host, HTTPHeader: http.Header{}}
				if tc.origin != "" {
					opts.HTTPHeader.Set("Origin", tc.origin)
				}
				p := (&rig{T: t}).openPage("ws://"+own, opts)
				p.say(websocket.MessageText, "CONNECT\n"+login+"\n\x00")
				p.hear(websocket.MessageText, map[bool]string{true: "CONNECTED\n", false: "ERROR\nmessage:login refused"}[admitted], "")
			})
		}
	}
}

func TestAnHTTPRequestThatIsNoUpgradeIsToldSo(t *testing.T) {
	r := newRig(t)
	l := r.listenOn(nil, transport.WebSocket(r.server.WebSocket()))
	for request, want := range map[string]int{
		"GET / HTTP/1.1\r\nHost: a\r\n\r\n": http.StatusUpgradeRequired,
		("GET / HTTP/1.1\r\n" + strings.Repeat("x", transport.MaxUpgradeBytes))[:transport.MaxUpgradeBytes]: http.StatusBadRequest,
	} {
		socket, err := net.Dial("tcp", l.Addr().String())
		r.must(err)
		r.must(socket.SetDeadline(time.Now().Add(patience)))
		_, err = io.WriteString(socket, request)
		r.must(err)
		response, err := http.ReadResponse(bufio.NewReader(socket), nil)
		if r.must(err); response.StatusCode != want {
			t.Errorf("%.30q got %s", request, response.Status)
		}
		r.must(response.Body.Close())
		r.must(socket.Close())
	}
}
