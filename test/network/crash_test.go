package network_test

import (
	"os"
	"strconv"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/test/harness"
)

const (
	loadWindow = 200
	// maxLoad bounds a load that a failing test never stops.
	maxLoad = 1_000_000
)

// load publishes numbered persistent messages until it is stopped or its broker dies.
type load struct {
	stopping  atomic.Bool
	confirmed chan int
}

func startLoad(c *client, queue string) *load {
	l := &load{confirmed: make(chan int, 1)}
	window := make(chan *amqp.DeferredConfirmation, loadWindow)
	go func() {
		defer close(window)
		for n := 0; n < maxLoad && !l.stopping.Load(); n++ {
			confirm, err := c.PublishWithDeferredConfirm("", queue, false, false, persistent(strconv.Itoa(n)))
			if err != nil {
				return
			}
			window <- confirm
		}
	}()
	go func() {
		count, unbroken := 0, true
		for confirm := range window {
			if unbroken = unbroken && confirm.Wait(); unbroken {
				count++
			}
		}
		l.confirmed <- count
	}()
	return l
}

// stop returns how many messages, from the first on, were confirmed.
func (l *load) stop() int {
	l.stopping.Store(true)
	return <-l.confirmed
}

// audit remembers the messages seen, and refuses a repeat that is not flagged.
type audit struct {
	t    *testing.T
	seen map[string]bool
}

func (a audit) note(d amqp.Delivery) {
	a.t.Helper()
	if a.seen[string(d.Body)] && !d.Redelivered {
		a.t.Fatalf("message %s came again without the redelivered flag", d.Body)
	}
	a.seen[string(d.Body)] = true
}

func (a audit) await(in inbox, bodies ...string) {
	a.t.Helper()
	for _, body := range bodies {
		for !a.seen[body] {
			a.note(in.next())
		}
	}
}

// bothWays runs a test with the queue declared at the source, so that the
// target pulls, and without, so that the source pushes.
func bothWays(t *testing.T, test func(t *testing.T, producer func(*harness.Weft) *client)) {
	t.Parallel()
	t.Run("pulled", func(t *testing.T) {
		t.Parallel()
		test(t, func(w *harness.Weft) *client { return connect(t, w).declare("q", nil) })
	})
	t.Run("pushed", func(t *testing.T) {
		t.Parallel()
		test(t, func(w *harness.Weft) *client { return connect(t, w) })
	})
}

func TestKillingTheBusyHubLosesRepeatsAndReordersNothing(t *testing.T) {
	bothWays(t, func(t *testing.T, producer func(*harness.Weft) *client) {
		a, b := serve(t, "a"), serve(t, "b")
		busy := serve(t, "hub1", a, b)
		spare := serve(t, "hub2", a, b, busy)
		awaitLinks(t, 5, a, b)
		in := connect(t, b).declare("q", nil).consume("q", 100)
		spread(t, b, a)

		traffic := startLoad(producer(a), "q")
		in.expect(numbers(0, 2000)...)
		if metric(t, spare, admin.RelayedFramesMetric) > metric(t, busy, admin.RelayedFramesMetric) {
			busy, spare = spare, busy
		}
		relayed := metric(t, spare, admin.RelayedFramesMetric)
		busy.Kill()
		harness.Eventually(t, "the other hub to relay", func() bool { return metric(t, spare, admin.RelayedFramesMetric) > relayed })
		must(t, busy.Start())
		awaitLinks(t, 5, a, b)

		sent := traffic.stop()
		connect(t, a).send("", "q", "last")
		in.expect(append(numbers(2000, sent), "last")...)
		awaitEmpty(t, a, b)
	})
}

func TestKillingTheSourceLosesNothingConfirmed(t *testing.T) {
	bothWays(t, func(t *testing.T, producer func(*harness.Weft) *client) {
		a, _, b := chain(t)
		in := connect(t, b).declare("q", nil).consume("q", 100)
		spread(t, b, a)
		received := audit{t, map[string]bool{}}

		traffic := startLoad(producer(a), "q")
		received.await(in, numbers(0, 2000)...)
		a.Kill()
		confirmed := traffic.stop()
		must(t, a.Start())

		connect(t, a).send("", "q", "last")
		received.await(in, append(numbers(0, confirmed), "last")...)
		awaitEmpty(t, a, b)
	})
}

func TestKillingTheTargetLosesNothingConfirmed(t *testing.T) {
	bothWays(t, func(t *testing.T, producer func(*harness.Weft) *client) {
		a, _, b := chain(t)
		in := connect(t, b).declare("q", nil).consume("q", 100)
		spread(t, b, a)
		received := audit{t, map[string]bool{}}

		traffic := startLoad(producer(a), "q")
		received.await(in, numbers(0, 2000)...)
		b.Kill()
		for d := range in.deliveries {
			received.note(d)
		}
		must(t, b.Start())
		confirmed := traffic.stop()

		connect(t, a).send("", "q", "last")
		in = connect(t, b).consume("q", 100)
		received.await(in, append(numbers(0, confirmed), "last")...)
		awaitEmpty(t, a, b)
	})
}

func TestALostAcknowledgementRepeatsNothing(t *testing.T) {
	t.Parallel()
	b := serve(t, "b")
	wire := harness.NewProxy(t, b.AMQP, harness.Forward)
	a := harness.Serve(t, harness.Options{Name: "a", Config: wire.Link()})
	consumer := connect(t, b).declare("dead", nil)
	in := consumer.declare("q", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"}).consume("q", 0)
	spread(t, b, a)
	producer := connect(t, a)
	producer.send("", "q", "first")
	in.expect("first")

	wire.DropAnswers.Store(true)
	producer.send("", "q", numbers(0, 20)...)
	in.expect(numbers(0, 20)...)
	wire.Cut()
	wire.DropAnswers.Store(false)

	producer.send("", "q", "last")
	in.expect("last")
	awaitEmpty(t, a, b)
	if dead := consumer.depth("dead"); dead != 0 {
		t.Errorf("%d messages were dead-lettered", dead)
	}
}

func TestMessagesForAnAbsentBrokerSurviveTheSendersCrash(t *testing.T) {
	t.Parallel()
	a, _, b := chain(t)
	connect(t, b).declare("q", nil).bind("q", "amq.topic", "news.#")
	spread(t, b, a)
	b.Kill()
	connect(t, a).send("amq.topic", "news.early", numbers(0, 50)...)
	a.Kill()
	must(t, a.Start())
	connect(t, a).send("amq.topic", "news.late", numbers(50, 100)...)
	must(t, b.Start())
	connect(t, b).consume("q", 10).expect(numbers(0, 100)...)
	awaitEmpty(t, a, b)
}

func TestMessagesInDoubtGoElsewhereAfterTheTimeoutFlagged(t *testing.T) {
	t.Parallel()
	vanishing, standby := serve(t, "vanishing"), serve(t, "standby")
	wire := harness.NewProxy(t, vanishing.AMQP, harness.Forward)
	a := harness.Serve(t, harness.Options{
		Name: "a", Config: wire.Link() + harness.LinkTo(standby) + "[network]\nin_doubt_timeout = '300ms'",
	})
	producer, in := connect(t, a).declare("q", nil), connect(t, vanishing).declare("q", nil).consume("q", 0)
	producer.send("", "q", "first")
	in.expect("first")
	awaitEmpty(t, a)

	wire.DropAnswers.Store(true)
	producer.send("", "q", "in doubt")
	in.hold()
	vanishing.Kill()
	if d := connect(t, standby).declare("q", nil).consume("q", 0).next(); string(d.Body) != "in doubt" || !d.Redelivered {
		t.Errorf("received %q with redelivered = %v", d.Body, d.Redelivered)
	}
}

func TestANewDiskUnderAnOldNameStrandsNoMessage(t *testing.T) {
	t.Parallel()
	a, _, b := chain(t)
	connect(t, b).declare("q", nil)
	spread(t, b, a)
	b.Kill()
	awaitLinks(t, 1, a)
	connect(t, a).send("", "q", numbers(0, 20)...)

	must(t, os.RemoveAll(b.DataDir))
	must(t, b.Start())
	harness.Eventually(t, "the old identity to be forgotten", func() bool {
		now := status(t, a)
		return len(now.Brokers) == 3 && linksUp(t, a) == 2
	})
	connect(t, b).declare("q", nil).consume("q", 0).expect(numbers(0, 20)...)
}
