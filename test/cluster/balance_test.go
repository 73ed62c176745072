package cluster_test

import (
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

const ready = "weft_messages_ready"

func TestEqualConsumersGetEqualShares(t *testing.T) {
	t.Parallel()
	a, b, c := trio(t, balancing("on_demand", "0s"))
	paced := func(prefetch int, work time.Duration) func(*broker, string) inbox {
		return func(on *broker, queue string) inbox {
			return on.connect().declare(queue, nil).consumeAt(queue, prefetch, work)
		}
	}
	consumers := map[string]func(on *broker, queue string) inbox{
		"fast, prefetch 1": paced(1, 0), "fast, no limit": paced(0, 0),
		"slow, prefetch 5000": paced(5000, 200*time.Microsecond),
	}
	for queue, consume := range consumers {
		producer := a.connect().declare(queue, nil)
		spread(a, b, c)
		inboxes := []inbox{consume(a, queue), consume(b, queue), consume(c, queue)}
		spread(a, b, c)
		producer.send(queue, numbers(0, 3000)...)
		counts := shares(t, numbers(0, 3000), inboxes...)
		t.Log(queue, counts)
		requireEven(t, counts, 3000)
	}
}

func TestNineConsumersAndOneGetATenthEach(t *testing.T) {
	t.Parallel()
	a, b := pair(t, balancing("on_demand", "never"))
	inboxes := []inbox{a.connect().declare("work", nil).consume("work")}
	for range 9 {
		inboxes = append(inboxes, b.connect().declare("work", nil).consume("work"))
	}
	spread(a, b)
	for _, from := range []*broker{a, b} {
		producer := from.connect()
		for _, body := range numbers(0, 100) { // One at a time, so that no consumer is ever full.
			producer.send("work", body)
		}
		requireEven(t, shares(t, numbers(0, 100), inboxes...), 100)
	}
}

func TestProducerAndConsumerMeetWhicheverCameFirst(t *testing.T) {
	t.Parallel()
	a, b := pair(t, balancing("on_demand", "0s"))
	for queue, ends := range map[string][2]*broker{"there": {a, b}, "back": {b, a}} {
		producer := ends[0].connect().declare(queue, nil)
		producer.send(queue, "before")
		in := ends[1].connect().declare(queue, nil).consume(queue)
		producer.send(queue, "after")
		in.expect("before", "after")
	}
}

func TestWithoutRedistributionOnlyArrivalsFollowDemand(t *testing.T) {
	t.Parallel()
	a, b := pair(t, balancing("on_demand", "never"))
	a.connect().declare("work", nil).send("work", "unwanted")
	first := b.connect().declare("work", nil)
	held := first.subscribe("work", 0)
	spread(a, b)
	a.connect().send("work", "handed over")
	if got := string(receive(t, held).Body); got != "handed over" {
		t.Fatalf("received %q, which came when there was no consumer", got)
	}
	first.disconnect()

	a.Kill()
	must(t, a.Start())
	awaitLinks(1, a, b)
	second := b.connect()
	in := second.consume("work")
	spread(a, b)
	a.connect().send("work", "after a restart")
	in.expect("handed over", "after a restart")
	second.disconnect()

	held = b.connect().subscribe("work", 0)
	spread(a, b)
	a.connect().send("work", "stranded")
	must(t, receive(t, held).Acknowledger.(*amqp.Channel).Close())
	in = a.connect().consume("work")
	spread(a, b)
	b.connect().send("work", "last")
	in.expect("unwanted", "last")
	b.awaitMetric(ready, 1)
}

func TestRedistributionWaitsForItsDelay(t *testing.T) {
	t.Parallel()
	const delay = 400 * time.Millisecond
	a, b := pair(t, balancing("off_with_redistribution", delay.String()))
	local := a.connect().declare("work", nil)
	held := local.subscribe("work", 1)
	in := b.connect().declare("work", nil).consume("work")
	spread(a, b)
	a.connect().send("work", numbers(0, 20)...)
	receive(t, held)
	a.awaitMetric(ready, 19)
	left := time.Now()
	local.disconnect()
	in.expect("0")
	if waited := time.Since(left); waited < delay-time.Millisecond {
		t.Errorf("the messages moved after %v, want %v", waited, delay)
	}
	in.expect(numbers(1, 20)...)
}

func TestSelectorsDecideWhoHasATurn(t *testing.T) {
	t.Parallel()
	a, b, c := trio(t, balancing("on_demand", "0s"))
	colour := func(on *broker, name string) inbox {
		return on.stomp().subscribe("/queue/paint", "selector:colour = '"+name+"'").inbox
	}
	redHere, redThere := colour(a, "red"), colour(b, "red")
	spread(a, b, c)
	producer := a.connect()
	for _, body := range numbers(0, 20) {
		producer.sendWith("", "paint", amqp.Table{"colour": "red"}, body)
		producer.sendWith("", "paint", amqp.Table{"colour": "blue"}, body)
	}
	requireEven(t, shares(t, numbers(0, 20), redHere, redThere), 20)
	colour(c, "blue").expect(numbers(0, 20)...) // Redistributed, though a consumer is left where they were.
}

func TestStrictDealsToBrokersWithoutConsumers(t *testing.T) {
	t.Parallel()
	a, b, c := trio(t, balancing("strict", "0s"))
	b.connect().declare("work", nil)
	in := c.connect().declare("work", nil).consume("work")
	producer := a.connect().declare("work", nil)
	spread(a, b, c)
	producer.send("work", numbers(0, 300)...)
	a.awaitMetric(ready, 100)
	b.awaitMetric(ready, 100)
	c.awaitMetric("weft_messages_acknowledged_total", 100)
	if counts := shares(t, numbers(0, 300), a.connect().consume("work"), b.connect().consume("work"), in); !slices.Equal(counts, []int{100, 100, 100}) {
		t.Errorf("the shares are %v, want a third each", counts)
	}
}

func TestOffKeepsQueuesLocalAndStillCarriesTopics(t *testing.T) {
	t.Parallel()
	a, b := pair(t, balancing("off", "0s"))
	remote, news := b.connect().declare("work", nil).consume("work"), b.stomp().subscribe("/topic/news")
	producer := a.connect().declare("work", nil)
	spread(a, b)
	producer.send("work", numbers(0, 10)...)
	producer.sendWith("amq.topic", "news", nil, "headline")
	news.expect("headline")
	b.connect().send("work", "own")
	remote.expect("own")
	a.connect().consume("work").expect(numbers(0, 10)...)
}

func TestAddressesAndHopsBoundWhereMessagesGo(t *testing.T) {
	t.Parallel()
	const rules = `
[[balance]]
addresses = "home"
max_hops = 0
[[balance]]
addresses = ["near", "!near.not"]
mode = "on_demand"
max_hops = 1
[[balance]]
addresses = "far"
mode = "on_demand"
max_hops = 2
`
	a, b := pair(t, rules)
	c := serve(t, "c", rules, b)
	awaitLinks(2, a, b, c)
	reach := map[string]int{"home.x": 0, "other": 0, "near.not.x": 0, "nearby": 1, "far.x": 2}
	for hops, on := range []*broker{1: b, 2: c} {
		if on == nil {
			continue
		}
		for address, farthest := range reach {
			name := address + "." + on.status().Self
			queue, topic := on.connect().declare(name, nil).consume(name), on.stomp().subscribe("/topic/"+name)
			spread(a, on)
			for exchange, in := range map[string]inbox{"": queue, "amq.topic": topic.inbox} {
				if routed := a.connect().routes(exchange, name); routed != (hops <= farthest) {
					t.Errorf("%q through exchange %q, %d hops away: routed is %t", name, exchange, hops, routed)
				} else if routed {
					in.expect("probe")
				}
			}
		}
	}
	harness.Eventually(t, "no outbox to hold anything", func() bool { return a.metric("weft_messages_outboxed") == 0 })
}
