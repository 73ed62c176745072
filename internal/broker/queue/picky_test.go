package queue_test

import (
	"fmt"
	"log/slog"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/weftmq/weft/internal/broker/queue"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/selector"
	"github.com/weftmq/weft/internal/store"
)

const colouredFormat message.Format = 201

// colouredView gives every header the message's key, and counts how often it is asked.
type colouredView struct{ message.View }

var headerReads int

func init() { message.Register(colouredFormat, colouredView{}) }

func (colouredView) Header(m *message.Message, _ string) (any, bool) {
	headerReads++
	return m.Key, true
}

// taker is a consumer that takes as much as it has credit for, and keeps it.
type taker struct {
	handle   *queue.Consumer
	selector *selector.Selector
	credit   int
	held     []queue.Entry
	offered  func(*taker, *queue.Entry)
}

func (c *taker) Offer(e *queue.Entry) bool {
	if c.credit == 0 {
		return false
	}
	if c.credit, c.held = c.credit-1, append(c.held, *e); c.offered != nil {
		c.offered(c, e)
	}
	return true
}

func (c *taker) Room() int { return c.credit }
func (*taker) Flush()      {}
func (*taker) Cancelled()  {}

var unlimited = queue.Limits{TTLMillis: queue.None, MaxLength: queue.None, MaxBytes: queue.None, DeliveryLimit: queue.None}

func newTransientQueue(changed func(queue.Demand)) *queue.Queue {
	env := &queue.Env{Memory: &queue.Memory{Limit: 1 << 30}, Logger: slog.New(slog.DiscardHandler)}
	return queue.New(env, queue.Config{Limits: unlimited, Consumers: changed})
}

func (c *taker) attach(t rapid.TB, q *queue.Queue, text string, priority int) *taker {
	var err error
	if c.selector, err = selector.Parse(text); err == nil {
		err = q.Consume(c, queue.ConsumerOptions{Selector: c.selector, Priority: priority}, func(h *queue.Consumer) { c.handle = h })
	}
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func coloured(colour any) *message.Message {
	return &message.Message{Format: colouredFormat, Key: fmt.Sprint(colour)}
}

func push(q *queue.Queue, m *message.Message) {
	q.Push(nil, []queue.Staged{{Arrival: queue.Arrival{Message: m}}})
}

func TestAMessageMeetsOnlyTheSelectorsThatCouldTakeIt(t *testing.T) {
	q := newTransientQueue(func(queue.Demand) {})
	var takers []*taker
	for i := range 1000 {
		takers = append(takers, (&taker{credit: math.MaxInt}).attach(t, q, fmt.Sprintf("colour = 'c%d'", i/3), i%3/2*-1))
	}
	headerReads = 0
	const messages = 10
	for range messages {
		push(q, coloured("c200"))
	}
	if headerReads > 2*messages {
		t.Errorf("%d messages had a header read %d times", messages, headerReads)
	}
	if got := []int{len(takers[600].held), len(takers[601].held), len(takers[602].held)}; !slices.Equal(got, []int{5, 5, 0}) {
		t.Errorf("two equals and one of lower priority got %v", got)
	}
}

func TestAMessageThatComesBackIsAllThatIsLookedAtAgain(t *testing.T) {
	q := newTransientQueue(func(queue.Demand) {})
	blue := (&taker{credit: math.MaxInt}).attach(t, q, "colour = 'blue'", 0)
	push(q, coloured("blue"))
	for range 2000 {
		push(q, coloured("red"))
	}
	red, _, _ := q.Get(false)
	headerReads = 0
	q.Settle(nil, []queue.Entry{red, blue.held[0]}, queue.Requeued)
	push(q, coloured("blue"))
	if len(blue.held) != 3 || headerReads != 3 {
		t.Errorf("%d deliveries after %d looks, want 3 of each", len(blue.held), headerReads)
	}
}

func TestMoreReturnsThanAreNotedAreAllDeliveredAgain(t *testing.T) {
	const messages = 1500
	q := newTransientQueue(func(queue.Demand) {})
	blue := (&taker{credit: math.MaxInt}).attach(t, q, "colour = 'blue'", 0)
	for range messages {
		push(q, coloured("blue"))
		push(q, coloured("red"))
	}
	q.Settle(nil, slices.Clone(blue.held), queue.Requeued)
	if !slices.EqualFunc(blue.held[:messages], blue.held[messages:], func(a, b queue.Entry) bool { return a.Message == b.Message }) {
		t.Errorf("%d of %d came again, or in another order", len(blue.held)-messages, messages)
	}
}

func TestEachConsumerGetsTheOldestThatItSelects(t *testing.T) {
	colour := rapid.IntRange(0, 5)
	forms := []string{"colour = 'c%d'", "colour = 'c%d'", "colour IN ('c%d', 'c1')", "colour LIKE '_%d'"}
	rapid.Check(t, func(t *rapid.T) {
		var listed []string
		q := newTransientQueue(func(d queue.Demand) { listed = d.Selectors })
		var takers []*taker
		var sent []*message.Message
		ready := map[*message.Message]bool{}
		oldestFor := func(c *taker) *message.Message {
			if i := slices.IndexFunc(sent, func(m *message.Message) bool { return ready[m] && c.selector.Matches(m) }); i >= 0 {
				return sent[i]
			}
			return nil
		}
		inOrder := true
		offered := func(c *taker, e *queue.Entry) {
			inOrder, ready[e.Message] = inOrder && e.Message == oldestFor(c), false
		}
		join := func() {
			c := &taker{credit: rapid.IntRange(0, 4).Draw(t, "credit"), offered: offered}
			takers = append(takers, c.attach(t, q, fmt.Sprintf(rapid.SampledFrom(forms).Draw(t, "form"), colour.Draw(t, "colour")), 0))
		}
		for range rapid.IntRange(1, 16).Draw(t, "consumers") {
			join()
		}
		for range 150 {
			at := rapid.IntRange(0, len(takers)-1).Draw(t, "consumer")
			switch c, step := takers[at], rapid.IntRange(0, 11).Draw(t, "step"); {
			case step < 5:
				m := coloured(fmt.Sprint("c", colour.Draw(t, "colour")))
				sent, ready[m] = append(sent, m), true
				push(q, m)
			case step < 8 && len(c.held) > 0:
				i := rapid.IntRange(0, len(c.held)-1).Draw(t, "returned")
				e := c.held[i]
				c.held, ready[e.Message] = slices.Delete(c.held, i, i+1), true
				q.Settle(nil, []queue.Entry{e}, queue.Requeued)
			case step < 10:
				c.credit += 2
				q.Wake(c.handle)
			case step == 10 && len(takers) > 1:
				takers = slices.Delete(takers, at, at+1)
				q.Cancel(c.handle)
			default:
				join()
			}
			var texts []string
			for _, c := range takers {
				if texts = append(texts, c.selector.String()); c.credit > 0 && oldestFor(c) != nil {
					t.Fatalf("%s has room, and a message waits for it", c.selector)
				}
			}
			if slices.Sort(texts); !inOrder || !slices.Equal(listed, slices.Compact(texts)) {
				t.Fatalf("in order: %v; the selectors are listed as %q", inOrder, listed)
			}
		}
	})
}

// pushStored adds persistent messages whose colours count from zero.
func pushStored(t *testing.T, q *queue.Queue, st *store.Store, messages, bodyBytes int) {
	var ops store.Batch
	staged := make([]queue.Staged, messages)
	for i := range staged {
		m := coloured(i)
		m.Durable, m.Raw, staged[i].Message = true, make([]byte, bodyBytes), m
		ops.Body(m.AppendEnvelope(nil), m.Raw, uint32(bodyBytes))
		q.Stage(&ops, &staged[i])
	}
	commit(t, st, &ops)
	q.Push(&ops, staged)
}

func TestAThinBacklogIsReadAheadOnlyWhereItWillBeLookedAt(t *testing.T) {
	const backlog, bodyBytes = 1400, 4 << 10
	_, st := newQueue(t, func(*queue.Config) {})
	env := &queue.Env{Store: st, Memory: &queue.Memory{Limit: 1 << 30}, Logger: slog.New(slog.DiscardHandler)}
	cfg := queue.Config{Limits: unlimited, Consumers: func(queue.Demand) {}}
	cfg.FirstList = st.NewLists(cfg.Lists())
	q := queue.New(env, cfg)
	defer q.Close()
	var ops store.Batch
	q.Create(&ops)
	commit(t, st, &ops)
	pushStored(t, q, st, backlog, bodyBytes)

	offers := make(chan struct{}, 3)
	c := &taker{credit: 3, offered: func(*taker, *queue.Entry) { offers <- struct{}{} }}
	c.attach(t, q, fmt.Sprintf("colour IN ('1200', '%d')", backlog-1), 0)
	<-offers
	<-offers
	q.Counts() // Dispatch has ended once this has the lock.
	before := env.Memory.Used()
	q.Settle(nil, []queue.Entry{c.held[0].Thin()}, queue.Requeued)
	if grown := env.Memory.Used() - before; len(offers) != 1 || grown >= bodyBytes {
		t.Errorf("a return was delivered %d times, and left %d more bytes in memory", len(offers), grown)
	}
	for i := range backlog - 1 {
		if i == 1200 {
			continue
		}
		if e, _, ok := q.Get(true); !ok || e.Message.Key != fmt.Sprint(i) {
			t.Fatalf("message %d is missing or out of order", i)
		}
	}
	if q.Counts(); env.Memory.Used() >= bodyBytes {
		t.Errorf("the drained queue counts %d bytes", env.Memory.Used())
	}
}

func TestLookingPastAStoredBacklogTakesFewSyncs(t *testing.T) {
	const backlog = 4000
	q, st := newQueue(t, func(cfg *queue.Config) { cfg.Consumers = func(queue.Demand) {} })
	pushStored(t, q, st, backlog+1, 0)
	before, reached := st.Stats().Syncs, make(chan struct{})
	last := &taker{credit: 1, offered: func(*taker, *queue.Entry) { close(reached) }}
	last.attach(t, q, fmt.Sprintf("colour = '%d'", backlog), 0)
	<-reached
	if syncs := st.Stats().Syncs - before; syncs > 30 {
		t.Errorf("%d syncs to pass %d messages", syncs, backlog)
	}
}
