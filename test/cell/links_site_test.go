package cell_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

// site is a cell or a single broker, as seen by clients that try each of its
// addresses, and try again after an election.
type site struct {
	t       *testing.T
	brokers []*harness.Weft

	mu      sync.Mutex
	turn    int
	avoided *harness.Weft
	sockets map[*harness.Weft][]net.Conn
}

func siteOf(t *testing.T, brokers ...*harness.Weft) *site {
	return &site{t: t, brokers: brokers, sockets: map[*harness.Weft][]net.Conn{}}
}

func siteOfCell(t *testing.T, c *harness.Cell) *site {
	s := siteOf(t)
	for _, n := range c.Nodes {
		s.brokers = append(s.brokers, n.Weft)
	}
	return s
}

// avoid takes the clients away from a frozen node, as their heartbeats would in the end.
func (s *site) avoid(w *harness.Weft) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, socket := range s.sockets[w] {
		_ = socket.Close()
	}
	s.avoided, s.sockets[w] = w, nil
}

func (s *site) next() *harness.Weft {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.turn++; s.brokers[s.turn%len(s.brokers)] == s.avoided {
		s.turn++
	}
	return s.brokers[s.turn%len(s.brokers)]
}

// session runs work on a new channel with confirms, and ends it when ctx does.
func (s *site) session(ctx context.Context, login string, work func(*amqp.Channel) error) error {
	w := s.next()
	socket, err := net.Dial("tcp", w.AMQP)
	if err != nil {
		return err
	}
	defer func() { _ = socket.Close() }()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	s.mu.Lock()
	s.sockets[w] = append(s.sockets[w], socket)
	avoided := s.avoided == w
	s.mu.Unlock()
	if avoided {
		return errors.New("the node is frozen")
	}
	conn, err := amqp.DialConfig("amqp://"+login+":"+login+"@"+w.AMQP, amqp.Config{Dial: func(_, _ string) (net.Conn, error) { return socket, nil }})
	if err != nil {
		return err
	}
	ch, err := conn.Channel()
	if err == nil {
		err = ch.Confirm(false)
	}
	if err != nil {
		return err
	}
	return work(ch)
}

// insist repeats an attempt until it succeeds.
func (s *site) insist(what string, attempt func(context.Context) error) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), harness.Patience)
	defer cancel()
	var last error
	for ctx.Err() == nil {
		err := attempt(ctx)
		if err == nil {
			return
		} else if ctx.Err() == nil || last == nil {
			last = err
		}
		time.Sleep(retryPause)
	}
	s.t.Fatalf("waited %v for %s: %v", harness.Patience, what, last)
}

const retryPause = 20 * time.Millisecond

// do runs work as guest until it succeeds, so it must be harmless to repeat.
func (s *site) do(what string, work func(*amqp.Channel) error) {
	s.t.Helper()
	s.insist(what, func(ctx context.Context) error { return s.session(ctx, "guest", work) })
}

// declare makes a durable queue, bound by its name to a durable exchange of that name.
func (s *site) declare(names ...string) {
	s.t.Helper()
	s.do("declarations", func(ch *amqp.Channel) (err error) {
		for _, name := range names {
			_, failure := ch.QueueDeclare(name, true, false, false, false, nil)
			err = errors.Join(err, failure, ch.ExchangeDeclare(name, "direct", true, false, false, false, nil), ch.QueueBind(name, name, name, false, nil))
		}
		return err
	})
}

// api repeats a request until it succeeds with a reply that holds each of the texts.
func (s *site) api(method, path string, body any, texts ...string) (reply []byte) {
	s.t.Helper()
	encoded, _ := json.Marshal(body)
	s.insist(method+" "+path, func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, method, "http://"+s.next().HTTP+path, strings.NewReader(strings.TrimPrefix(string(encoded), "null")))
		if err != nil {
			return err
		}
		request.SetBasicAuth("guest", "guest")
		request.Header.Set("Content-Type", "application/json")
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		if reply, err = io.ReadAll(response.Body); err != nil {
			return err
		}
		lacks := func(text string) bool { return !strings.Contains(string(reply), text) }
		if response.StatusCode >= http.StatusMultipleChoices || slices.ContainsFunc(texts, lacks) {
			return fmt.Errorf("got %s: %s; want it to hold %q", response.Status, reply, texts)
		}
		return nil
	})
	return reply
}

func (s *site) put(path string, body map[string]any) {
	s.t.Helper()
	s.api(http.MethodPut, "/api/"+path, body)
}

func (s *site) shows(path string, texts ...string) {
	s.t.Helper()
	s.api(http.MethodGet, "/api/"+path, nil, texts...)
}

// publishConfirmed sends persistent messages, and fails unless all are confirmed.
func publishConfirmed(ch *amqp.Channel, exchange, key string, messages ...amqp.Publishing) error {
	var confirms []*amqp.DeferredConfirmation
	for _, m := range messages {
		m.DeliveryMode = amqp.Persistent
		confirm, err := ch.PublishWithDeferredConfirm(exchange, key, false, false, m)
		if err != nil {
			return err
		}
		confirms = append(confirms, confirm)
	}
	for _, confirm := range confirms {
		if !confirm.Wait() {
			return errors.New("a publish was not confirmed")
		}
	}
	return nil
}
