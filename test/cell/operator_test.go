package cell_test

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

// operator is a person at a cell's command line.
type operator struct {
	*harness.Cell
	t *testing.T
}

func operate(t *testing.T, size int) operator {
	t.Parallel()
	return operator{harness.ServeCell(t, size, harness.Options{}), t}
}

// run returns what a weft command prints, and then "exit N".
func (o operator) run(input string, args ...string) string {
	ctx, cancel := context.WithTimeout(o.t.Context(), harness.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, harness.Binary(o.t), args...)
	cmd.Stdin = strings.NewReader(input)
	out, _ := cmd.CombinedOutput() // The status tells.
	return fmt.Sprintf("%sexit %d", out, cmd.ProcessState.ExitCode())
}

// await repeats ask until its answer matches, since an election can interrupt any request.
func (o operator) await(pattern string, ask func() string) []string {
	o.t.Helper()
	const interval = 50 * time.Millisecond
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(interval) {
		answer := ask()
		if match := regexp.MustCompile("(?s)" + pattern).FindStringSubmatch(answer); match != nil {
			return match
		} else if time.Now().After(deadline) {
			o.t.Fatalf("waited for %s, and last got:\n%s", pattern, answer)
		}
	}
}

// ctl runs `weft ctl` through a node until its output matches.
func (o operator) ctl(via *harness.Node, command, pattern string) []string {
	o.t.Helper()
	return o.await(pattern, func() string {
		return o.run("", append([]string{"ctl", "--url", via.HTTP}, strings.Fields(command)...)...)
	})
}

// get asks a node for a path until "STATUS BODY" matches.
func (o operator) get(via *harness.Node, path, pattern string) {
	o.t.Helper()
	client := &http.Client{Timeout: harness.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	o.await(pattern, func() string {
		response, err := client.Get("http://guest:guest@" + via.HTTP + path)
		if err != nil {
			return err.Error()
		}
		defer func() { _ = response.Body.Close() }()
		body, _ := io.ReadAll(response.Body) // A part does not match.
		return fmt.Sprintf("%d %s", response.StatusCode, body)
	})
}

func (o operator) logs(n *harness.Node, pattern string) {
	o.t.Helper()
	o.await(pattern, n.Log)
}

func (o operator) stop(nodes ...*harness.Node) {
	o.t.Helper()
	for _, n := range nodes {
		o.succeeds(n.Stop())
	}
}

func (o operator) succeeds(err error) {
	o.t.Helper()
	if err != nil {
		o.t.Fatal(err)
	}
}

// lead makes n the leader, so that what follows is read from its disk.
func (o operator) lead(n *harness.Node) {
	o.t.Helper()
	o.ctl(n, "cell transfer-leader "+n.Name, "Node "+n.Name+" leads.*exit 0")
}

// alone returns a single broker, not yet started, on the data directory of a stopped node.
func (o operator) alone(n *harness.Node) *harness.Weft {
	o.t.Helper()
	w, err := harness.NewWeft(harness.Binary(o.t), o.t.TempDir(), harness.Options{DataDir: n.DataDir})
	o.succeeds(err)
	o.t.Cleanup(w.Kill)
	return w
}

// send publishes each line as a persistent message.
func (o operator) send(url, queue, lines string) {
	o.t.Helper()
	if out := o.run(lines, "send", "--url", url, queue); !strings.HasSuffix(out, "exit 0") {
		o.t.Fatal(out)
	}
}

// holds checks a queue's bodies, which want has with spaces between them.
func (o operator) holds(url, queue, want string) {
	o.t.Helper()
	if got := strings.Join(o.peek(url, queue), " "); got != want {
		o.t.Errorf("%s holds %q, want %q", queue, got, want)
	}
}

func diskBytes(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil { // A running node deletes files meanwhile.
			return nil
		}
		if info, err := entry.Info(); err == nil {
			total += info.Size()
		}
		return nil
	})
	return total
}

// ledger is a publisher that goes from node to node, and notes what was confirmed.
type ledger struct {
	o    operator
	stop func()

	mu        sync.Mutex
	urls      []string
	confirmed []int
}

const ledgerQueue = "ledger"

// startLedger publishes through the nodes until verify.
func (o operator) startLedger(via ...*harness.Node) *ledger {
	ctx, cancel := context.WithCancel(o.t.Context())
	var running sync.WaitGroup
	l := &ledger{o: o, stop: func() { cancel(); running.Wait() }}
	for _, n := range via {
		l.urls = append(l.urls, n.URL())
	}
	running.Go(func() {
		pace := time.NewTicker(10 * time.Millisecond) // Other tests need the processor too.
		defer pace.Stop()
		for attempt, next := 0, 0; ctx.Err() == nil; attempt++ {
			<-pace.C
			next = l.publish(ctx, l.urls[attempt%len(l.urls)], next, pace.C)
		}
	})
	o.t.Cleanup(l.stop)
	l.flows()
	return l
}

// onQueue calls f with a channel in confirm mode on which the durable queue is declared.
func onQueue(url, queue string, f func(ch *amqp.Channel, waiting int) error) error {
	conn, err := amqp.DialConfig(url, amqp.Config{Dial: amqp.DefaultDial(harness.Patience)})
	if err != nil {
		return err
	}
	defer func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) }()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	declared, err := ch.QueueDeclare(queue, true, false, false, false, nil)
	if err == nil {
		err = ch.Confirm(false)
	}
	if err != nil {
		return err
	}
	return f(ch, declared.Messages)
}

// publish sends numbers from next on until the connection fails, and returns the first that it did not use.
func (l *ledger) publish(ctx context.Context, url string, next int, pace <-chan time.Time) int {
	const window = 10
	_ = onQueue(url, ledgerQueue, func(ch *amqp.Channel, _ int) error {
		for ; ctx.Err() == nil; <-pace {
			first, waiting := next, make([]*amqp.DeferredConfirmation, window)
			for i := range waiting {
				var err error
				m := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(strconv.Itoa(next))}
				next++
				if waiting[i], err = ch.PublishWithDeferredConfirm("", ledgerQueue, false, false, m); err != nil {
					return err
				}
			}
			for i, confirmation := range waiting {
				if acked, err := confirmation.WaitContext(ctx); !acked {
					return err
				}
				l.mu.Lock()
				l.confirmed = append(l.confirmed, first+i)
				l.mu.Unlock()
			}
		}
		return nil
	})
	return next
}

func (l *ledger) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.confirmed)
}

// flows waits until messages that are sent from now on have been confirmed.
func (l *ledger) flows() {
	l.o.t.Helper()
	goal := l.count() + 30
	harness.Eventually(l.o.t, "confirms", func() bool { return l.count() >= goal })
}

// verify stops the publisher, and checks that the queue holds all that was confirmed, once and in order.
func (l *ledger) verify(via *harness.Node) {
	t := l.o.t
	t.Helper()
	l.flows()
	l.stop()
	held, previous := map[int]bool{}, -1
	for _, body := range l.o.peek(via.URL(), ledgerQueue) {
		n, err := strconv.Atoi(body)
		if err != nil || n <= previous {
			t.Fatalf("the queue holds %q after %d", body, previous)
		}
		held[n], previous = true, n
	}
	for _, n := range l.confirmed {
		if !held[n] {
			t.Fatalf("message %d was confirmed and is lost; %d were confirmed, and %d are there", n, len(l.confirmed), len(held))
		}
	}
}

// peek returns a queue's bodies, and leaves them there.
func (o operator) peek(url, queue string) (bodies []string) {
	o.t.Helper()
	o.await("^<nil>$", func() string {
		return fmt.Sprint(onQueue(url, queue, func(ch *amqp.Channel, waiting int) error {
			deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
			if err != nil {
				return err
			}
			for bodies = nil; len(bodies) < waiting; {
				select {
				case d, open := <-deliveries:
					if !open {
						return amqp.ErrClosed
					}
					bodies = append(bodies, string(d.Body))
				case <-time.After(harness.Patience):
					return fmt.Errorf("%d of %d messages arrived", len(bodies), waiting)
				}
			}
			return nil
		}))
	})
	return bodies
}
