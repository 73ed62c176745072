// Package backup_test tests weft backup, weft restore and weft data verify
// against real brokers and cells.
package backup_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/testkit"
	"github.com/weftmq/weft/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const (
	queue  = "orders"
	window = 50 // Messages that may await their confirms.
)

var must = testkit.Must

// outcome is what a command printed, and its exit status.
type outcome struct {
	stdout, stderr string
	status         int
}

func run(t *testing.T, stdin io.Reader, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), harness.Binary(t), args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func succeed(t *testing.T, args ...string) outcome {
	t.Helper()
	o := run(t, nil, args...)
	if o.status != 0 {
		t.Fatalf("weft %v: status %d: %s%s", args, o.status, o.stdout, o.stderr)
	}
	return o
}

func refuse(t *testing.T, want string, args ...string) outcome {
	t.Helper()
	o := run(t, nil, args...)
	if o.status != 1 || !strings.Contains(o.stderr, want) {
		t.Fatalf("weft %v: status %d: %s; want status 1 and %q", args, o.status, o.stderr, want)
	}
	return o
}

// bodyOf is the number n, repeated to a length that depends on it.
func bodyOf(n int64) []byte {
	return bytes.Repeat(binary.BigEndian.AppendUint64([]byte("#"), uint64(n)), int(20+n%100))
}

// open returns a channel, which is cut off if the broker hangs.
func open(url string) (*amqp.Channel, func(), error) {
	conn, err := amqp.Dial(url)
	if err != nil {
		return nil, nil, err
	}
	hangUp := func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) }
	watchdog := time.AfterFunc(3*harness.Patience, hangUp)
	ch, err := conn.Channel()
	if err != nil {
		hangUp()
	}
	return ch, func() { watchdog.Stop(); hangUp() }, err
}

// load publishes numbered messages until it is stopped. After a lost connection it
// goes on from the first that was not confirmed.
type load struct {
	confirmed atomic.Int64 // All numbers below it are.
	stopping  atomic.Bool
	running   sync.WaitGroup
}

// startLoad returns once at least that many messages are confirmed.
func startLoad(t *testing.T, url string, least int64) *load {
	t.Helper()
	l := new(load)
	l.running.Go(func() {
		for !l.stopping.Load() {
			l.publish(url)
			time.Sleep(10 * time.Millisecond) // Between attempts to connect.
		}
	})
	t.Cleanup(l.stop)
	l.await(t, least)
	return l
}

func (l *load) await(t *testing.T, least int64) {
	t.Helper()
	harness.Eventually(t, "confirms", func() bool { return l.confirmed.Load() >= least })
}

func (l *load) stop() {
	l.stopping.Store(true)
	l.running.Wait()
}

func (l *load) publish(url string) {
	ch, hangUp, err := open(url)
	if err != nil {
		return
	}
	defer hangUp()
	if _, err := ch.QueueDeclare(queue, true, false, false, false, nil); err != nil || ch.Confirm(false) != nil {
		return
	}
	confirms := ch.NotifyPublish(make(chan amqp.Confirmation, window))
	for next := l.confirmed.Load(); !l.stopping.Load(); l.confirmed.Add(1) {
		for ; next < l.confirmed.Load()+window; next++ {
			if ch.Publish("", queue, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: bodyOf(next)}) != nil {
				return
			}
		}
		if !(<-confirms).Ack {
			return
		}
	}
}

// wantPrefix checks that the queue has every number from 0 to at least least-1, in
// order but for what was sent again, and nothing else.
func wantPrefix(t *testing.T, url string, least int64) {
	t.Helper()
	var next int64
	// Nothing is acknowledged, so after a cell's election it can start again.
	harness.Eventually(t, "the queue's messages", func() bool {
		ch, hangUp, err := open(url)
		if err != nil {
			return false
		}
		defer hangUp()
		q, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
		if err != nil || int64(q.Messages) < least {
			t.Logf("the queue has %d messages, and %d were confirmed: %v", q.Messages, least, err)
			return false
		}
		deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
		for next = 0; q.Messages > 0 && err == nil; q.Messages-- {
			d, ok := <-deliveries
			if !ok {
				return false
			}
			n := int64(binary.BigEndian.Uint64(d.Body[1:]))
			if n > next || !bytes.Equal(d.Body, bodyOf(n)) {
				t.Fatalf("got message %d of %d bytes where %d was due", n, len(d.Body), next)
			}
			next = max(next, n+1)
		}
		return err == nil
	})
	if next < least {
		t.Fatalf("the queue has %d messages, but %d were confirmed", next, least)
	}
}

// unstarted returns a broker that has no data directory yet.
func unstarted(t *testing.T) *harness.Weft {
	t.Helper()
	w, err := harness.NewWeft(harness.Binary(t), t.TempDir(), harness.Options{})
	must(t, err)
	t.Cleanup(w.Kill)
	return w
}
