package test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

const (
	crashRounds = 50
	crashWindow = 200 // Messages that may await their confirms.
)

// numberedBody is the number n, repeated to a length that depends on it.
func numberedBody(n int) []byte {
	return bytes.Repeat(binary.BigEndian.AppendUint64(nil, uint64(n)), 1+n%61+n%509/508*4000)
}

// stream is the numbered messages that one producer sends to one queue, over many crashes.
type stream struct {
	queue string
	// keyed messages carry a duplicate key, and those left unconfirmed are sent again.
	keyed bool

	next      int
	confirmed []int
	arrivals  map[int]int
}

// produce sends until the connection dies, and counts confirms in progress.
func (s *stream) produce(c *client, progress *atomic.Int64) {
	first := s.next
	if s.keyed {
		first = len(s.confirmed)
	}
	confirms := c.NotifyPublish(make(chan amqp.Confirmation, crashWindow))
	for sent, answered := 0, 0; ; {
		for ; sent-answered < crashWindow; sent++ {
			n := first + sent
			m := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: numberedBody(n)}
			if s.keyed {
				m.Headers = amqp.Table{"x-deduplication-id": strconv.Itoa(n)}
			}
			s.next = max(s.next, n+1)
			if c.Publish("", s.queue, false, false, m) != nil {
				break
			}
		}
		confirm, open := <-confirms
		if !open {
			return
		}
		if !confirm.Ack {
			c.t.Errorf("message %d was refused", first+answered)
			return
		}
		s.confirmed = append(s.confirmed, first+answered)
		answered++
		progress.Add(1)
	}
}

// consume checks and acknowledges deliveries until they end, or one has no body.
func (s *stream) consume(t *testing.T, deliveries <-chan amqp.Delivery) (reachedEnd bool) {
	last := -1
	for d := range deliveries {
		if len(d.Body) == 0 {
			return true
		}
		n := int(binary.BigEndian.Uint64(d.Body))
		switch {
		case !bytes.Equal(d.Body, numberedBody(n)):
			t.Errorf("message %d is damaged", n)
		case s.arrivals[n] > 0 && !d.Redelivered:
			t.Errorf("message %d came again without the redelivered flag", n)
		case n <= last:
			t.Errorf("message %d came after %d", n, last)
		}
		s.arrivals[n], last = s.arrivals[n]+1, n
		if d.DeliveryTag%20 == 0 {
			_ = d.Ack(true) // The broker may be dead already.
		}
	}
	return false
}

func TestFiftyKillsUnderConfirmedLoadLoseNothingAndRepeatNothingUnflagged(t *testing.T) {
	t.Parallel()
	w := harness.Serve(t, harness.Options{})
	c := connect(t, w.AMQP)
	plain := &stream{queue: c.queue(nil), arrivals: map[int]int{}}
	keyed := &stream{queue: c.queue(nil), arrivals: map[int]int{}, keyed: true}
	random := rand.New(rand.NewPCG(1, 2))

	for round := 0; round < crashRounds && !t.Failed(); round++ {
		var clients sync.WaitGroup
		var progress atomic.Int64
		if round%5 > 1 { // In the other rounds a backlog grows.
			deliveries := c.consume(plain.queue, 500, nil)
			clients.Go(func() { plain.consume(t, deliveries) })
		}
		for _, s := range []*stream{plain, keyed} {
			producer := c.newConnection()
			c.must(producer.Confirm(false))
			clients.Go(func() { s.produce(producer, &progress) })
		}
		enough := 1 + random.Int64N(3000)
		harness.Eventually(t, "confirms", func() bool { return progress.Load() >= enough })
		w.Kill()
		clients.Wait()
		c = restart(t, w)
	}

	for _, s := range []*stream{plain, keyed} {
		c.send(s.queue, "")
		if !s.consume(t, c.newChannel().consume(s.queue, 500, nil)) {
			t.Fatal("the last message never came")
		}
		for _, n := range s.confirmed {
			if s.arrivals[n] == 0 {
				t.Fatalf("message %d was confirmed and is lost", n)
			}
		}
		if len(s.confirmed) == 0 {
			t.Error("a producer had nothing confirmed")
		}
		t.Logf("%d sent, %d confirmed, %d arrived", s.next, len(s.confirmed), len(s.arrivals))
	}
}

func TestTransactionsAreWholeOrAbsentAfterAKill(t *testing.T) {
	t.Parallel()
	w := harness.Serve(t, harness.Options{})
	c := connect(t, w.AMQP)
	const tokens = 40
	from, to := c.queue(nil), c.queue(nil)
	c.send(from, numbered(tokens)...)

	// Each transaction takes a token from one queue, puts it back, and leaves a
	// copy in the other. Half a transaction would change the number of tokens.
	var committed atomic.Int64
	for round := range int64(10) {
		var mover sync.WaitGroup
		tx := c.newConnection()
		c.must(tx.Tx())
		deliveries := tx.consume(from, 5, nil)
		mover.Go(func() {
			for d := range deliveries {
				m := persistent(string(d.Body))
				if errors.Join(d.Ack(false), tx.Publish("", from, false, false, m), tx.Publish("", to, false, false, m), tx.TxCommit()) == nil {
					committed.Add(1)
				}
			}
		})
		enough := committed.Load() + 20
		harness.Eventually(t, "commits", func() bool { return committed.Load() >= enough })
		w.Kill()
		mover.Wait()
		c = restart(t, w)
		// The commit under way at each kill may have been stored and not answered.
		left, copies := c.inspect(from).Messages, int64(c.inspect(to).Messages)
		if left != tokens || copies < committed.Load() || copies > committed.Load()+round+1 {
			t.Fatalf("after %d commits and %d kills there are %d tokens of %d, and %d copies", committed.Load(), round+1, left, tokens, copies)
		}
	}
}
