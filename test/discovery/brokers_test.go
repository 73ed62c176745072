// Package discovery_test tests how real weft processes find and trust each other.
// With the interop tag it runs in a network namespace, and tests multicast too.
package discovery_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/internal/testkit"
	"github.com/weftmq/weft/test/harness"
)

const (
	clusterLogin = "[cluster_login]\npassword = \"open sesame\"\n"
	appUser      = "[[user]]\nname = \"app\"\npassword = \"app secret\"\ntags = [\"administrator\"]\npermissions = \"all\"\n"
)

var must = testkit.Must

type broker struct {
	*harness.Weft
	t    *testing.T
	name string
}

func newBroker(t *testing.T, name string, wrap ...string) *broker {
	t.Helper()
	w, err := harness.NewWeft(harness.Binary(t), t.TempDir(), harness.Options{Wrap: wrap})
	must(t, err)
	t.Cleanup(func() {
		if w.Kill(); t.Failed() {
			t.Logf("the log of %s ends:\n%s", name, w.LogTail())
		}
	})
	return &broker{w, t, name}
}

func (b *broker) configure(config string) {
	b.t.Helper()
	must(b.t, b.Configure(harness.Options{Name: b.name, Config: appUser + config}))
}

func (b *broker) start(config string) *broker {
	b.t.Helper()
	b.configure(config)
	must(b.t, b.Start())
	return b
}

func (b *broker) reload(config string) {
	b.t.Helper()
	before := b.logged("configuration reloaded")
	b.configure(config)
	must(b.t, b.Signal(syscall.SIGHUP))
	harness.Eventually(b.t, "the reload", func() bool { return b.logged("configuration reloaded") > before })
}

func (b *broker) logged(text string) int { return strings.Count(b.Log(), text) }

func (b *broker) awaitLog(text string) {
	b.t.Helper()
	harness.Eventually(b.t, fmt.Sprintf("%s to log %q", b.name, text), func() bool { return b.logged(text) > 0 })
}

func (b *broker) status() network.Status {
	b.t.Helper()
	client, err := admin.NewClient("http://app:app%20secret@" + b.HTTP)
	must(b.t, err)
	status, err := client.Network(b.t.Context())
	must(b.t, err)
	return status
}

// view returns the reachable brokers, and the links that those have, up or not.
func (b *broker) view() (brokers, links []string) {
	b.t.Helper()
	status := b.status()
	for _, other := range status.Brokers {
		if other.Reachable {
			brokers = append(brokers, other.Name)
		}
	}
	for _, l := range status.Links {
		if slices.Contains(brokers, l.From) {
			links = append(links, fmt.Sprintf("%s %s up=%v", min(l.From, l.To), max(l.From, l.To), l.Up))
		}
	}
	slices.Sort(links)
	return brokers, links
}

// awaitMesh waits until each of the brokers reaches just those, and sees exactly
// one link between each two, which is up.
func awaitMesh(t *testing.T, brokers ...*broker) {
	t.Helper()
	var names, pairs []string
	for i, b := range brokers {
		names = append(names, b.name)
		for _, other := range brokers[:i] {
			pairs = append(pairs, fmt.Sprintf("%s %s up=true", min(b.name, other.name), max(b.name, other.name)))
		}
	}
	slices.Sort(names)
	slices.Sort(pairs)
	for _, b := range brokers {
		for deadline := time.Now().Add(2 * harness.Patience); ; time.Sleep(20 * time.Millisecond) {
			reached, links := b.view()
			if slices.Equal(reached, names) && slices.Equal(links, pairs) {
				break
			} else if time.Now().After(deadline) {
				t.Fatalf("%s reaches %q by %q; want a mesh of %q", b.name, reached, links, names)
			}
		}
	}
}

// listOf returns a cluster's link to each of the brokers.
func listOf(brokers ...*broker) string {
	var addresses []string
	for _, b := range brokers {
		addresses = append(addresses, b.AMQP)
	}
	return "[[link]]\ncluster = true\nto = [\"" + strings.Join(addresses, `", "`) + "\"]\n"
}

// channel opens one in confirm mode, and declares a durable queue.
func (b *broker) channel(queue string) *amqp.Channel {
	b.t.Helper()
	conn, err := amqp.Dial("amqp://app:app%20secret@" + b.AMQP + "/")
	must(b.t, err)
	b.t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) })
	ch, err := conn.Channel()
	must(b.t, err)
	must(b.t, ch.Confirm(false))
	_, err = ch.QueueDeclare(queue, true, false, false, false, nil)
	must(b.t, err)
	return ch
}

// send publishes persistent messages, and returns their bodies once all are confirmed.
func (b *broker) send(queue, prefix string, count int) (bodies []string) {
	b.t.Helper()
	return b.sendBy(b.channel(queue), queue, prefix, count)
}

func (b *broker) sendBy(ch *amqp.Channel, queue, prefix string, count int) (bodies []string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.t.Context(), harness.Patience)
	defer cancel()
	var confirms []*amqp.DeferredConfirmation
	for i := range count {
		bodies = append(bodies, fmt.Sprint(prefix, "-", i))
		confirm, err := ch.PublishWithDeferredConfirm("", queue, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(bodies[i])})
		must(b.t, err)
		confirms = append(confirms, confirm)
	}
	for _, confirm := range confirms {
		if acked, err := confirm.WaitContext(ctx); !acked {
			b.t.Fatalf("a message was not confirmed: %v", err)
		}
	}
	return bodies
}

func (b *broker) consume(queue string) <-chan amqp.Delivery {
	b.t.Helper()
	ch := b.channel(queue)
	must(b.t, ch.Qos(100, 0, false))
	deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
	must(b.t, err)
	return deliveries
}

// expect takes as many messages as there are bodies, which they must have, in any order.
// It returns how many are flagged as redelivered.
func expect(t *testing.T, deliveries <-chan amqp.Delivery, bodies []string) (flagged int) {
	t.Helper()
	var got []string
	for len(got) < len(bodies) {
		select {
		case d := <-deliveries:
			if got = append(got, string(d.Body)); d.Redelivered {
				flagged++
			}
			must(t, d.Ack(false))
		case <-time.After(harness.Patience):
			t.Fatalf("%d of %d messages came", len(got), len(bodies))
		}
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(bodies))) {
		t.Fatalf("got %q, want %q", got, bodies)
	}
	return flagged
}
