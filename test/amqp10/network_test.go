package amqp10

import (
	"context"
	"crypto/rand"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/Azure/go-amqp"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/test/harness"
)

var durably = amqp.ReceiverOptions{Name: "subscription", SourceDurability: amqp.DurabilityUnsettledState, SourceExpiryPolicy: amqp.ExpiryPolicyNever}

func TestAcceptedMessagesAndDurableSubscriptionsOutliveAKill(t *testing.T) {
	t.Parallel()
	w, subscriber := harness.Serve(t, harness.Options{}), amqp.ConnOptions{ContainerID: "subscriber", SASLType: amqp.SASLTypeAnonymous()}
	c := connectWith(t, w, subscriber)
	c.receiver("topic://news", durably)
	_, err := connectWith(t, w, subscriber).session.NewReceiver(c.ctx, "topic://news", &durably)
	refused(t, err, amqp.ErrCondResourceLocked)
	c.send("topic://news", "story")
	c.send("orders", "done", "held", "waiting")
	in := c.from("orders")
	in.expect("done")
	in.hold()
	c.send("other", "its commit follows the acknowledgement")

	w.Kill()
	must(t, w.Start())
	c, err = dial(t, w, amqp.ConnOptions{ContainerID: "subscriber"}) // With no SASL.
	must(t, err)
	in = c.from("orders")
	m := in.next()
	same(t, "the held message", [2]any{string(m.GetData()), m.Header.FirstAcquirer}, [2]any{"held", false})
	in.expectOnly("orders", "waiting")
	in = c.receiver("topic://news", durably)
	in.expect("story")
	c.send("topic://news", "goes with the subscription")
	must(t, in.Close(c.ctx))
	c.receiver("topic://news", durably).expectOnly("topic://news")
}

func metric(t *testing.T, w *harness.Weft, name string) int {
	t.Helper()
	client, err := admin.NewClient(w.HTTP)
	must(t, err)
	value, err := client.Metric(t.Context(), name)
	must(t, err)
	return int(value)
}

// chain returns three brokers, each linked to the one before.
func chain(t *testing.T) (brokers []*harness.Weft) {
	t.Parallel()
	for _, name := range []string{"a", "b", "c"} {
		brokers = append(brokers, harness.Serve(t, harness.Options{Name: name, Config: harness.LinkTo(brokers[max(len(brokers)-1, 0):]...)}))
	}
	return brokers
}

func awaitEmpty(t *testing.T, brokers []*harness.Weft) {
	t.Helper()
	for _, w := range brokers {
		for _, name := range []string{"weft_messages_outboxed", "weft_messages_ready", "weft_messages_unacknowledged", "weft_network_in_doubt_messages"} {
			harness.Eventually(t, name+" to be zero", func() bool { return metric(t, w, name) == 0 })
		}
	}
}

// journalFiles returns how many of a broker's journal files are in use.
func journalFiles(w *harness.Weft) (n int) {
	_ = filepath.WalkDir(filepath.Join(w.DataDir, "journal"), func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, ".log") || strings.HasSuffix(path, ".copy") {
			n++
		}
		return nil
	})
	return n
}

func TestLargeMessagesMoveTwiceAndLeaveNothingBehind(t *testing.T) {
	brokers := chain(t)
	var bodies []string
	for i := range 12 { // Together they fill more than two journal segments.
		bodies = append(bodies, strconv.Itoa(i)+strings.Repeat(rand.Text(), 3<<20/26))
	}
	connect(t, brokers[0]).send("large", bodies...)
	first := connect(t, brokers[1])
	in := first.from("large")
	for range bodies {
		in.hold()
	}
	must(t, first.conn.Close())

	in = connect(t, brokers[2]).from("large")
	var got []string
	for range bodies {
		got = append(got, string(in.next().GetData()))
	}
	slices.Sort(got)
	slices.Sort(bodies)
	same(t, "each body arrived once and whole", slices.Equal(got, bodies), true)
	awaitEmpty(t, brokers)
	for _, w := range brokers {
		harness.Eventually(t, "the journal to shrink", func() bool { return journalFiles(w) <= 1 })
	}
}

func TestSharedSubscriptionSpansBrokers(t *testing.T) {
	brokers := chain(t)
	arrivals := make(chan [2]string, 1024) // A member, and a body.
	for i, w := range brokers[1:] {
		c, member := connect(t, w), strconv.Itoa(i)
		r, err := c.session.NewReceiver(c.ctx, "prices", &amqp.ReceiverOptions{
			Name: "group|" + member, Credit: 1, SourceCapabilities: []string{"topic", "shared", "global"}, SourceDurability: amqp.DurabilityConfiguration,
		})
		must(t, err)
		go func() {
			for m, err := r.Receive(c.ctx, nil); err == nil && r.AcceptMessage(c.ctx, m) == nil; m, err = r.Receive(c.ctx, nil) {
				arrivals <- [2]string{member, string(m.GetData())}
			}
		}()
	}
	c := connect(t, brokers[0])
	s := c.sender("topic://prices")
	harness.Eventually(t, "the subscription to be known", func() bool {
		must(t, s.Send(c.ctx, durable("probe"), nil))
		return len(arrivals) > 0
	})
	members, bodies, sent := map[string]bool{}, map[string]bool{}, 0
	for len(members) < 2 { // Each round is a burst, which one member with one credit cannot take alone.
		for range 20 {
			must(t, s.Send(c.ctx, durable(strconv.Itoa(sent)), &amqp.SendOptions{Settled: true}))
			sent++
		}
		for len(bodies) < sent {
			select {
			case a := <-arrivals:
				if same(t, "repeated", bodies[a[1]], false); a[1] != "probe" {
					members[a[0]], bodies[a[1]] = true, true
				}
			case <-c.ctx.Done():
				t.Fatalf("%d of %d messages arrived: %v", len(bodies), sent, context.Cause(c.ctx))
			}
		}
	}
	awaitEmpty(t, brokers)
}
