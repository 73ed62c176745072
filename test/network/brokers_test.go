// Package network_test tests networks of real weft processes from outside, as
// AMQP clients and operators see them.
package network_test

import (
	"crypto/rand"
	"os"
	"testing"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/internal/testkit"
	"github.com/weftmq/weft/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

var must = testkit.Must

// serve starts a broker that dials the others.
func serve(t *testing.T, name string, dials ...*harness.Weft) *harness.Weft {
	t.Helper()
	return harness.Serve(t, harness.Options{Name: name, Config: harness.LinkTo(dials...)})
}

// chain returns two spokes, joined by a hub that dials both.
func chain(t *testing.T) (a, hub, b *harness.Weft) {
	t.Helper()
	a, b = serve(t, "a"), serve(t, "b")
	hub = serve(t, "hub", a, b)
	awaitLinks(t, 2, a, hub, b)
	return a, hub, b
}

func status(t *testing.T, w *harness.Weft) network.Status {
	t.Helper()
	client, err := admin.NewClient(w.HTTP)
	must(t, err)
	status, err := client.Network(t.Context())
	must(t, err)
	return status
}

func metric(t *testing.T, w *harness.Weft, name string) int {
	t.Helper()
	client, err := admin.NewClient(w.HTTP)
	must(t, err)
	value, err := client.Metric(t.Context(), name)
	must(t, err)
	return int(value)
}

func linksUp(t *testing.T, w *harness.Weft) (up int) {
	t.Helper()
	for _, link := range status(t, w).Links {
		if link.Up {
			up++
		}
	}
	return up
}

// awaitLinks waits until each of the brokers sees exactly this many links up in the whole network.
func awaitLinks(t *testing.T, links int, brokers ...*harness.Weft) {
	t.Helper()
	for _, w := range brokers {
		harness.Eventually(t, "the links", func() bool { return linksUp(t, w) == links })
	}
}

func awaitMetric(t *testing.T, w *harness.Weft, name string, want int) {
	t.Helper()
	harness.Eventually(t, name+" to settle", func() bool { return metric(t, w, name) == want })
}

// awaitEmpty waits until no message is left anywhere on the brokers.
func awaitEmpty(t *testing.T, brokers ...*harness.Weft) {
	t.Helper()
	for _, w := range brokers {
		for _, name := range []string{"weft_messages_outboxed", "weft_messages_ready", "weft_messages_unacknowledged", "weft_network_in_doubt_messages"} {
			awaitMetric(t, w, name, 0)
		}
	}
}

// spread waits until the others have heard all that origin has done so far. A
// broker's news travels in order, so they have once a newer queue is routable.
func spread(t *testing.T, origin *harness.Weft, others ...*harness.Weft) {
	t.Helper()
	marker := "marker." + rand.Text()
	owner := connect(t, origin)
	owner.declare(marker, nil)
	markers := owner.consume(marker, 0)
	for _, w := range others {
		c := connect(t, w)
		harness.Eventually(t, "the news to spread", func() bool { return c.routes("", marker) })
		markers.next()
	}
	_, err := owner.QueueDelete(marker, false, false, false)
	must(t, err)
}
