package definitions

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/testkit"
	"github.com/weftmq/weft/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

var must = testkit.Must

// site is a broker that is not started yet, and the directory that it runs in.
type site struct {
	*harness.Weft
	t   *testing.T
	dir string
}

// newSite takes a shell command, in which "$@" is the usual command line.
func newSite(t *testing.T, command string) *site {
	dir := t.TempDir()
	w, err := harness.NewWeft(harness.Binary(t), dir, harness.Options{Wrap: []string{"sh", "-c", "exec " + command, "sh"}})
	must(t, err)
	t.Cleanup(w.Kill)
	return &site{w, t, dir}
}

func (s *site) write(name, text string) {
	s.t.Helper()
	must(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

func portOf(address string) string { return address[strings.LastIndex(address, ":")+1:] }

// api is a management API and a login for it, as http://USER:PASSWORD@HOST:PORT.
type api string

func guestAt(address string) api { return api("http://guest:guest@" + address) }

func (a api) try(method, path, body string) (status int, reply string, err error) {
	request, err := http.NewRequest(method, string(a)+"/api/"+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

func (a api) do(t *testing.T, method, path, body string) string {
	t.Helper()
	status, reply, err := a.try(method, path, body)
	if err != nil || status >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %d %s, %v", method, path, status, reply, err)
	}
	return reply
}

func open(t *testing.T, url string) (*amqp.Connection, *amqp.Channel) {
	t.Helper()
	conn, err := amqp.Dial(url)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel()
	must(t, err)
	must(t, ch.Confirm(false))
	return conn, ch
}

func publishes(ch *amqp.Channel, exchange, key string) bool {
	confirm, err := ch.PublishWithDeferredConfirm(exchange, key, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent})
	return err == nil && confirm.Wait()
}

// shop has an entry of every kind. Nothing listens at its upstream's port. The
// password of old is "pw".
const shop = `{
"vhosts": [{"name": "shop", "metadata": {"description": "the shop", "tags": ["eu"], "default_queue_type": "quorum"}}],
"users": [{"name": "ann", "password": "s3cret", "tags": "administrator", "limits": {"max-channels": 9}},
  {"name": "old", "password_hash": "c2FsdJY+IjL6lWZkQ/Hun/zc7aA=", "hashing_algorithm": "rabbit_password_hashing_md5", "tags": []},
  {"name": "locked", "password_hash": "", "tags": []}],
"permissions": [{"user": "ann", "vhost": "shop", "configure": ".*", "write": ".*", "read": ".*"},
  {"user": "old", "vhost": "shop", "configure": "", "write": "", "read": "^orders$"}],
"topic_permissions": [{"user": "ann", "vhost": "shop", "exchange": "events", "write": "^{username}\\.", "read": ".*"}],
"global_parameters": [{"name": "cluster_name", "value": "north"}, {"name": "ports", "value": {"a": [1, 2]}}],
"policies": [{"vhost": "shop", "name": "ttl", "pattern": "^(?!amq\\.)", "apply-to": "queues", "priority": 1, "definition": {"message-ttl": 600000}}],
"parameters": [{"vhost": "shop", "component": "federation-upstream", "name": "up", "value": {"uri": "UPSTREAM", "max-hops": 2}},
  {"vhost": "shop", "component": "federation-upstream-set", "name": "set", "value": [{"upstream": "up"}]},
  {"vhost": "shop", "component": "vhost-limits", "name": "limits", "value": {"max-queues": 20}},
  {"vhost": "shop", "component": "operator_policy", "name": "cap", "value": {"pattern": "^o", "apply-to": "queues", "priority": 0, "definition": {"max-length": 7}}}],
"exchanges": [{"vhost": "shop", "name": "events", "type": "topic", "durable": true, "arguments": {"alternate-exchange": "amq.fanout"}}],
"queues": [{"vhost": "shop", "name": "orders", "durable": true, "arguments": {}},
  {"vhost": "shop", "name": "plain", "durable": true, "arguments": {"x-queue-type": "classic", "x-max-priority": 3}}],
"bindings": [{"vhost": "shop", "source": "events", "destination": "orders", "destination_type": "queue", "routing_key": "#", "arguments": {"n": [1, {"a": true}]}},
  {"vhost": "shop", "source": "amq.topic", "destination": "events", "destination_type": "exchange", "routing_key": "#", "arguments": {}}]
}`

// shopFile returns shop with an upstream at a port that this process holds, and does not serve.
func shopFile(t *testing.T) string {
	address, err := harness.FreeAddress()
	must(t, err)
	return strings.Replace(shop, "UPSTREAM", "amqp://u:s3cret@"+address, 1)
}
