package api

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// site is a running Weft or RabbitMQ, as one user sees it. A user's password is its name.
type site struct {
	t          *testing.T
	http, amqp string
	user       string
	rabbitMQ   bool
}

func siteOf(t *testing.T, w *harness.Weft) site {
	return site{t: t, http: w.HTTP, amqp: w.AMQP, user: "guest"}
}

func weft(t *testing.T) site {
	t.Parallel()
	return siteOf(t, harness.Serve(t, harness.Options{}))
}

func (s site) as(user string) site  { s.user = user; return s }
func (s site) in(t *testing.T) site { s.t = t; return s }

func (s site) request(method, path, body string) *http.Request {
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.http+"/api/"+path, strings.NewReader(body))
	check(s.t, err)
	request.Header.Set("Content-Type", "application/json")
	if s.user != "" {
		request.SetBasicAuth(s.user, s.user)
	}
	return request
}

func (s site) send(request *http.Request) (status int, reply string) {
	s.t.Helper()
	response, err := http.DefaultClient.Do(request)
	check(s.t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	check(s.t, err)
	return response.StatusCode, string(text)
}

// try sends "METHOD path body". The body is optional.
func (s site) try(call string) (status int, reply string) {
	s.t.Helper()
	method, rest, _ := strings.Cut(call, " ")
	path, body, _ := strings.Cut(rest, " ")
	return s.send(s.request(method, path, body))
}

// do sends calls that must succeed, and returns the last reply.
func (s site) do(calls ...string) (reply string) {
	s.t.Helper()
	for _, call := range calls {
		var status int
		if status, reply = s.try(call); status >= http.StatusMultipleChoices {
			s.t.Fatalf("%.200s: status %d: %s", call, status, reply)
		}
	}
	return reply
}

func (s site) expect(call string, status int, part string) {
	s.t.Helper()
	if got, reply := s.try(call); got != status || !strings.Contains(reply, part) {
		s.t.Errorf("%.200s: status %d: %.500s\nwant %d and %s", call, got, reply, status, part)
	}
}

func (s site) await(path, part string) {
	s.t.Helper()
	harness.Eventually(s.t, path+" to show "+part, func() bool {
		status, reply := s.try("GET " + path)
		return status == http.StatusOK && strings.Contains(reply, part)
	})
}

func read[T any](s site, call string) (value T) {
	s.t.Helper()
	check(s.t, json.Unmarshal([]byte(s.do(call)), &value))
	return value
}

func (s site) addUser(name, tags string) {
	s.do("PUT users/" + name + ` {"password":"` + name + `","tags":"` + tags + `"}`)
}

const everything = ` {"configure":".*","write":".*","read":".*"}`

func (s site) uri(vhost string) string {
	return "amqp://" + s.user + ":" + s.user + "@" + s.amqp + "/" + url.PathEscape(vhost)
}

func (s site) dial(vhost string) (*amqp.Connection, *amqp.Channel) {
	s.t.Helper()
	conn, err := amqp.Dial(s.uri(vhost))
	check(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	return conn, must(conn.Channel())(s.t)
}

func nameOf(conn *amqp.Connection) string {
	return conn.LocalAddr().String() + " -> " + conn.RemoteAddr().String()
}

func (s site) client() *rabbithole.Client {
	return must(rabbithole.NewClient("http://"+s.http, s.user, s.user))(s.t)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}
