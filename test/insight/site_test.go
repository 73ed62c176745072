// Package insight_test asks real brokers where their messages are, as an operator would.
package insight_test

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/insight"
	"github.com/weftmq/weft/internal/testkit"
	"github.com/weftmq/weft/test/harness"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // These tests mostly wait.
	os.Exit(harness.Main(m))
}

var must = testkit.Must

// site is a broker as one user sees it in one test.
type site struct {
	*harness.Weft
	t    *testing.T
	user string // Who is also the password.
}

func serve(t *testing.T, name, config string) site {
	t.Helper()
	return site{harness.Serve(t, harness.Options{Name: name, VHosts: []string{"/", "shop"}, Config: config}), t, "guest"}
}

func (s site) in(t *testing.T) site { return site{s.Weft, t, s.user} }
func (s site) as(user string) site  { return site{s.Weft, s.t, user} }

// linkTo returns a [[link]] table, which more keys may follow.
func linkTo(other site) string { return harness.LinkTo(other.Weft) }

// chain returns two spokes, joined by a hub that dials both.
func chain(t *testing.T) (a, hub, b site) {
	t.Helper()
	a, b = serve(t, "a", ""), serve(t, "b", "")
	hub = serve(t, "hub", linkTo(a)+linkTo(b))
	awaitBrokers(3, a, hub, b)
	return a, hub, b
}

func awaitBrokers(n int, sites ...site) {
	for _, s := range sites {
		s.t.Helper()
		harness.Eventually(s.t, "the brokers to meet", func() bool {
			return strings.Count(s.do("GET network"), `"reachable":true`) == n
		})
	}
}

// request makes a call of the form "METHOD PATH [BODY]", with a path below /api/.
func (s site) request(call string) *http.Response {
	s.t.Helper()
	method, rest, _ := strings.Cut(call, " ")
	path, body, _ := strings.Cut(rest, " ")
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.HTTP+"/api/"+path, strings.NewReader(body))
	must(s.t, err)
	request.SetBasicAuth(s.user, s.user)
	response, err := http.DefaultClient.Do(request)
	must(s.t, err)
	return response
}

func (s site) try(call string) (status int, body string) {
	s.t.Helper()
	response := s.request(call)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	must(s.t, err)
	return response.StatusCode, string(text)
}

func (s site) do(calls ...string) (body string) {
	s.t.Helper()
	for _, call := range calls {
		var status int
		if status, body = s.try(call); status >= http.StatusMultipleChoices {
			s.t.Fatalf("%s: %d %s", call, status, body)
		}
	}
	return body
}

func read[T any](s site, call string) (answer T) {
	s.t.Helper()
	must(s.t, json.Unmarshal([]byte(s.do(call)), &answer))
	return answer
}

// await repeats a call until its answer is good, and shows the last if none is.
func await[T any](s site, call string, good func(T) bool) (answer T) {
	s.t.Helper()
	var body string
	for deadline := time.Now().Add(harness.Patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		var status int
		answer = *new(T)
		if status, body = s.try(call); status == http.StatusOK && json.Unmarshal([]byte(body), &answer) == nil && good(answer) {
			return answer
		}
	}
	s.t.Fatalf("%s never gave the answer that was expected; the last was %s", call, body)
	return answer
}

func queuePath(name string) string { return "insight/queues/%2F/" + url.PathEscape(name) }

func (s site) awaitQueue(name string, good func(insight.Queue) bool) insight.Queue {
	s.t.Helper()
	return await(s, "GET "+queuePath(name), good)
}

// awaitCauses waits for an explanation with exactly these causes, and returns the first.
func (s site) awaitCauses(queue string, causes ...string) insight.Cause {
	s.t.Helper()
	e := await(s, "GET "+queuePath(queue)+"/explain", func(e insight.Explanation) bool {
		return slices.EqualFunc(e.Causes, causes, func(c insight.Cause, name string) bool { return c.Cause == name })
	})
	return append(e.Causes, insight.Cause{})[0]
}

func (s site) command(args ...string) *exec.Cmd {
	return exec.CommandContext(s.t.Context(), harness.Binary(s.t), append(args, "--url", "http://"+s.user+":"+s.user+"@"+s.HTTP)...)
}

// run returns what a command of weft prints.
func (s site) run(args ...string) string {
	s.t.Helper()
	out, err := s.command(args...).CombinedOutput()
	if err != nil {
		s.t.Fatalf("weft %q: %v\n%s", args, err, out)
	}
	return string(out)
}

func expectText(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
}

// client is one AMQP channel in confirm mode.
type client struct {
	*amqp.Channel
	t *testing.T
}

func (s site) connect() client { return s.connectTo("/", "") }

func (s site) connectTo(vhost, name string) client {
	s.t.Helper()
	conn, err := amqp.DialConfig("amqp://"+s.user+":"+s.user+"@"+s.AMQP, amqp.Config{Vhost: vhost, Properties: amqp.Table{"connection_name": name}})
	must(s.t, err)
	s.t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(100 * time.Millisecond)) })
	ch, err := conn.Channel()
	must(s.t, err)
	must(s.t, ch.Confirm(false))
	return client{ch, s.t}
}

func (c client) declare(queue string, args amqp.Table) client {
	c.t.Helper()
	_, err := c.QueueDeclare(queue, true, false, false, false, args)
	must(c.t, err)
	return c
}

// publish returns once all are confirmed.
func (c client) publish(exchange, key string, messages ...amqp.Publishing) {
	c.t.Helper()
	var confirms []*amqp.DeferredConfirmation
	for _, m := range messages {
		confirm, err := c.PublishWithDeferredConfirm(exchange, key, false, false, m)
		must(c.t, err)
		confirms = append(confirms, confirm)
	}
	for _, confirm := range confirms {
		if !confirm.Wait() {
			c.t.Fatal("a message was refused")
		}
	}
}

// send publishes persistent messages whose bodies, and whose headers n, count from zero.
func (c client) send(queue string, count int) {
	c.t.Helper()
	messages := make([]amqp.Publishing, count)
	for i := range messages {
		messages[i] = amqp.Publishing{DeliveryMode: amqp.Persistent, Body: fmt.Append(nil, i), Headers: amqp.Table{"n": int32(i)}}
	}
	c.publish("", queue, messages...)
}

// keepPublishing sends about 200 messages a second until the test ends.
func (c client) keepPublishing(exchange, key string) {
	go func() {
		for c.t.Context().Err() == nil && c.Publish(exchange, key, false, false, amqp.Publishing{}) == nil {
			time.Sleep(5 * time.Millisecond)
		}
	}()
}

func (c client) consume(queue string, prefetch int) <-chan amqp.Delivery {
	c.t.Helper()
	must(c.t, c.Qos(prefetch, 0, false))
	deliveries, err := c.Consume(queue, "", false, false, false, false, nil)
	must(c.t, err)
	return deliveries
}

// keepAcknowledging consumes until the test ends, with a pause for each message.
func (c client) keepAcknowledging(queue string, pause time.Duration) {
	deliveries := c.consume(queue, 1)
	go func() {
		for d := range deliveries {
			time.Sleep(pause)
			_ = d.Ack(false) // It fails only at the end of the test.
		}
	}()
}

func next[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case item := <-from:
		return item
	case <-time.After(harness.Patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

// subscribeSTOMP subscribes with more headers, and returns what follows the receipt.
func subscribeSTOMP(t *testing.T, address, headers string) *bufio.Reader {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "CONNECT\naccept-version:1.2\nhost:/\nlogin:guest\npasscode:guest\n\n\x00SUBSCRIBE\nid:1\nreceipt:r\n%s\n\n\x00", headers)
	must(t, err)
	must(t, conn.SetReadDeadline(time.Now().Add(harness.Patience)))
	frames := bufio.NewReader(conn)
	for _, want := range []string{"CONNECTED", "RECEIPT"} {
		if frame, err := frames.ReadString(0); !strings.Contains(frame, want) {
			t.Fatalf("got %q, %v; want %s", frame, err, want)
		}
	}
	return frames
}

func serveSTOMP(t *testing.T, name, config string) site {
	t.Helper()
	return site{harness.Serve(t, harness.Options{Name: name, Listen: []string{"stomp"}, Config: config}), t, "guest"}
}
