package test

import (
	"crypto/tls"
	"fmt"
	"net/url"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/testcert"
	"github.com/weftmq/weft/test/harness"
)

const users = `
[[user]]
name = "admin"
password = "admin-secret"
permissions."/" = { configure = ".*", write = ".*", read = ".*" }
permissions.shop = { configure = ".*", write = ".*", read = ".*" }

[[user]]
name = "clerk"
password = "clerk-secret"
permissions.shop = { configure = '^mine', write = '^(mine|outbox)', read = '^(?!secret|outbox)' }
`

func serveShop(t *testing.T) (w *harness.Weft, admin *client) {
	t.Helper()
	w = harness.Serve(t, harness.Options{VHosts: []string{"/", "shop"}, Config: users})
	return w, connectAs(t, "admin:admin-secret", w.AMQP, "shop")
}

func TestUsersEnterOnlyTheirVirtualHostsAndPasswordsStayOutOfTheLog(t *testing.T) {
	t.Parallel()
	w, _ := serveShop(t)
	expectLoginRefused(t, w.URL(), amqp.AccessRefused) // Configuring users removes guest.
	expectLoginRefused(t, "amqp://clerk:admin-secret@"+w.AMQP+"/shop", amqp.AccessRefused)
	expectLoginRefused(t, "amqp://clerk:clerk-secret@"+w.AMQP+"/", amqp.NotAllowed)
	if err := w.Stop(); err != nil {
		t.Fatal(err)
	}
	if log := w.Log(); strings.Contains(log, "-secret") || !strings.Contains(log, "clerk") {
		t.Errorf("the log must name the refused user and no password:\n%s", log)
	}
}

func TestVirtualHostsShareNothing(t *testing.T) {
	t.Parallel()
	w, shop := serveShop(t)
	root := connectAs(t, "admin:admin-secret", w.AMQP, "")
	queue := shop.boundQueue("amq.fanout", "", nil)
	root.awaitQueueGone(queue)
	root.must(errorOf(root.QueueDeclare(queue, true, false, false, false, nil)))
	root.publish("amq.fanout", "", persistent("unroutable here"))
	root.send(queue, "root")
	shop.send(queue, "shop")
	root.expectQueue(queue, "root")
	shop.expectQueue(queue, "shop")
}

func TestPermissions(t *testing.T) {
	t.Parallel()
	w, admin := serveShop(t)
	for _, name := range []string{"secret", "outbox", "public"} {
		admin.must(errorOf(admin.QueueDeclare(name, true, false, false, false, nil)))
		admin.must(admin.ExchangeDeclare(name, "fanout", true, false, false, false, nil))
	}
	admin.send("secret", "kept")

	clerk := connectAs(t, "clerk:clerk-secret", w.AMQP, "shop")
	clerk.must(errorOf(clerk.QueueDeclare("mine", true, false, false, false, nil)))
	clerk.must(clerk.QueueBind("mine", "", "public", false, nil))
	clerk.publish("outbox", "", persistent("allowed"))
	admin.publish("public", "", persistent("news"))
	clerk.expectQueue("mine", "news")

	for _, tc := range []struct {
		name, refused string
		do            func(*client) error
	}{
		{"declaring", "configure access to queue 'other'", func(c *client) error {
			return errorOf(c.QueueDeclare("other", true, false, false, false, nil))
		}},
		{"a server-named queue", "configure access to queue 'amq.gen-", func(c *client) error {
			return errorOf(c.QueueDeclare("", false, false, true, false, nil))
		}},
		{"deleting a queue", "configure access to queue 'secret'", func(c *client) error { return errorOf(c.QueueDelete("secret", false, false, false)) }},
		{"deleting an exchange", "configure access to exchange 'public'", func(c *client) error { return c.ExchangeDelete("public", false, false) }},
		{"publishing after an allowed publish", "write access to exchange 'public'", func(c *client) error {
			c.publish("outbox", "", persistent("allowed"))
			return c.Publish("public", "", false, false, persistent(""))
		}},
		{"the default exchange", "write access to exchange 'amq.default'", func(c *client) error {
			return c.Publish("", "secret", false, false, persistent("intruder"))
		}},
		{"consuming", "read access to queue 'secret'", func(c *client) error {
			return errorOf(c.Consume("secret", "", true, false, false, false, nil))
		}},
		{"getting", "read access to queue 'secret'", func(c *client) error {
			_, _, err := c.Get("secret", true)
			return err
		}},
		{"purging", "read access to queue 'secret'", func(c *client) error { return errorOf(c.QueuePurge("secret", false)) }},
		{"binding from", "read access to exchange 'secret'", func(c *client) error { return c.QueueBind("mine", "", "secret", false, nil) }},
		{"binding to", "write access to queue 'secret'", func(c *client) error { return c.QueueBind("secret", "", "public", false, nil) }},
		{"binding an exchange", "write access to exchange 'secret'", func(c *client) error { return c.ExchangeBind("secret", "", "public", false, nil) }},
		{"dead-lettering into", "write access to exchange 'secret'", func(c *client) error {
			return errorOf(c.QueueDeclare("mine-2", true, false, false, false, amqp.Table{"x-dead-letter-exchange": "secret"}))
		}},
		{"an alternate exchange", "write access to exchange 'secret'", func(c *client) error {
			return c.ExchangeDeclare("mine", "direct", true, false, false, false, amqp.Table{"alternate-exchange": "secret"})
		}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := connectAs(t, "clerk:clerk-secret", w.AMQP, "shop")
			c.expectRefusal(tc.do(c), amqp.AccessRefused, "ACCESS_REFUSED - "+tc.refused)
		})
	}
	admin.expectQueue("secret", "kept")
}

func serveTLS(t *testing.T, extra string) (*harness.Weft, testcert.Files) {
	t.Helper()
	server := testcert.New(t)
	config := fmt.Sprintf("[tls]\ncert = %q\nkey = %q\n%s", server.Cert, server.Key, extra)
	return harness.Serve(t, harness.Options{TLS: true, Config: config}), server
}

func tlsURL(w *harness.Weft, trusted, own testcert.Files) string {
	return "amqps://" + w.AMQPS + "/?" + url.Values{"cacertfile": {trusted.Cert}, "certfile": {own.Cert}, "keyfile": {own.Key}}.Encode()
}

func TestTLSCarriesMessagesAndRefusesWhatIsNotTLS(t *testing.T) {
	t.Parallel()
	w, server := serveTLS(t, "")
	conn, err := amqp.Dial(tlsURL(w, server, testcert.Files{}))
	if err != nil {
		t.Fatal(err)
	}
	c := clientOf(t, conn, w.AMQPS)
	queue, long := c.queue(nil), strings.Repeat("long", 1<<20)
	c.send(queue, "short", long)
	c.expectDeliveries(c.consume(queue, 0, nil), "short", long)

	if _, err := amqp.Dial("amqp://" + w.AMQPS); err == nil {
		t.Error("the TLS port served a client without TLS")
	}
	old := &tls.Config{InsecureSkipVerify: true, MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11}
	if _, err := amqp.DialTLS("amqps://"+w.AMQPS, old); err == nil {
		t.Error("TLS 1.1 was accepted")
	}
}

func TestClientCertificatesAreRequiredOnceConfigured(t *testing.T) {
	t.Parallel()
	known := testcert.New(t)
	w, server := serveTLS(t, fmt.Sprintf("client_ca = %q", known.Cert))
	for name, own := range map[string]testcert.Files{"known": known, "unknown": testcert.New(t), "no": {}} {
		conn, err := amqp.Dial(tlsURL(w, server, own))
		if (err == nil) != (own == known) {
			t.Errorf("with %s certificate: %v", name, err)
		}
		if err == nil {
			clientOf(t, conn, w.AMQPS).queue(nil)
		}
	}
}
