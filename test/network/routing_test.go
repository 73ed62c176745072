package network_test

import (
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

func TestParallelLinksAndALoopGiveEachSubscriberOneCopy(t *testing.T) {
	t.Parallel()
	a := serve(t, "a")
	b := serve(t, "b", a)
	c := serve(t, "c", a, b)
	must(t, a.Configure(harness.Options{Name: "a", Config: harness.LinkTo(b)}))
	must(t, a.Stop())
	must(t, a.Start())
	awaitLinks(t, 4, a, b, c)

	var subscribers, workers []inbox
	for _, w := range []*harness.Weft{b, c} {
		subscriber := connect(t, w)
		own := subscriber.declareExclusive()
		subscriber.bind(own, "amq.topic", "orders.*")
		subscriber.bind(own, "amq.topic", "#.eu") // It overlaps the first.
		subscribers = append(subscribers, subscriber.consume(own, 0))
		worker := connect(t, w).declare("shared", nil)
		worker.bind("shared", "amq.topic", "orders.#")
		workers = append(workers, worker.consume("shared", 10))
		spread(t, w, a)
	}
	producer := connect(t, a)
	producer.send("amq.topic", "invoices.us", "unwanted")
	producer.send("amq.topic", "orders.eu", numbers(0, 100)...)
	for _, in := range subscribers {
		in.expect(numbers(0, 100)...)
	}
	merge(t, workers...).expectInAnyOrder(numbers(0, 100)...)
	awaitEmpty(t, a, b, c)
}

func TestExchangesOfOneNameShareTheirBindings(t *testing.T) {
	t.Parallel()
	a, _, b := chain(t)
	for _, tc := range []struct {
		kind, bindKey, key string
		bindArgs, headers  amqp.Table
	}{
		{kind: "direct", bindKey: "k", key: "k"},
		{kind: "fanout", key: "any"},
		{kind: "topic", bindKey: "a.*.c", key: "a.b.c"},
		{kind: "headers", bindArgs: amqp.Table{"x-match": "all", "size": 3}, headers: amqp.Table{"size": 3, "other": "x"}},
	} {
		t.Run(tc.kind, func(t *testing.T) {
			producer, shared, own := connect(t, a), connect(t, b).declare(tc.kind, nil), connect(t, b)
			var inboxes []inbox
			must(t, producer.ExchangeDeclare(tc.kind, tc.kind, true, false, false, false, nil))
			for c, queue := range map[*client]string{shared: tc.kind, own: own.declareExclusive()} {
				must(t, c.ExchangeDeclare(tc.kind, tc.kind, true, false, false, false, nil))
				must(t, c.QueueBind(queue, tc.bindKey, tc.kind, false, tc.bindArgs))
				inboxes = append(inboxes, c.consume(queue, 0))
			}
			spread(t, b, a)
			if routed := producer.routes(tc.kind, "unbound"); routed != (tc.kind == "fanout") {
				t.Errorf("a message that matches nothing: routed = %v", routed)
			}
			producer.publish(tc.kind, tc.key, false, amqp.Publishing{Headers: tc.headers, Body: []byte("wanted")})
			for _, in := range inboxes {
				in.expect("wanted")
			}
		})
	}
}

func TestABindingBetweenExchangesRoutesFromAfar(t *testing.T) {
	t.Parallel()
	a, _, b := chain(t)
	consumer := connect(t, b).declare("q", nil)
	must(t, consumer.ExchangeDeclare("inner", "fanout", true, false, true, false, nil))
	must(t, consumer.ExchangeBind("inner", "logs.#", "amq.topic", false, nil))
	consumer.bind("q", "inner", "")
	spread(t, b, a)
	connect(t, a).send("amq.topic", "logs.error", "through two exchanges")
	got := consumer.consume("q", 0).next()
	if string(got.Body) != "through two exchanges" || got.Exchange != "amq.topic" || got.RoutingKey != "logs.error" || got.Redelivered {
		t.Errorf("received %+v", got)
	}
}

func TestUnbindRemovesTheBindingEverywhere(t *testing.T) {
	t.Parallel()
	a, _, b := chain(t)
	here, there := connect(t, a).declare("q", nil), connect(t, b).declare("q", nil)
	here.bind("q", "amq.direct", "key")
	there.bind("q", "amq.direct", "key")
	spread(t, b, a)
	must(t, here.QueueUnbind("q", "key", "amq.direct", nil))
	if here.routes("amq.direct", "key") {
		t.Error("the binding still routes here")
	}
	harness.Eventually(t, "the remote binding to go", func() bool { return !there.routes("amq.direct", "key") })

	there.bind("q", "amq.direct", "key")
	spread(t, b, a)
	if !here.routes("amq.direct", "key") {
		t.Error("the old unbind removed a new binding")
	}
}

// echo answers each request with its own body, until the connection closes.
func echo(server *client, queue string) {
	requests := server.consume(queue, 0)
	go func() {
		for d := range requests.deliveries {
			// A failure shows as a missing reply.
			_ = server.Publish("", d.ReplyTo, false, false, amqp.Publishing{Body: d.Body})
			_ = d.Ack(false)
		}
	}()
}

func TestAReplyNeverOutrunsItsTemporaryQueue(t *testing.T) {
	t.Parallel()
	a, _, b := chain(t)
	echo(connect(t, b).declare("rpc", nil), "rpc")
	spread(t, b, a)
	caller := connect(t, a)
	for _, body := range numbers(0, 1000) {
		queue := caller.declareExclusive()
		caller.publish("", "rpc", false, amqp.Publishing{ReplyTo: queue, Body: []byte(body)})
		caller.consume(queue, 0).expect(body)
		_, err := caller.QueueDelete(queue, false, false, false)
		must(t, err)
	}
}

func TestDirectReplyToCrossesBrokers(t *testing.T) {
	t.Parallel()
	const replyTo = "amq.rabbitmq.reply-to"
	a, _, b := chain(t)
	echo(connect(t, b).declare("rpc", nil), "rpc")
	spread(t, b, a)
	for n := range 50 {
		caller := connect(t, a)
		replies, err := caller.Consume(replyTo, "", true, false, false, false, nil)
		must(t, err)
		caller.publish("", "rpc", false, amqp.Publishing{ReplyTo: replyTo, Body: []byte(strconv.Itoa(n))})
		if got := (inbox{t, replies}).hold(); string(got.Body) != strconv.Itoa(n) {
			t.Fatalf("call %d was answered with %q", n, got.Body)
		}
		caller.disconnect()
	}
}

func TestALinkCarriesOnlyWhatItsPatternsAllow(t *testing.T) {
	t.Parallel()
	b := serve(t, "b")
	a := harness.Serve(t, harness.Options{
		Name:   "a",
		Config: harness.LinkTo(b) + "include = ['orders.#', 'marker.*']\nexclude = 'orders.internal.#'",
	})
	// The filter holds both ways, whichever end dialled.
	for suffix, ends := range map[string][2]*harness.Weft{".out": {a, b}, ".in": {b, a}} {
		producer, consumer := connect(t, ends[0]), connect(t, ends[1])
		allowed, barred := "orders.eu"+suffix, []string{"orders.internal" + suffix, "invoices" + suffix}
		for _, queue := range append(barred, allowed) {
			consumer.declare(queue, nil)
		}
		spread(t, ends[1], ends[0])
		for _, queue := range barred {
			if producer.routes("", queue) {
				t.Errorf("%s is routable across the link", queue)
			}
			producer.declare(queue, nil).send("", queue, "stays")
			consumer.consume(queue, 0)
		}
		spread(t, ends[1], ends[0])
		producer.send("", allowed, "crosses")
		consumer.consume(allowed, 0).expect("crosses")
		for _, queue := range barred {
			if producer.depth(queue) != 1 {
				t.Errorf("%s was pulled across the link", queue)
			}
		}
	}
}

func TestVirtualHostsStayApartAcrossALink(t *testing.T) {
	t.Parallel()
	vhosts := []string{"/", "shop"}
	b := harness.Serve(t, harness.Options{Name: "b", VHosts: vhosts})
	a := harness.Serve(t, harness.Options{Name: "a", VHosts: vhosts, Config: harness.LinkTo(b)})
	in := connectTo(t, b.URL()+"shop").declare("q", nil).consume("q", 0)
	spread(t, b, a)
	if connect(t, a).routes("", "q") {
		t.Error("a queue in shop is routable in /")
	}
	connectTo(t, a.URL()+"shop").send("", "q", "for the shop")
	in.expect("for the shop")
}
