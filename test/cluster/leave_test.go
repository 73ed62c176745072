package cluster_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/test/harness"
)

const (
	drainPath   = "/api/network/drain"
	brokersPath = "/api/network/brokers/"
	outboxed    = "weft_messages_outboxed"
)

func (b *broker) drain() {
	b.t.Helper()
	if status, body := b.call(http.MethodPost, drainPath); status != http.StatusOK || !strings.HasSuffix(body, `"done":true}`+"\n") {
		b.t.Fatalf("the drain was answered by %d %s", status, body)
	}
	must(b.t, b.Wait())
}

func (b *broker) refuses(method, path string, wantStatus int, wantText string) {
	b.t.Helper()
	if status, body := b.call(method, path); status != wantStatus || !strings.Contains(body, wantText) {
		b.t.Errorf("%s %s was answered by %d %s, want %d and %q", method, path, status, body, wantStatus, wantText)
	}
}

func TestDrainHandsOverEverythingWhateverTheMode(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{
		"strict":  balancing("strict", "never"),
		"no hops": "[[balance]]\nmode = \"off\"\nmax_hops = 0\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const delay = 1500 * time.Millisecond
			a, b := pair(t, config)
			c := a.connect().declare("lonely", amqp.Table{"x-max-priority": 3}).declare("late", nil).declare("held", nil)
			must(t, c.ExchangeDeclare("outer", "fanout", true, false, false, false, nil))
			must(t, c.ExchangeDeclare("inner", "direct", true, false, false, false, nil))
			must(t, c.ExchangeBind("inner", "", "outer", false, nil))
			must(t, c.QueueBind("lonely", "key", "inner", false, nil))
			must(t, c.QueueBind("late", "late", "amq.topic", false, nil))
			c.sendWith("outer", "key", nil, numbers(0, 500)...)
			c.send("held", "unacknowledged")
			receive(t, a.connect().subscribe("held", 1))
			c.sendWith("", "held", amqp.Table{"JMSXGroupID": "g"}, "grouped")
			durable := func(on *broker) *stomp {
				return on.stomp("client-id:reader").subscribe("/topic/news", "activemq.subscriptionName:all")
			}
			durable(a).do("DISCONNECT", "", "x:y")
			c.sendWith("amq.topic", "news", nil, "while away")
			sent := time.Now()
			c.sendWith("", "late", amqp.Table{"x-delay": delay.Milliseconds()}, "delayed")
			a.stomp().do("SEND", "scheduled", "destination:/topic/late", "persistent:true", "AMQ_SCHEDULED_DELAY:1600")

			a.drain()
			harness.Eventually(t, "the broker to be forgotten", func() bool { return !b.knows("a") })
			b.Kill()
			must(t, b.Start())
			c = b.connect().declare("lonely", amqp.Table{"x-max-priority": 3})
			late := b.connect().consume("late")
			first := receive(t, late.bodies)
			if waited := time.Since(sent); waited < delay-time.Millisecond {
				t.Errorf("%q came after %v, want %v", first, waited, delay)
			}
			late.bodies <- first
			shares(t, []string{"delayed", "scheduled"}, late)
			c.sendWith("outer", "key", nil, "500")
			c.sendWith("amq.topic", "news", nil, "since")
			c.consume("lonely").expect(numbers(0, 501)...)
			b.connect().consume("held").expect("unacknowledged", "grouped")
			durable(b).expect("while away", "since")
			if b.knows("a") || b.metric(outboxed) != 0 {
				t.Errorf("after a restart the broker has %+v, and %d messages in outboxes", b.status().Brokers, b.metric(outboxed))
			}
		})
	}
}

func TestDrainUnderLoadLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	a, b, c := trio(t, "")
	once := amqp.Table{"x-deduplication-id": "once"}
	b.connect().declare("keyed", nil).sendWith("", "keyed", once, "there and back")
	receive(t, a.connect().declare("keyed", nil).declare("work", nil).subscribe("keyed", 1))
	spread(a, b, c)
	producer, sent := c.connect(), 0
	a.request(http.MethodPost, drainPath) //nolint:bodyclose // At the end of the test.
	harness.Eventually(t, "the broker to leave", func() bool {
		producer.send("work", numbers(sent, sent+50)...)
		sent += 50
		return !c.knows("a")
	})
	must(t, a.Wait())
	producer.send("work", numbers(sent, sent+50)...)
	shares(t, numbers(0, sent+50), c.connect().consume("work"))
	c.connect().consume("keyed").expect("there and back")
}

func TestKillInTheMiddleOfADrainLosesNothing(t *testing.T) {
	t.Parallel()
	a, b := pair(t, balancing("off", "never"))
	var bodies []string
	for _, n := range numbers(0, 3000) {
		bodies = append(bodies, n+strings.Repeat(".", 10<<10))
	}
	c := a.connect().declare("work", nil)
	c.send("work", bodies...)
	c.sendWith("", "work", amqp.Table{"x-delay": time.Hour.Milliseconds()}, "not yet")

	progress := json.NewDecoder(a.request(http.MethodPost, drainPath).Body) //nolint:bodyclose // At the end of the test.
	for status := (admin.DrainStatus{}); status.Messages == 0 && !status.Done; {
		must(t, progress.Decode(&status))
	}
	must(t, b.Signal(syscall.SIGSTOP)) // So that messages are on their way when both die.
	a.Kill()
	b.Kill()
	must(t, a.Start())
	must(t, b.Start())
	awaitLinks(1, a, b)
	a.drain()
	c = b.connect()
	c.consume("work").expect(bodies...)
	if delayed, err := c.QueuePurge("work", false); delayed != 1 || b.metric("weft_messages_delivered_total") != len(bodies) {
		t.Errorf("%d messages are still delayed (%v), want one, and no other delivery", delayed, err)
	}
}

func TestDrainRefusesWhatNoOtherBrokerCanTake(t *testing.T) {
	t.Parallel()
	a := serve(t, "a", "")
	c := a.connect().declare("secret.plans", nil)
	a.refuses(http.MethodPost, drainPath, http.StatusConflict, "no other broker can be reached")
	b := serve(t, "b", harness.LinkTo(a.Weft)+"exclude = \"secret.#\"\n")
	awaitLinks(1, a, b)
	a.refuses(http.MethodPost, drainPath, http.StatusConflict, `no other broker takes queue \"secret.plans\"`)
	c.send("secret.plans", "still served")
	_, err := c.QueueDelete("secret.plans", false, false, false)
	must(t, err)
	a.drain()
}

func TestDrainRefusesWhatOthersMayNotOrCannotHold(t *testing.T) {
	t.Parallel()
	a := &broker{Weft: harness.Serve(t, harness.Options{Name: "a", VHosts: []string{"/", "lonely"}}), t: t}
	b := serve(t, "b", `[[user]]
name = "guest"
password = "guest"
tags = ["link", "administrator"]
permissions."/" = { configure = "^open", write = ".*", read = ".*" }
`)
	must(t, a.Configure(harness.Options{Name: "a", VHosts: []string{"/", "lonely"}, Config: harness.LinkTo(b.Weft)}))
	must(t, a.Signal(syscall.SIGHUP))
	awaitLinks(1, a, b)
	for vhost, queue := range map[string]string{"lonely": "open", "/": "closed"} {
		c := dial(t, "amqp://guest:guest@"+a.AMQP+"/"+url.PathEscape(vhost)).declare(queue, nil)
		a.refuses(http.MethodPost, drainPath, http.StatusConflict, fmt.Sprintf(`takes queue \"%s\" in vhost \"%s\"`, queue, vhost))
		_, err := c.QueueDelete(queue, false, false, false)
		must(t, err)
	}
	a.connect().declare("open", nil).send("open", "handed over")
	a.drain()
	b.connect().consume("open").expect("handed over")
}

func TestDrainRefusesToSplitTheNetwork(t *testing.T) {
	t.Parallel()
	hub, b := pair(t, "")
	c := serve(t, "c", "", hub)
	awaitLinks(2, hub, b, c)
	hub.connect().declare("work", nil).send("work", "kept")
	hub.refuses(http.MethodPost, drainPath, http.StatusConflict, "would split the network")
	b.drain()
	hub.drain()
	c.connect().consume("work").expect("kept")
}

// drainTogether returns those of the brokers that refuse.
func drainTogether(t *testing.T, brokers ...*broker) (staying []*broker) {
	statuses := make([]int, len(brokers))
	var calls sync.WaitGroup
	for i, b := range brokers {
		calls.Go(func() { statuses[i], _ = b.call(http.MethodPost, drainPath) })
	}
	calls.Wait()
	for i, b := range brokers {
		if statuses[i] == http.StatusConflict {
			staying = append(staying, b)
		} else {
			must(t, b.Wait())
		}
	}
	return staying
}

func TestDrainsAtOnceLeaveOneBrokerWithEverything(t *testing.T) {
	t.Parallel()
	for name, count := range map[string]int{"two of three": 2, "all three": 3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, b, c := trio(t, balancing("off", "never"))
			all := []*broker{a, b, c}
			for i, each := range all {
				each.connect().declare("work", nil).send("work", numbers(300*i, 300*i+300)...)
			}
			staying := append(drainTogether(t, all[:count]...), all[count:]...)
			if len(staying) == 0 || count == 2 && len(staying) != 1 {
				t.Fatalf("%d brokers stay", len(staying))
			}
			var inboxes []inbox
			for _, each := range staying {
				inboxes = append(inboxes, each.connect().consume("work"))
			}
			shares(t, numbers(0, 900), inboxes...)
		})
	}
}

func TestForgettingABrokerReroutesWhatWaitedForIt(t *testing.T) {
	t.Parallel()
	a, b, c := trio(t, "[network]\nin_doubt_timeout = \"never\"\n")
	c.connect().declare("work", nil)
	spread(a, b, c)
	producer := a.connect()
	producer.send("work", "arrived")
	a.awaitMetric(outboxed, 0)
	c.awaitMetric(ready, 1)
	b.refuses(http.MethodDelete, brokersPath+"c", http.StatusConflict, "can be reached")
	b.refuses(http.MethodDelete, brokersPath+"b", http.StatusConflict, "can be reached")
	b.refuses(http.MethodDelete, brokersPath+"d", http.StatusNotFound, "no such broker")

	must(t, c.Signal(syscall.SIGSTOP))
	producer.send("work", "in doubt")
	a.awaitMetric(outboxed, 0)
	spread(a, b)
	producer.declare("synced", nil) // The message is sent once its hand-over is on disk.
	spread(a, b)
	c.Kill()
	awaitLinks(1, a, b)
	a.awaitMetric("weft_network_in_doubt_messages", 1)
	producer.send("work", "unsent")
	a.refuses(http.MethodPost, drainPath, http.StatusConflict, `absent broker \"c\" are in doubt`)

	if status, body := b.call(http.MethodDelete, brokersPath+"c"); status != http.StatusNoContent {
		t.Fatalf("forgetting was answered by %d %s", status, body)
	}
	harness.Eventually(t, "the whole network to forget", func() bool { return !a.knows("c") })
	a.awaitMetric(ready, 2)
	spread(a, b)
	b.Kill()
	must(t, b.Start())
	if b.knows("c") {
		t.Error("a restart brought the broker back")
	}
	awaitLinks(1, a, b)
	spread(a, b)
	shares(t, []string{"in doubt", "unsent"}, b.connect().consume("work"))
}

func TestOnlyAnAdministratorMayDrainOrForget(t *testing.T) {
	t.Parallel()
	a := serve(t, "a", "[[user]]\nname = \"guest\"\npassword = \"guest\"\npermissions = \"all\"\n")
	a.refuses(http.MethodPost, drainPath, http.StatusUnauthorized, "administrator")
	a.refuses(http.MethodDelete, brokersPath+"b", http.StatusUnauthorized, "administrator")
}
