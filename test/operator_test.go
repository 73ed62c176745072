package test

import (
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

// operate makes a change through the HTTP API.
func operate(t *testing.T, w *harness.Weft, method, path, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://guest:guest@"+w.HTTP+"/api/"+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	if _ = response.Body.Close(); response.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %s", method, path, response.Status)
	}
}

func killAndStart(t *testing.T, w *harness.Weft) {
	t.Helper()
	w.Kill()
	if err := w.Start(); err != nil {
		t.Fatal(err)
	}
}

func TestAVirtualHostThatIsMadeAgainIsEmptyAcrossKills(t *testing.T) {
	t.Parallel()
	w := harness.Serve(t, harness.Options{})
	enter := func() *client {
		operate(t, w, "PUT", "vhosts/shop", "{}")
		operate(t, w, "PUT", "permissions/shop/guest", `{"configure":".*","write":".*","read":".*"}`)
		return connectAs(t, "guest:guest", w.AMQP, "shop")
	}
	for _, killFirst := range []bool{true, false} {
		c := enter()
		exchange := c.exchange("fanout", nil)
		queue := c.boundQueue(exchange, "", nil)
		c.send(queue, "old")
		operate(t, w, "DELETE", "vhosts/shop", "")
		c.expectRefusal(nil, amqp.ConnectionForced, "CONNECTION_FORCED - vhost 'shop' is deleted")
		if !killFirst {
			enter()
		}
		killAndStart(t, w)

		c = enter()
		c.awaitQueueGone(queue)
		c.awaitExchangeGone(exchange)
		c.must(errorOf(c.QueueDeclare(queue, true, false, false, false, nil)))
		c.expectQueue(queue)
	}
}

func TestAPolicyActsOnTheBacklogAndOutlastsAKill(t *testing.T) {
	t.Parallel()
	w := harness.Serve(t, harness.Options{})
	c := connect(t, w.AMQP)
	queue, dead := c.queue(nil), c.queue(nil)
	c.send(queue, "1", "2", "3")
	operate(t, w, "PUT", "policies/%2F/p", `{"pattern":"`+queue+`","definition":`+
		`{"max-length":2,"message-ttl":0,"dead-letter-exchange":"","dead-letter-routing-key":"`+dead+`"}}`)
	c.awaitReady(dead, 1)
	killAndStart(t, w)

	c = connect(t, w.AMQP)
	c.expectQueue(queue, "2", "3") // They came before the time to live.
	c.send(queue, "4")
	c.expectQueue(dead, "1", "4")
}
