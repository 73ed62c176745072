//go:build unix

package cell_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

const (
	flowBatch = 25
	// flowLead bounds the confirmed messages that have not arrived, so that a link has work and the machine is not swamped.
	flowLead = 12 * flowBatch
)

// flow is numbered messages that are published at one site, once each, and read at
// another. The reader acknowledges nothing and starts again with each connection,
// so a number that it sees twice has been repeated by the link.
type flow struct {
	name     string // Of the routing key, and of the queue that is read.
	exchange string
	from, to *site
	ordered  bool

	mu        sync.Mutex
	sent      int
	confirmed []int
	read      []int // On the reader's present connection.
	fault     error
}

func (f *flow) with(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

// keepConnected runs work again whenever its connection fails, until ctx ends.
func (s *site) keepConnected(ctx context.Context, work func(*amqp.Channel) error) {
	for ctx.Err() == nil {
		_ = s.session(ctx, "guest", work)
		time.Sleep(retryPause)
	}
}

func (f *flow) publish(ch *amqp.Channel) error {
	for !ch.IsClosed() {
		var numbers []int
		var messages []amqp.Publishing
		f.with(func() {
			for len(numbers) < flowBatch && len(f.confirmed)-len(f.read) < flowLead {
				f.sent++
				numbers, messages = append(numbers, f.sent), append(messages, amqp.Publishing{Body: []byte(strconv.Itoa(f.sent))})
			}
		})
		if err := publishConfirmed(ch, f.exchange, f.name, messages...); err != nil {
			return err
		}
		f.with(func() { f.confirmed = append(f.confirmed, numbers...) })
		time.Sleep(time.Millisecond) // A pace, which leaves time for the other tests.
	}
	return amqp.ErrClosed
}

func (f *flow) consume(ch *amqp.Channel) error {
	f.with(func() { f.read = nil })
	deliveries, err := ch.Consume(f.name, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	seen := map[int]bool{}
	for d := range deliveries {
		n, err := strconv.Atoi(string(d.Body))
		f.with(func() {
			switch {
			case f.fault != nil:
			case err != nil || n < 1 || n > f.sent:
				f.fault = fmt.Errorf("%q was never sent", d.Body)
			case seen[n]:
				f.fault = fmt.Errorf("%d came twice", n)
			case f.ordered && len(f.read) > 0 && n < f.read[len(f.read)-1]:
				f.fault = fmt.Errorf("%d came after %d", n, f.read[len(f.read)-1])
			}
			seen[n], f.read = true, append(f.read, n)
		})
	}
	return amqp.ErrClosed
}

// awaitAll waits until more messages have been sent and confirmed, and all up to those have arrived.
func (f *flow) awaitAll(when string) {
	f.to.t.Helper()
	var goal int
	f.with(func() { goal = f.sent + 2*flowBatch })
	f.to.insist("the flow "+f.name+" "+when, func(context.Context) (err error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.fault != nil {
			f.to.t.Fatalf("the flow %s %s: %v", f.name, when, f.fault)
		}
		beyond, _ := slices.BinarySearch(f.confirmed, goal)
		read := slices.Sorted(slices.Values(f.read))
		for _, n := range f.confirmed[:min(beyond+1, len(f.confirmed))] {
			if _, found := slices.BinarySearch(read, n); !found {
				return fmt.Errorf("%d was confirmed and has not arrived; %d of %d have", n, len(read), len(f.confirmed))
			}
		}
		if beyond == len(f.confirmed) {
			return errors.New("nothing more is confirmed")
		}
		return nil
	})
}

// failOverUnder runs the flows while the cell's leader is killed, and the next one frozen and thawed.
// It calls steady after each of those, once the flows have caught up.
func failOverUnder(t *testing.T, c *harness.Cell, cell *site, steady func(), flows ...*flow) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	for _, f := range flows {
		running.Go(func() { f.from.keepConnected(ctx, f.publish) })
		running.Go(func() { f.to.keepConnected(ctx, f.consume) })
	}
	step := func(when string, fault func() error) {
		t.Helper()
		began := time.Now()
		if err := fault(); err != nil {
			t.Fatal(err)
		}
		for _, f := range flows {
			f.awaitAll(when)
		}
		t.Logf("%s, all flows had caught up in %v", when, time.Since(began).Round(time.Millisecond))
		steady()
	}
	step("at first", func() error { return nil })
	leader := c.Leader()
	step("after kill -9", func() error { leader.Kill(); return nil })
	c.Start(leader)
	leader = c.AwaitVoters()
	step("with all nodes back", func() error { return nil })
	step("after SIGSTOP", func() error {
		defer cell.avoid(leader.Weft)
		return leader.Signal(syscall.SIGSTOP)
	})
	step("after SIGCONT", func() error {
		defer c.AwaitVoters()
		defer cell.avoid(nil)
		return leader.Signal(syscall.SIGCONT)
	})
}
