//go:build interop

package console_test

import (
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

func TestADeadLetterOnAnotherBrokerIsExplainedAndReplayed(t *testing.T) {
	t.Parallel()
	spoke := harness.Serve(t, harness.Options{Name: "spoke"})
	hub := harness.Serve(t, harness.Options{Name: "hub", Config: harness.LinkTo(spoke)})
	ch := channel(t, spoke.URL(), "bank")
	declare(t, ch, "dead", nil)
	declare(t, ch, "parked", nil)
	declare(t, ch, "payments", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
	for _, body := range []string{"first", "second", "third"} {
		publish(t, ch, "", "payments", amqp.Publishing{Body: []byte(body)})
		must(t, take(t, ch, "payments").Reject(false))
	}
	harness.Eventually(t, "the hub to know the queues", func() bool {
		return strings.Contains(get(t, hub, "insight/destinations"), `"total":3`)
	})

	b := visitAsGuest(t, hub.HTTP)
	b.do("replayMoveAndPurge", nil)
	for queue, want := range map[string]string{"payments": "second", "parked": "first"} {
		if d := take(t, ch, queue); string(d.Body) != want || d.MessageCount != 0 {
			t.Errorf("%s has %q and %d more, want only %q", queue, d.Body, d.MessageCount, want)
		}
	}

	b.do("failToDelete", with{"queue": "parked", "reason": "not empty"}) // Its message has yet to be acknowledged.
	hub.API(t, http.MethodPut, "queues/%2F/dead", `{"durable": true}`, nil)
	spoke.Kill()
	b.do("failToDelete", with{"queue": "dead", "reason": "no answer from spoke"})
	b.do("purge", with{"news": "apart from any messages on spoke"})
}

func TestMarkupStaysText(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror=alert(1)>"'</td>&amp;/?#%41`
	w := harness.Serve(t, harness.Options{})
	ch := channel(t, w.URL(), "client "+markup)
	queue := "queue " + markup
	declare(t, ch, queue, amqp.Table{"x-note": "argument " + markup})
	must(t, ch.QueueBind(queue, "key "+markup, "amq.topic", false, nil))
	must(t, ch.Qos(1, 0, false))
	_, err := ch.Consume(queue, "tag "+markup, false, false, false, false, nil)
	must(t, err)
	for range 2 { // The consumer holds one.
		publish(t, ch, "", queue, amqp.Publishing{Headers: amqp.Table{"name " + markup: "value " + markup}, Body: []byte("body " + markup)})
	}
	visitAsGuest(t, w.HTTP).do("seeMarkupAsText", with{"markup": markup})
}

func TestPublishingKeepsHeadersExact(t *testing.T) {
	t.Parallel()
	w := harness.Serve(t, harness.Options{})
	b := visitAsGuest(t, w.HTTP)
	b.do("bindAndPublish", nil)
	d := take(t, channel(t, w.URL(), "reader"), "audit")
	if string(d.Body) != "grüß\ndich" || d.DeliveryMode != amqp.Persistent || d.MessageId != "17" || d.Headers["id"] != int64(1<<62+1) || d.Headers["zip"] != "01234" {
		t.Errorf("the message is %+v", d)
	}
	b.do("deleteQueueAndExchange", nil)
	if left := get(t, w, "definitions"); strings.Contains(left, `"audit"`) || strings.Contains(left, `"events"`) {
		t.Errorf("the broker still has %s", left)
	}
}

// A browser drops "." from a path, so purging that queue would delete the one named "contents".
func TestAQueueNamedLikeAStepInAPathIsNotTakenForAnother(t *testing.T) {
	t.Parallel()
	w := harness.Serve(t, harness.Options{})
	ch := channel(t, w.URL(), "owner")
	declare(t, ch, ".", nil)
	declare(t, ch, "contents", nil)
	visitAsGuest(t, w.HTTP).do("failToPurgeDot", nil)
	requireIn(t, w, "queues", `"name":"contents"`)
}

func TestTenThousandQueuesArePagedByTheBroker(t *testing.T) {
	t.Parallel()
	w := harness.Serve(t, harness.Options{})
	declareMany(t, w, "q", 10_000)
	publish(t, channel(t, w.URL(), "sender"), "", "q07777", amqp.Publishing{})
	visitAsGuest(t, w.HTTP).do("pageSortAndFilterByKeyboard", nil)
}
