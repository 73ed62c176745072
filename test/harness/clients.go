package harness

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// API sends guest's request to a path under /api/, and decodes the reply into a value unless
// that is nil. An error status fails the test.
func (w *Weft) API(t testing.TB, method, path, body string, into any) {
	t.Helper()
	request, err := http.NewRequest(method, "http://guest:guest@"+w.HTTP+"/api/"+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: Patience}).Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if err == nil && into != nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil || response.StatusCode >= http.StatusBadRequest {
		t.Fatalf("%s %s: %s %s (%v)", method, path, response.Status, text, err)
	}
}

// Channel opens guest's AMQP 0-9-1 channel, on a connection that lasts until the test ends.
func (w *Weft) Channel(t testing.TB) *amqp.Channel {
	t.Helper()
	conn, err := amqp.Dial(w.URL())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel()
	if err != nil {
		t.Fatal(err)
	}
	return ch
}
