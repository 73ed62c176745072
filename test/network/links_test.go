package network_test

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/weftmq/weft/internal/testcert"
	"github.com/weftmq/weft/test/harness"
)

// awaitReason waits until `weft network` shows a link down for the given reason.
func awaitReason(t *testing.T, w *harness.Weft, reason string) (table string) {
	t.Helper()
	harness.Eventually(t, "a link down with the reason "+reason, func() bool {
		out, err := exec.Command(harness.Binary(t), "network", "--url", w.HTTP).CombinedOutput()
		if err != nil {
			t.Fatalf("weft network: %v\n%s", err, out)
		}
		table = string(out)
		for line := range strings.Lines(table) {
			if _, after, down := strings.Cut(line, " down "); down && strings.Contains(after, reason) {
				return true
			}
		}
		return false
	})
	return table
}

// carries requires that a message gets from one broker to a new queue on another.
func carries(t *testing.T, from, to *harness.Weft) {
	t.Helper()
	queue := "to " + to.AMQP
	in := connect(t, to).declare(queue, nil).consume(queue, 0)
	connect(t, from).declare(queue, nil).send("", queue, "across")
	in.expect("across")
}

func reload(t *testing.T, w *harness.Weft, o harness.Options) {
	t.Helper()
	must(t, w.Configure(o))
	must(t, w.Signal(syscall.SIGHUP))
}

func TestALinkThatDiesInItsHandshakeIsReportedAndDialledAgain(t *testing.T) {
	t.Parallel()
	b := serve(t, "b")
	wire := harness.NewProxy(t, b.AMQP, harness.HangUp)
	a := harness.Serve(t, harness.Options{Name: "a", Config: wire.Link()})
	harness.Eventually(t, "three attempts", func() bool { return wire.Accepted.Load() >= 3 })
	if links := status(t, a).Links; len(links) != 1 || links[0].Up || links[0].Reason == "" {
		t.Errorf("the links are %+v", links)
	}
	wire.Behave(harness.StaySilent)
	awaitReason(t, a, "within")
	wire.Behave(harness.Forward)
	wire.Cut()
	carries(t, a, b)
}

func TestALinkIsUpOnlyWhenBothEndsHaveIt(t *testing.T) {
	t.Parallel()
	b := serve(t, "b")
	wire := harness.NewProxy(t, b.AMQP, harness.Forward)
	wire.DropAnswers.Store(true)
	a := harness.Serve(t, harness.Options{Name: "a", Config: wire.Link()})
	harness.Eventually(t, "an attempt", func() bool { return wire.Accepted.Load() > 0 })
	if linksUp(t, a)+linksUp(t, b) != 0 {
		t.Fatal("a link that works one way is shown as up")
	}
	wire.DropAnswers.Store(false)
	wire.Cut()

	awaitLinks(t, 1, a)
	if links := status(t, b).Links; len(links) == 0 {
		t.Error("the dialler shows the link as up, and the other end does not list it")
	}
	awaitLinks(t, 1, b)
	carries(t, a, b)
	carries(t, b, a)
}

const linkUsers = `
[[user]]
name = "guest"
password = "guest"
permissions."/" = { configure = ".*", write = ".*", read = ".*" }

[[user]]
name = "hub"
password = "right-secret"
tags = ["link"]
permissions."/" = { configure = ".*", write = ".*", read = ".*" }
`

func TestARefusedLoginIsShownEverywhereAndMendedByAReload(t *testing.T) {
	t.Parallel()
	spoke := harness.Serve(t, harness.Options{Name: "spoke", Config: linkUsers})
	bystander := serve(t, "bystander")
	as := func(user, password string) harness.Options {
		link := fmt.Sprintf("[[link]]\nto = %q\nuser = %q\npassword = %q\n", spoke.AMQP, user, password)
		return harness.Options{Name: "hub", Config: harness.LinkTo(bystander) + link}
	}
	hub := harness.Serve(t, as("hub", "wrong-secret"))
	shown := awaitReason(t, hub, "password") + awaitReason(t, bystander, "password")

	reload(t, hub, as("guest", "guest"))
	awaitReason(t, hub, "tag")
	reload(t, hub, as("hub", "right-secret"))
	carries(t, bystander, spoke)
	if all := shown + hub.Log() + spoke.Log() + bystander.Log(); strings.Contains(all, "-secret") {
		t.Errorf("a password was shown:\n%s", all)
	}
}

func TestTLSLinksCheckBothCertificates(t *testing.T) {
	t.Parallel()
	server, client, stranger := testcert.New(t), testcert.New(t), testcert.New(t)
	spoke := harness.Serve(t, harness.Options{
		Name: "spoke", TLS: true,
		Config: fmt.Sprintf("[tls]\ncert = %q\nkey = %q\nclient_ca = %q", server.Cert, server.Key, client.Cert),
	})
	with := func(ca string, own testcert.Files) harness.Options {
		return harness.Options{Name: "hub", Config: fmt.Sprintf(
			"[[link]]\nto = %q\nuser = 'guest'\npassword = 'guest'\ntls = { ca = %q, cert = %q, key = %q }", spoke.AMQPS, ca, own.Cert, own.Key)}
	}
	hub := harness.Serve(t, with(stranger.Cert, client))
	awaitReason(t, hub, "unknown authority")
	reload(t, hub, with(server.Cert, stranger))
	awaitReason(t, hub, "certificate required")
	reload(t, hub, with(server.Cert, client))
	carries(t, hub, spoke)
	carries(t, spoke, hub)
}

func TestSIGHUPAddsAndRemovesASpokeAndIgnoresABadFile(t *testing.T) {
	t.Parallel()
	a, hub, b := chain(t)
	staying, before := connect(t, hub), status(t, hub).Links
	added := serve(t, "added")

	reload(t, hub, harness.Options{Name: "hub", Config: harness.LinkTo(added) + "pasword = 1"})
	harness.Eventually(t, "the complaint", func() bool { return strings.Contains(hub.Log(), "weft.toml:9: unknown key") })
	reload(t, hub, harness.Options{Name: "hub", Config: harness.LinkTo(a, b, added)})
	carries(t, a, added)
	for _, old := range before {
		for _, now := range status(t, hub).Links {
			if now.Address == old.Address && (!now.Up || !now.Since.Equal(old.Since)) {
				t.Errorf("the link %+v was disturbed: %+v", old, now)
			}
		}
	}
	staying.declare("still connected", nil)

	reload(t, hub, harness.Options{Name: "hub", Config: harness.LinkTo(a, added)})
	awaitLinks(t, 0, b)
	awaitLinks(t, 2, a)
	must(t, hub.Stop())
}

func TestALinkIsBoundByItsUsersPermissions(t *testing.T) {
	t.Parallel()
	spoke := harness.Serve(t, harness.Options{Name: "spoke", Config: linkUsers + `
[[user]]
name = "partner"
password = "partner"
tags = ["link"]
permissions."/" = { configure = '^(public|marker)', write = '^(public|marker)', read = '^(public|marker)' }
`})
	partner := harness.Serve(t, harness.Options{
		Name: "partner", Config: fmt.Sprintf("[[link]]\nto = %q\nuser = 'partner'\npassword = 'partner'", spoke.AMQP),
	})
	owner := connect(t, spoke).declare("private", nil).declare("public", nil)
	owner.send("", "private", "secret")
	spread(t, spoke, partner)

	outsider := connect(t, partner)
	outsider.send("", "private", "forged")
	outsider.send("", "public", "welcome")
	owner.consume("public", 0).expect("welcome")
	_, _ = connect(t, partner).declare("private", nil).QueuePurge("private", false) // What it did shows below.
	outsider.consume("private", 0)
	spread(t, partner, spoke)
	_, _ = connect(t, partner).QueueDelete("private", false, false, false)
	spread(t, partner, spoke)

	if !owner.exists("private") {
		t.Fatal("the partner deleted a queue that it may not configure")
	}
	if depth := owner.depth("private"); depth != 1 {
		t.Fatalf("the private queue holds %d messages, want only its own", depth)
	}
	owner.consume("private", 0).expect("secret")
}
