//go:build interop

package definitions

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/weftmq/weft/test/harness"
)

// wantSame compares what two exports say of everything but guest and its virtual host.
func wantSame(t *testing.T, what, got, want string) {
	t.Helper()
	if g, w := entriesOf(t, got), entriesOf(t, want); !slices.Equal(g, w) || len(w) < 8 {
		t.Errorf("%s:\n%s\nwant:\n%s", what, strings.Join(g, "\n"), strings.Join(w, "\n"))
	}
}

func entriesOf(t *testing.T, export string) (entries []string) {
	var file map[string]any
	must(t, json.Unmarshal([]byte(export), &file))
	for section, value := range file {
		list, _ := value.([]any)
		for _, item := range list {
			entry, _ := item.(map[string]any)
			if entry["name"] == "guest" || entry["user"] == "guest" || entry["name"] == "/" || entry["name"] == "cluster_tags" || entry["name"] == "internal_cluster_id" {
				continue
			}
			text, err := json.Marshal(entry)
			must(t, err)
			entries = append(entries, section+" "+string(text))
		}
	}
	slices.Sort(entries)
	return entries
}

func TestDefinitionsGoToRabbitMQAndComeBack(t *testing.T) {
	r, err := harness.StartRabbitMQ(t.TempDir(), "rabbitmq_federation")
	must(t, err)
	t.Cleanup(r.Close)
	rabbit, first, second := guestAt(r.HTTP), guestAt(harness.Serve(t, harness.Options{}).HTTP), harness.Serve(t, harness.Options{})
	harness.Eventually(t, "RabbitMQ's API", func() bool { status, _, _ := rabbit.try("GET", "whoami", ""); return status == 200 })

	first.do(t, "POST", "definitions", strings.Replace(shopFile(t), `"message-ttl"`, `"ha-mode": "all", "message-ttl"`, 1))
	fromWeft := first.do(t, "GET", "definitions", "")
	rabbit.do(t, "POST", "definitions", fromWeft)
	fromRabbit := rabbit.do(t, "GET", "definitions", "")
	wantSame(t, "RabbitMQ has", fromRabbit, fromWeft)

	guestAt(second.HTTP).do(t, "POST", "definitions", fromRabbit)
	wantSame(t, "Weft has", guestAt(second.HTTP).do(t, "GET", "definitions", ""), fromWeft)
	for _, address := range []string{r.AMQP, second.AMQP} {
		open(t, "amqp://old:pw@"+address+"/shop")
		if _, ch := open(t, "amqp://ann:s3cret@"+address+"/shop"); !publishes(ch, "events", "ann.1") || publishes(ch, "events", "bob.1") {
			t.Errorf("at %s, ann's topics are wrong", address)
		}
	}

	oneFromWeft := first.do(t, "GET", "definitions/shop", "")
	for _, a := range []api{rabbit, first} {
		a.do(t, "PUT", "vhosts/copy", "{}")
	}
	rabbit.do(t, "POST", "definitions/copy", oneFromWeft)
	first.do(t, "POST", "definitions/copy", rabbit.do(t, "GET", "definitions/copy", ""))
	wantSame(t, "one virtual host came back as", first.do(t, "GET", "definitions/copy", ""), oneFromWeft)
}
