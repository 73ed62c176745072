//go:build interop

package federation_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/weftmq/weft/test/harness"
)

func TestWithRabbitMQ(t *testing.T) {
	r, err := harness.StartRabbitMQ(t.TempDir(), "rabbitmq_federation", "rabbitmq_federation_management")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	harness.Eventually(t, "RabbitMQ's HTTP API", func() bool {
		response, err := web.Get("http://" + r.HTTP + "/api/overview")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusUnauthorized
	})
	(&site{t: t, http: r.HTTP}).put("global-parameters/cluster_name", object{"value": "rabbit"})
	w := harness.Serve(t, harness.Options{Name: "weft"})
	run := func(name string, test func(t *testing.T, rabbit, weft *site)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, (&site{t: t, amqp: r.AMQP, http: r.HTTP}).sibling(), on(t, w))
		})
	}

	// Not beside the pair: RabbitMQ restarts an upstream's namesakes in every virtual host, and fails if two requests do so at once.
	t.Run("both leave the same traces", func(t *testing.T) {
		rabbit, weft := (&site{t: t, amqp: r.AMQP, http: r.HTTP}).sibling(), on(t, w)
		want := traces(rabbit, rabbit.sibling())
		for name, got := range map[string]string{"downstream": traces(rabbit.sibling(), weft), "upstream": traces(weft.sibling(), rabbit.sibling())} {
			if got != want {
				t.Errorf("with Weft %s:\n%s\nbetween RabbitMQs:\n%s", name, got, want)
			}
		}
	})

	run("a pair does not echo", func(_ *testing.T, rabbit, weft *site) {
		weft.follow(rabbit, object{"max-hops": 3})
		rabbit.follow(weft, object{"max-hops": 3})
		rabbit.awaitBindings(1)
		weft.awaitBindings(1)
		inboxes := []consumer{rabbit.consume("inbox", 0), weft.consume("inbox", 0)}
		for i, s := range []*site{rabbit, weft, rabbit, weft} {
			s.send("x", "k", fmt.Sprint(i))
			for _, inbox := range inboxes {
				inbox.expect(fmt.Sprint(i))
			}
		}
		weft.delete("policies/{v}/federate")
		rabbit.delete("policies/{v}/federate")
		weft.await("both sites to be clean", func() bool { return len(weft.internalObjects())+len(rabbit.internalObjects()) == 0 })
	})

	run("bindings are withdrawn", func(_ *testing.T, rabbit, weft *site) {
		const count = 20 // Enough that none goes by luck.
		weft.follow(rabbit, object{})
		for _, key := range numbers(0, count) {
			weft.bind("x", "passing", key)
		}
		rabbit.awaitBindings(1 + count)
		weft.deleteQueue("passing")
		rabbit.awaitBindings(1)
	})

	run("changed arguments lose nothing", func(_ *testing.T, rabbit, weft *site) {
		sent := changeArgumentsUnderLoad(rabbit, weft, func() {})
		weft.consume("inbox", 0).expectEach(sent)
	})

	run("cuts lose nothing", func(t *testing.T, rabbit, weft *site) {
		cable := newCable(t, rabbit.amqp)
		weft.follow(rabbit, object{"uri": rabbit.uriAt(cable.Address())})
		sent := cutUnderLoad(rabbit, 50, func(bodies []string) { rabbit.send("x", "k", bodies...) }, cable)
		t.Logf("%d of %d messages came again", weft.consume("inbox", 0).expectEach(sent), sent)
	})

	run("a shovel drains it, and fills it", func(t *testing.T, rabbit, weft *site) {
		const count = 2500
		rabbit.queue("old", nil)
		rabbit.send("", "old", numbers(0, count)...)
		rabbit.publish("", "old", fullMessage())
		local := "amqp:///" + weft.vhost
		weft.shovel("in", object{"src-uri": rabbit.uri(), "src-queue": "old", "dest-uri": local, "dest-queue": "new", "src-delete-after": "queue-length"})
		weft.awaitNoShovel()
		if left, moved := rabbit.depth("old"), weft.depth("new"); left != 0 || moved != count+1 {
			t.Fatalf("%d messages were moved and %d left", moved, left)
		}
		weft.shovel("out", object{"src-uri": local, "src-queue": "new", "dest-uri": rabbit.uri(), "dest-queue": "old"})
		wantFullMessage(t, rabbit.consume("old", 0).expect(append(numbers(0, count), "full")...))
	})
}

// traces federates an exchange and a queue under other names, and describes what
// that makes upstream and adds to messages, without what is particular to the sites.
func traces(up, down *site) string {
	up.t.Helper()
	down.follow(up, object{"exchange": "theirs", "queue": "their-q", "expires": 3_600_000, "message-ttl": 600_000, "max-hops": 2, "trust-user-id": true})
	down.queue("q", nil)
	down.federate("^(x|q)$")
	down.awaitRunning(2)
	up.publish("theirs", "k", fullMessage())
	up.send("", "their-q", "pulled")
	routed, pulled := down.consume("inbox", 0).expect("full"), down.consume("q", 0).expect("pulled")

	type declared struct {
		Name, Type        string
		Durable, Internal bool
		AutoDelete        bool `json:"auto_delete"`
		Arguments         object
	}
	var seen []any
	for _, kind := range []string{"exchanges", "queues"} {
		for _, d := range get[declared](up, kind+"/{v}") {
			if strings.HasPrefix(d.Name, "federation: ") {
				seen = append(seen, d)
			}
		}
	}
	seen = append(seen, get[binding](up, "exchanges/{v}/theirs/bindings/source"))
	encoded, err := json.Marshal(seen)
	up.must(err)
	text := fmt.Sprintf("%s\n%s %s %#v\n%s %s %#v", encoded, routed.Exchange, routed.RoutingKey, hops(routed), pulled.Exchange, pulled.RoutingKey, pulled.Headers)
	wantFullMessage(up.t, routed, "x-received-from")
	return strings.NewReplacer(up.vhost, "UP", down.vhost, "DOWN", up.amqp, "ADDRESS", "rabbit", "CLUSTER", "weft", "CLUSTER", ` A"`, ` B"`).Replace(text)
}
