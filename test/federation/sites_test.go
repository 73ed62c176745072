// Package federation_test tests federation and shovels between real processes,
// set up over the HTTP API and used through a real client.
package federation_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/federation"
	"github.com/weftmq/weft/test/harness"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // The tests mostly wait, so more than one runs on each core. The command line overrides this.
	os.Exit(harness.Main(m))
}

type object = map[string]any

// site is a new virtual host on a Weft or a RabbitMQ.
type site struct {
	*harness.Weft // Nil on RabbitMQ.
	t             *testing.T
	amqp, http    string
	vhost         string
	ch            *amqp.Channel
}

func serve(t *testing.T, name string) *site {
	t.Helper()
	return on(t, harness.Serve(t, harness.Options{Name: name}))
}

func on(t *testing.T, w *harness.Weft) *site {
	t.Helper()
	return (&site{Weft: w, t: t, amqp: w.AMQP, http: w.HTTP}).sibling()
}

func pair(t *testing.T) (up, down *site) {
	t.Helper()
	t.Parallel()
	return serve(t, "up"), serve(t, "down")
}

// sibling returns another virtual host on the same broker.
func (s *site) sibling() *site {
	s.t.Helper()
	other := &site{Weft: s.Weft, t: s.t, amqp: s.amqp, http: s.http, vhost: rand.Text()}
	other.put("vhosts/{v}", object{})
	other.put("permissions/{v}/guest", object{"configure": ".*", "write": ".*", "read": ".*"})
	other.connect()
	return other
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) uriAt(address string) string { return "amqp://guest:guest@" + address + "/" + s.vhost }
func (s *site) uri() string                 { return s.uriAt(s.amqp) }

func (s *site) channel() *amqp.Channel {
	s.t.Helper()
	conn, err := amqp.Dial(s.uri())
	s.must(err)
	s.t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) })
	ch, err := conn.Channel()
	s.must(err)
	return ch
}

func (s *site) connect() {
	s.t.Helper()
	s.ch = s.channel()
	s.must(s.ch.Confirm(false))
}

func (s *site) restart() {
	s.t.Helper()
	s.Kill()
	s.must(s.Start())
	s.connect()
}

var web = &http.Client{Timeout: harness.Patience, Transport: &http.Transport{DisableKeepAlives: true}}

func (s *site) request(user, method, path string, body any) (status int, reply string) {
	s.t.Helper()
	encoded, err := json.Marshal(body)
	s.must(err)
	if body == nil {
		encoded = nil
	}
	r, err := http.NewRequest(method, "http://"+s.http+strings.ReplaceAll(path, "{v}", s.vhost), bytes.NewReader(encoded))
	s.must(err)
	r.SetBasicAuth(user, user)
	r.Header.Set("Content-Type", "application/json")
	response, err := web.Do(r)
	s.must(err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	s.must(err)
	return response.StatusCode, string(text)
}

func (s *site) api(method, path string, body any) string {
	s.t.Helper()
	status, reply := s.request("guest", method, "/api/"+path, body)
	if status >= http.StatusMultipleChoices {
		s.t.Fatalf("%s %s: %d %s", method, path, status, reply)
	}
	return reply
}

func (s *site) put(path string, body any) { s.t.Helper(); s.api(http.MethodPut, path, body) }
func (s *site) delete(path string)        { s.t.Helper(); s.api(http.MethodDelete, path, nil) }

func get[T any](s *site, path string) (rows []T) {
	s.t.Helper()
	s.must(json.Unmarshal([]byte(s.api(http.MethodGet, path, nil)), &rows))
	return rows
}

// names lists what starts with prefix among the queues or the exchanges.
func (s *site) names(kind, prefix string) (names []string) {
	s.t.Helper()
	for _, row := range get[struct{ Name string }](s, kind+"/{v}") {
		if strings.HasPrefix(row.Name, prefix) {
			names = append(names, row.Name)
		}
	}
	return names
}

func (s *site) internalObjects() []string {
	s.t.Helper()
	return slices.Concat(s.names("queues", "federation: "), s.names("exchanges", "federation: "))
}

func (s *site) metrics() string {
	s.t.Helper()
	_, text := s.request("guest", http.MethodGet, "/metrics", nil)
	return text
}

// parameter sets a value that reconnects at once, unless it says otherwise.
func (s *site) parameter(component, name string, value object) {
	s.t.Helper()
	if value["reconnect-delay"] == nil && s.Weft != nil {
		value["reconnect-delay"] = 0.02
	}
	s.put("parameters/"+component+"/{v}/"+name, object{"value": value})
}

func (s *site) upstream(name string, value object) {
	s.t.Helper()
	s.parameter("federation-upstream", name, value)
}

func (s *site) shovel(name string, value object) { s.t.Helper(); s.parameter("shovel", name, value) }

func (s *site) federate(pattern string) {
	s.t.Helper()
	s.put("policies/{v}/federate", object{"pattern": pattern, "apply-to": "all", "definition": object{"federation-upstream-set": "all"}})
}

// follow federates the exchange x, and returns once the key k of the queue inbox is bound upstream.
func (s *site) follow(up *site, value object) {
	s.t.Helper()
	s.bind("x", "inbox", "k")
	if value["uri"] == nil {
		value["uri"] = up.uri()
	}
	s.upstream("up", value)
	s.federate("^x$")
	s.awaitRunning(1)
}

func (s *site) links() []federation.LinkStatus {
	s.t.Helper()
	return get[federation.LinkStatus](s, "federation-links/{v}")
}

func (s *site) shovels() []federation.ShovelStatus {
	s.t.Helper()
	return get[federation.ShovelStatus](s, "shovels/{v}")
}

func (s *site) await(what string, condition func() bool) {
	s.t.Helper()
	harness.Eventually(s.t, what, condition)
}

func (s *site) awaitRunning(n int) {
	s.t.Helper()
	s.await(fmt.Sprint(n, " running links"), func() bool {
		links := s.links()
		return len(links) == n && !slices.ContainsFunc(links, func(l federation.LinkStatus) bool { return l.Status != federation.Running })
	})
}

func (s *site) awaitLink(what string, condition func(federation.LinkStatus) bool) (found federation.LinkStatus) {
	s.t.Helper()
	defer func() {
		if s.t.Failed() {
			s.t.Logf("links: %+v", s.links())
		}
	}()
	s.await(what, func() bool {
		return slices.ContainsFunc(s.links(), func(l federation.LinkStatus) bool { found = l; return condition(l) })
	})
	return found
}

// awaitBindings waits until n bindings lead from the exchange x to links.
func (s *site) awaitBindings(n int) {
	s.t.Helper()
	s.await(fmt.Sprint(n, " bindings from downstream"), func() bool { return len(s.linkBindings()) == n })
}

type binding struct {
	Destination string
	Key         string `json:"routing_key"`
	Arguments   object
}

func (s *site) linkBindings() []binding {
	s.t.Helper()
	return slices.DeleteFunc(get[binding](s, "exchanges/{v}/x/bindings/source"), func(b binding) bool { return !strings.HasPrefix(b.Destination, "federation: ") })
}

func (s *site) queue(name string, args amqp.Table) {
	s.t.Helper()
	_, err := s.ch.QueueDeclare(name, true, false, false, false, args)
	s.must(err)
}

func (s *site) bind(exchange, queue, key string) {
	s.t.Helper()
	s.must(s.ch.ExchangeDeclare(exchange, "topic", true, false, false, false, nil))
	s.queue(queue, nil)
	s.must(s.ch.QueueBind(queue, key, exchange, false, nil))
}

func (s *site) deleteQueue(name string) { s.t.Helper(); s.delete("queues/{v}/" + url.PathEscape(name)) }

func (s *site) depth(queue string) int {
	s.t.Helper()
	q, err := s.ch.QueueDeclarePassive(queue, true, false, false, false, nil)
	s.must(err)
	return q.Messages
}

func (s *site) publish(exchange, key string, messages ...amqp.Publishing) {
	s.t.Helper()
	var confirms []*amqp.DeferredConfirmation
	for _, m := range messages {
		confirm, err := s.ch.PublishWithDeferredConfirm(exchange, key, false, false, m)
		s.must(err)
		confirms = append(confirms, confirm)
	}
	for _, confirm := range confirms {
		if !confirm.Wait() {
			s.t.Fatal("a publish was refused")
		}
	}
}

func (s *site) send(exchange, key string, bodies ...string) {
	s.t.Helper()
	messages := make([]amqp.Publishing, len(bodies))
	for i, body := range bodies {
		messages[i] = amqp.Publishing{Body: []byte(body), DeliveryMode: amqp.Persistent}
	}
	s.publish(exchange, key, messages...)
}

func numbers(from, to int) (bodies []string) {
	for i := from; i < to; i++ {
		bodies = append(bodies, fmt.Sprint(i))
	}
	return bodies
}

// consumer reads one queue.
type consumer struct {
	t          *testing.T
	ch         *amqp.Channel
	deliveries <-chan amqp.Delivery
}

// consume acknowledges by itself, unless it is given a prefetch.
func (s *site) consume(queue string, prefetch int) consumer {
	s.t.Helper()
	ch := s.channel()
	s.must(ch.Qos(prefetch, 0, false))
	deliveries, err := ch.Consume(queue, "", prefetch == 0, false, false, false, nil)
	s.must(err)
	return consumer{s.t, ch, deliveries}
}

func (c consumer) next() amqp.Delivery {
	c.t.Helper()
	select {
	case d, open := <-c.deliveries:
		if open {
			return d
		}
	case <-time.After(harness.Patience):
	}
	c.t.Fatal("no delivery came")
	return amqp.Delivery{}
}

// expect returns the last of the next deliveries, which must have these bodies.
func (c consumer) expect(bodies ...string) (last amqp.Delivery) {
	c.t.Helper()
	for _, body := range bodies {
		if last = c.next(); string(last.Body) != body {
			c.t.Fatalf("got %q, want %q", last.Body, body)
		}
	}
	return last
}

// expectEach reads until it has seen the numbers below n, in any order, and returns how many came again.
func (c consumer) expectEach(n int) (repeats int) {
	c.t.Helper()
	missing := map[string]bool{}
	for _, body := range numbers(0, n) {
		missing[body] = true
	}
	defer func() {
		if len(missing) > 0 {
			c.t.Logf("%d of %d messages are missing", len(missing), n)
		}
	}()
	for len(missing) > 0 {
		body := string(c.next().Body)
		if !missing[body] {
			repeats++
		}
		delete(missing, body)
	}
	return repeats
}

func hops(d amqp.Delivery) []any {
	list, _ := d.Headers["x-received-from"].([]any)
	return list
}
