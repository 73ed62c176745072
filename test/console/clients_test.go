//go:build interop

package console_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

// get returns an answer of the API as text.
func get(t testing.TB, w *harness.Weft, path string) string {
	t.Helper()
	var answer json.RawMessage
	w.API(t, http.MethodGet, path, "", &answer)
	return string(answer)
}

// requireIn fails unless the answer to a GET has each of the parts.
func requireIn(t *testing.T, w *harness.Weft, path string, parts ...string) {
	t.Helper()
	answer := get(t, w, path)
	for _, part := range parts {
		if !strings.Contains(answer, part) {
			t.Errorf("%s lacks %s: %s", path, part, answer)
		}
	}
}

func channel(t *testing.T, url, clientName string) *amqp.Channel {
	t.Helper()
	conn, err := amqp.DialConfig(url, amqp.Config{Properties: amqp.Table{"connection_name": clientName}})
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel()
	must(t, err)
	must(t, ch.Confirm(false))
	return ch
}

func declare(t *testing.T, ch *amqp.Channel, queue string, arguments amqp.Table) {
	t.Helper()
	_, err := ch.QueueDeclare(queue, true, false, false, false, arguments)
	must(t, err)
}

func publish(t *testing.T, ch *amqp.Channel, exchange, key string, m amqp.Publishing) {
	t.Helper()
	confirm, err := ch.PublishWithDeferredConfirm(exchange, key, false, false, m)
	if err != nil || !confirm.Wait() {
		t.Fatalf("a message to %q was not confirmed: %v", key, err)
	}
}

func take(t *testing.T, ch *amqp.Channel, queue string) (d amqp.Delivery) {
	t.Helper()
	harness.Eventually(t, "a message in "+queue, func() (found bool) {
		var err error
		d, found, err = ch.Get(queue, false)
		must(t, err)
		return found
	})
	return d
}
