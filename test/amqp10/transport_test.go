package amqp10

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	amqp "github.com/Azure/go-amqp"
	"github.com/coder/websocket"

	"github.com/weftmq/weft/internal/testcert"
	"github.com/weftmq/weft/test/harness"
)

// dialWebSocket takes only binary messages, as the binding allows no others.
func dialWebSocket(t *testing.T, address string, header http.Header) (*client, error) {
	t.Helper()
	ctx := patient(t)
	ws, _, err := websocket.Dial(ctx, "ws://"+address, &websocket.DialOptions{Subprotocols: []string{"binary", "amqp"}, HTTPHeader: header}) //nolint:bodyclose // The library does.
	must(t, err)
	same(t, "the subprotocol", ws.Subprotocol(), "amqp")
	conn, err := amqp.NewConn(ctx, websocket.NetConn(ctx, ws, websocket.MessageBinary), &amqp.ConnOptions{SASLType: amqp.SASLTypePlain("guest", "guest")})
	if err != nil {
		return nil, err
	}
	return clientOf(ctx, t, conn)
}

func TestOverTLSAndWebSocket(t *testing.T) {
	t.Parallel()
	certificate, long := testcert.New(t), strings.Repeat("long", 100_000)
	web, err := harness.FreeAddress()
	must(t, err)
	w := harness.Serve(t, harness.Options{TLS: true, Config: fmt.Sprintf(
		"[tls]\ncert = %q\nkey = %q\n[[listener]]\nprotocol = \"websocket\"\naddress = %q\n", certificate.Cert, certificate.Key, web)})
	pem, err := os.ReadFile(certificate.Cert)
	must(t, err)
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM(pem)
	ctx := patient(t)
	conn, err := amqp.Dial(ctx, "amqps://guest:guest@"+w.AMQPS, &amqp.ConnOptions{TLSConfig: trust})
	must(t, err)
	secure, err := clientOf(ctx, t, conn)
	must(t, err)
	browser, err := dialWebSocket(t, web, nil)
	must(t, err)

	secure.send("there", "short", long)
	browser.from("there").expect("short", long)
	browser.send("back", "short", long)
	secure.from("back").expect("short", long)

	if _, err := dialWebSocket(t, web, http.Header{"Origin": {"https://page.example"}}); err == nil {
		t.Error("a page of another origin logged in as guest")
	}
}

func TestAnAcceptorServesWebSocket(t *testing.T) {
	t.Parallel()
	c, err := dialWebSocket(t, serveArtemis(t).AMQP, nil)
	must(t, err)
	c.from("work").expectOnly("work")
}
