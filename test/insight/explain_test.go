package insight_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/insight"
	"github.com/weftmq/weft/test/harness"
)

// Each of these puts messages on one spoke and consumers on the other, and asks the hub, which has neither.
func TestExplainConsumers(t *testing.T) {
	t.Parallel()
	a, b := serve(t, "a", ""), serveSTOMP(t, "b", "")
	hub := serve(t, "hub", linkTo(a)+linkTo(b))
	awaitBrokers(3, a, hub, b)
	for name, test := range map[string]func(t *testing.T, a, hub, b site, queue string){
		"nothing waits": func(t *testing.T, a, hub, _ site, queue string) {
			hub.awaitCauses(queue)
			expectText(t, a.run("explain", queue), "No message waits.")
		},
		"no consumer": func(t *testing.T, a, hub, b site, queue string) {
			a.connect().send(queue, 3)
			b.connect().declare(queue, nil).send(queue, 2)
			hub.awaitCauses(queue, insight.NoConsumer)
			expectText(t, hub.run("explain", queue), "5 messages wait on a and b.", "no consumer: The queue has no consumer on any broker.")
		},
		"no selector matches": func(t *testing.T, a, hub, b site, queue string) {
			subscribeSTOMP(t, b.Address("stomp"), "destination:/queue/"+queue+"\nselector:n = 1")
			a.connect().send(queue, 4)
			hub.awaitQueue(queue, func(q insight.Queue) bool { return q.Totals.Ready == 3 && q.Totals.InTransit == 0 })
			expectText(t, hub.awaitCauses(queue, insight.NoSelectorMatches).Text, "3 messages on a", "n = 1")
		},
		"prefetch is full": func(t *testing.T, a, hub, b site, queue string) {
			deliveries, began := b.connectTo("/", "billing-7").consume(queue, 2), time.Now()
			a.connect().send(queue, 5)
			c := hub.awaitCauses(queue, insight.PrefetchFull)
			expectText(t, c.Text, `"billing-7"`, "user guest", "on b", "prefetch of 2", "acknowledged nothing for ")
			if c.Broker != "b" || c.Since.Before(began.Add(-time.Millisecond)) || time.Since(c.Since) < time.Second {
				t.Errorf("the consumer on b filled up after %v, over a second ago; got %+v", began, c)
			}
			for range 5 {
				must(t, next(t, deliveries).Ack(false))
			}
			hub.awaitCauses(queue)
		},
		"no credit": func(t *testing.T, a, hub, b site, queue string) {
			_, err := b.openAMQP10().NewReceiver(t.Context(), queue, &amqp10.ReceiverOptions{Credit: -1})
			must(t, err)
			a.connect().send(queue, 1)
			expectText(t, hub.awaitCauses(queue, insight.NoCredit).Text, "AMQP 1.0", "has asked for none")
		},
		"not reading": func(t *testing.T, a, hub, b site, queue string) {
			subscribeSTOMP(t, b.Address("stomp"), "destination:/queue/"+queue)
			a.connect().publish("", queue, slices.Repeat([]amqp.Publishing{{Body: make([]byte, 256<<10)}}, 96)...)
			expectText(t, hub.awaitCauses(queue, insight.NotReading).Text, "STOMP", "on b")
		},
		"unacknowledged": func(t *testing.T, a, hub, b site, queue string) {
			b.connect().consume(queue, 0)
			a.connect().send(queue, 2)
			hub.awaitQueue(queue, func(q insight.Queue) bool { return q.Totals.Unacknowledged == 2 })
			expectText(t, hub.awaitCauses(queue, insight.Unacknowledged).Text, "holds 2 messages")
		},
		"a full prefetch holds nothing up": func(_ *testing.T, a, hub, b site, queue string) {
			b.connect().consume(queue, 1)
			a.connect().send(queue, 1)
			hub.awaitQueue(queue, func(q insight.Queue) bool {
				return slices.ContainsFunc(q.Parts, func(p insight.Part) bool {
					return len(p.Consumers) == 1 && p.Consumers[0].Stall == insight.PrefetchFull
				})
			})
			hub.awaitCauses(queue, insight.Unacknowledged)
		},
		"backlog": func(t *testing.T, a, hub, b site, queue string) {
			a.connect().send(queue, 1000)
			b.connect().keepAcknowledging(queue, 50*time.Millisecond)
			expectText(t, hub.awaitCauses(queue, insight.Backlog).Text, "a second")
		},
		"delayed": func(t *testing.T, a, hub, b site, queue string) {
			b.connect().consume(queue, 1)
			a.connect().publish("", queue, amqp.Publishing{Headers: amqp.Table{"x-delay": int32(3_600_000)}})
			expectText(t, hub.awaitCauses(queue, insight.Delayed).Text, "1 message is not yet due on a", "The next is due in ")
			if due := time.Until(hub.awaitQueue(queue, func(insight.Queue) bool { return true }).Parts[0].NextDue); due < 59*time.Minute || due > time.Hour+time.Second {
				t.Errorf("it is due in %v, want an hour", due)
			}
		},
		"queue is full": func(_ *testing.T, a, hub, _ site, queue string) {
			queue += "-short"
			a.connect().declare(queue, amqp.Table{"x-max-length": int32(2), "x-overflow": "reject-publish"}).send(queue, 2)
			hub.awaitCauses(queue, insight.NoConsumer, insight.QueueFull)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			queue := strings.ReplaceAll(name, " ", "-")
			a.in(t).connect().declare(queue, nil)
			await(b.in(t), "GET "+queuePath(queue), func(insight.Queue) bool { return true })
			test(t, a.in(t), hub.in(t), b.in(t), queue)
		})
	}

	for _, call := range []string{"GET " + queuePath("absent") + "/explain", "GET insight/queues/absent/q/explain"} {
		if status, body := hub.try(call); status != http.StatusNotFound {
			t.Errorf("%s: %d %s", call, status, body)
		}
	}
	out, err := hub.command("explain", "absent").CombinedOutput()
	if expectText(t, string(out), `no broker has a queue "absent"`); err == nil {
		t.Error("weft explain succeeded for a queue that no broker has")
	}
}

func TestExplainNamesAnMQTTClient(t *testing.T) {
	t.Parallel()
	const id = "meter-7"
	s := site{harness.Serve(t, harness.Options{Listen: []string{"mqtt"}}), t, "guest"}
	client := paho.NewClient(paho.ClientConfig{Conn: packets.NewThreadSafeConn(s.dial("mqtt")), EnableManualAcknowledgment: true})
	_, err := client.Connect(t.Context(), &paho.Connect{ClientID: id, Properties: &paho.ConnectProperties{ReceiveMaximum: new(uint16(2))}})
	must(t, err)
	_, err = client.Subscribe(t.Context(), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: "news", QoS: 1}}})
	must(t, err)
	s.connect().publish("amq.topic", "news", slices.Repeat([]amqp.Publishing{{DeliveryMode: amqp.Persistent}}, 3)...)

	queue := read[insight.List[insight.Subscription]](s, "GET insight/subscriptions").Items[0].Name
	expectText(t, s.awaitCauses(queue, insight.PrefetchFull).Text, strconv.Quote(id), "MQTT 5", "prefetch of 2", "acknowledged nothing for ")
}

func TestNamesCannotSteerATerminal(t *testing.T) {
	t.Parallel()
	const name = "meter\x1b[2J\u009b2J\u202e"
	s := serve(t, "a", "")
	c := s.connectTo("/", name).declare(name, nil)
	c.send(name, 2)
	c.consume(name, 1)
	s.awaitCauses(name, insight.PrefetchFull)
	for _, args := range [][]string{{"explain", name}, {"explain", name, "--format", "json"}, {"top"}} {
		if out := s.run(args...); !strings.Contains(out, "meter") || strings.ContainsAny(out, "\x1b\u009b\u202e") {
			t.Errorf("weft %q prints %q", args, out)
		}
	}
}

func TestExplainLinkDown(t *testing.T) {
	t.Parallel()
	a, hub, b := chain(t)
	b.connect().declare("remote", nil).declare("shared", nil).consume("shared", 1)
	producer := a.connect().declare("shared", nil)
	a.awaitQueue("remote", func(insight.Queue) bool { return true })
	await(a, "GET insight/destinations?name=shared", func(l insight.List[insight.Destination]) bool { return l.Items[0].Consumers == 1 })

	killed := time.Now().Truncate(time.Millisecond)
	hub.Kill()
	awaitBrokers(1, a)
	producer.send("shared", 2)
	producer.send("remote", 3)
	for queue, effect := range map[string]string{"shared": "cannot get to the 1 consumer on b", "remote": "cannot get to the queue on b"} {
		c := a.awaitCauses(queue, insight.LinkDown)
		expectText(t, c.Text, effect, "the link from hub to a", "has been down for ", "the peer closed the connection")
		if c.Since.Before(killed) || c.Since.After(time.Now()) {
			t.Errorf("the link went down at %v, not %v", killed, c.Since)
		}
	}
	expectText(t, a.run("explain", "remote"), "3 messages wait on a.", "No answer from b, hub: it cannot be reached.")

	must(t, hub.Start())
	a.awaitCauses("remote", insight.NoConsumer)
	a.awaitQueue("remote", func(q insight.Queue) bool { return q.Totals.Counts == insight.Counts{Ready: 3} }) // Or they would be in doubt.
	b.Kill()
	expectText(t, a.awaitCauses("remote", insight.LinkDown).Text, "b has a part of the queue", "the link from hub to b")
}

func TestExplainExcludedPaths(t *testing.T) {
	t.Parallel()
	a, far := serve(t, "a", ""), serve(t, "far", "")
	filtered, oneWay := serve(t, "filtered", linkTo(a)+`exclude = ["secret.#"]`), serve(t, "one-way", linkTo(a)+`direction = "out"`)
	middle := serve(t, "middle", linkTo(a)+linkTo(far)+"max_hops = 1")
	keeper := serve(t, "keeper", linkTo(a)+"[[balance]]\naddresses = [\"kept\"]\nmode = \"off\"")
	awaitBrokers(6, a, far, filtered, oneWay, middle, keeper)
	for queue, tc := range map[string]struct {
		producer, consumer site
		cause, text        string
	}{
		"secret.plans": {a, filtered, insight.PathExcluded, "the link from filtered to a at " + a.AMQP + " has a filter that excludes the queue (excludes secret.#)"},
		"upstream":     {a, oneWay, insight.PathExcluded, "leads only the other way"},
		"distant":      {a, far, insight.PathExcluded, "the link from middle to far at " + far.AMQP + " has a hop limit that the path exceeds (hop limit 1)"},
		"uncovered":    {keeper, a, insight.PathExcluded, "the [[balance]] rules there do not cover the queue"},
		"kept":         {keeper, a, insight.Balancing, "never redistribute"},
	} {
		t.Run(queue, func(t *testing.T) {
			t.Parallel()
			tc.producer.in(t).connect().declare(queue, nil).send(queue, 1)
			tc.consumer.in(t).connect().declare(queue, nil).consume(queue, 1)
			expectText(t, tc.consumer.in(t).awaitCauses(queue, tc.cause).Text, tc.text) // From the side that has no message.
		})
	}
}

func TestExplainInDoubt(t *testing.T) {
	t.Parallel()
	b := serve(t, "b", "")
	proxy := harness.NewProxy(t, b.AMQP, harness.Forward)
	a := serve(t, "a", proxy.Link())
	deliveries := b.connect().declare("q", nil).consume("q", 10)
	a.awaitQueue("q", func(q insight.Queue) bool { return q.Totals.Consumers == 1 })
	producer := a.connect()
	producer.send("q", 1)
	next(t, deliveries)
	a.awaitQueue("q", func(q insight.Queue) bool { return q.Totals.InTransit == 0 })

	proxy.DropAnswers.Store(true)
	producer.send("q", 2)
	next(t, deliveries)
	next(t, deliveries)
	proxy.Behave(harness.HangUp)
	proxy.Cut()
	a.awaitCauses("q", insight.LinkDown, insight.InDoubt)
	expectText(t, a.run("explain", "q"), "in doubt: 2 messages are in doubt: a sent them to b", "After 1m0s they may go to another consumer")
}

func TestExplainMemoryAlarm(t *testing.T) {
	t.Parallel()
	b := serve(t, "b", "[limits]\nmemory = \"8MiB\"")
	a := serve(t, "a", linkTo(b))
	b.connect().declare("q", nil).declare("hoard", nil).consume("hoard", 0) // What it holds has nowhere to be but memory.
	flood := b.connect()
	go func() {
		for range 256 {
			if flood.Publish("", "hoard", false, false, amqp.Publishing{Body: make([]byte, 64<<10)}) != nil {
				return
			}
		}
	}()
	expectText(t, a.awaitCauses("q", insight.MemoryAlarm).Text, "b is short of memory")
	await(a, "GET insight/map", func(m insight.Map) bool { return slices.Equal(m.Nodes[1].Alarms, []string{"memory"}) })
	b.Kill() // Or the blocked producer would hold up the end of the test.
}

func TestExplainDiskAlarm(t *testing.T) {
	t.Parallel()
	b := serve(t, "b", "")
	b.connect().declare("q", nil)
	must(t, b.Configure(harness.Options{Name: "b", Config: "[limits]\nfree_disk = \"1000TiB\""}))
	must(t, b.Stop())
	must(t, b.Start())
	a := serve(t, "a", linkTo(b))
	a.awaitQueue("q", func(insight.Queue) bool { return true })
	a.connect().send("q", 2)
	expectText(t, a.awaitCauses("q", insight.DiskAlarm).Text, "b is short of disk space")
	expectText(t, a.run("explain", "q"), "2 messages wait on a.")
}

func TestExplainCellWithoutMajority(t *testing.T) {
	t.Parallel()
	cell := harness.ServeCell(t, 3, harness.Options{Name: "vault"})
	survivor := site{cell.Leader().Weft, t, "guest"}
	a := serve(t, "a", linkTo(survivor))
	survivor.connect().declare("q", nil)
	a.awaitQueue("q", func(q insight.Queue) bool { return len(q.Parts) == 1 })
	await(a, "GET insight/map", func(m insight.Map) bool {
		return m.Nodes[1].Kind == insight.KindCell && m.Nodes[1].Cell != nil && len(m.Nodes[1].Cell.Nodes) == 3
	})

	for _, n := range cell.Nodes {
		if n.Weft != survivor.Weft {
			n.Kill()
		}
	}
	awaitBrokers(1, a)
	a.connect().send("q", 1)
	expectText(t, a.awaitCauses("q", insight.NoMajority).Text, "cannot get to the queue on vault", "reaches 1 of 3 voters")

	var e insight.Explanation
	must(t, json.Unmarshal([]byte(survivor.run("explain", "q", "--format", "json")), &e))
	if len(e.Causes) != 1 || e.Causes[0].Cause != insight.NoMajority || !strings.Contains(e.Causes[0].Text, "reaches 1 of 3 voters") {
		t.Errorf("the cell's last node explains %+v", e)
	}
}
