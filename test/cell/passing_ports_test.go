package cell_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/testcert"
	"github.com/weftmq/weft/test/harness"
)

// portedCell is a cell whose nodes have a listener of every kind, each on a port of its own.
type portedCell struct {
	*harness.Cell
	t      *testing.T
	ports  map[*harness.Node]map[string]string // By listener.
	shared testcert.Files
	own    map[*harness.Node]testcert.Files // Only that node's listener "own-ca" trusts it.
}

func servePorts(t *testing.T) *portedCell {
	c := &portedCell{
		Cell: harness.NewCell(t, 3, harness.Options{}), t: t, shared: testcert.New(t),
		ports: map[*harness.Node]map[string]string{}, own: map[*harness.Node]testcert.Files{},
	}
	secure := func(clientCA string) string {
		return fmt.Sprintf("tls = { cert = %q, key = %q, client_ca = %q }", c.shared.Cert, c.shared.Key, clientCA)
	}
	for _, n := range c.Nodes {
		c.ports[n], c.own[n] = map[string]string{}, testcert.New(t)
		var config strings.Builder
		for _, l := range [][3]string{
			{"auto", "auto"}, {"websocket", "websocket"}, {"only-" + n.Name, "auto"}, {"small", "auto", "connections = 1"},
			{"secure", "auto", secure(c.shared.Cert)}, {"own-ca", "auto", secure(c.own[n].Cert)}, {"https", "http", secure(c.shared.Cert)},
		} {
			address, err := harness.FreeAddress()
			if err != nil {
				t.Fatal(err)
			}
			c.ports[n][l[0]] = address
			fmt.Fprintf(&config, "[[listener]]\nname = %q\nprotocol = %q\naddress = %q\n%s\n", l[0], l[1], address, l[2])
		}
		if err := n.Configure(harness.Options{Config: config.String()}); err != nil {
			t.Fatal(err)
		}
	}
	c.Start(c.Nodes...)
	c.AwaitVoters()
	return c
}

// insist repeats an attempt, which an election that nobody asked for may spoil. The attempt's
// sockets are closed after it, unless it succeeds.
func (c *portedCell) insist(t *testing.T, attempt func(ctx context.Context, leader, follower *harness.Node) error) {
	t.Helper()
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(50 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
		leader := c.Leader()
		err := attempt(ctx, leader, c.Others(leader)[0])
		if err == nil {
			t.Cleanup(cancel)
			return
		}
		if cancel(); time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// dialUntil returns a socket that is closed when ctx ends.
func dialUntil(ctx context.Context, address string) (net.Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = socket.Close() })
	}
	return socket, err
}

func (s speaker) visit(ctx context.Context, address string, secure *tls.Config) (visit, net.Conn, error) {
	socket, err := dialUntil(ctx, address)
	if err != nil {
		return visit{}, nil, err
	}
	if secure != nil {
		socket = tls.Client(socket, secure)
	}
	v, err := s.login(ctx, socket)
	return v, socket, err
}

// showing returns the settings of a client that has this certificate.
func (c *portedCell) showing(files testcert.Files) *tls.Config {
	own, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	server, serverErr := tls.LoadX509KeyPair(c.shared.Cert, c.shared.Key)
	if err := errors.Join(err, serverErr); err != nil {
		c.t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(server.Leaf)
	return &tls.Config{Certificates: []tls.Certificate{own}, RootCAs: roots, ServerName: "127.0.0.1", MaxVersion: tls.VersionTLS12}
}

// askHTTP returns the status and body of the answer to guest, or the error's text.
func askHTTP(client *http.Client, method, url string) string {
	request, err := http.NewRequest(method, url, nil)
	if err != nil {
		return err.Error()
	}
	request.SetBasicAuth("guest", "guest")
	response, err := client.Do(request)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

var patientClient = &http.Client{Timeout: harness.Patience}

func getFrom(n *harness.Node, path string) string {
	return askHTTP(patientClient, http.MethodGet, "http://"+n.HTTP+path)
}

// mentions returns an error unless the text of what holds all parts.
func mentions(what any, parts ...string) error {
	text := fmt.Sprint(what)
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("want %q in: %.3000s", part, text)
		}
	}
	return nil
}
