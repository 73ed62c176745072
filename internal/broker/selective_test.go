package broker_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/selector"
)

// numbered is a format whose header "n" is the message's id.
const numbered message.Format = 200

type numberedView struct{ message.View }

func (numberedView) Header(m *message.Message, name string) (any, bool) {
	return int64(idOf(m)), name == "n"
}

func init() { message.Register(numbered, numberedView{}) }

func selectable(m *message.Message) *message.Message {
	m.Format = numbered
	return m
}

func inGroup(group string, m *message.Message) *message.Message {
	m.Extra = &message.Extra{Group: group}
	return m
}

func (p *peer) subscribe(sub broker.Subscription, window int, filter string) *broker.Flow {
	p.t.Helper()
	if filter != "" {
		var err error
		sub.Selector, err = selector.Parse(filter)
		must(p.t, err)
	}
	sub.Queue, sub.Tag, sub.Flow = "q", "c", p.NewFlow(window)
	_, err := p.Subscribe(sub)
	must(p.t, err)
	return sub.Flow
}

// work acknowledges and returns deliveries until no more come.
func (p *peer) work() (all []broker.Delivery) {
	for got := p.received(); len(got) > 0; got = p.received() {
		must(p.t, p.Ack(got[len(got)-1].Tag, true))
		all = append(all, got...)
	}
	return all
}

func span(from, to int) (ids []int) {
	for id := from; id < to; id++ {
		ids = append(ids, id)
	}
	return ids
}

func TestASelectorReachesPastAPagedBacklogAndLeavesItInOrder(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		const total = 12_000
		p := r.connect()
		p.declare("q", nil)
		for from := 0; from < total; from += 100 {
			var batch []*message.Message
			for _, id := range span(from, from+100) {
				batch = append(batch, selectable([]func(string, int, int) *message.Message{durable, transient}[id/50%2]("q", id, 600)))
			}
			p.send(batch...)
		}
		picky := r.connect()
		picky.subscribe(broker.Subscription{}, 2, "n >= 11995")
		time.Sleep(time.Second)
		wantIDs(t, picky.work(), span(11_995, total)...)
		rest := r.connect()
		rest.subscribe(broker.Subscription{}, 500, "")
		wantIDs(t, rest.work(), span(0, 11_995)...)
		r.wantNothingHeld()
	})
}

func TestSelectorsStrandNothingAndKeepOrder(t *testing.T) {
	type step struct{ Kind, Who, Count int }
	for seed := range 30 {
		steps := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
			return step{rapid.IntRange(0, 4).Draw(t, "kind"), rapid.IntRange(0, 2).Draw(t, "who"), rapid.IntRange(1, 30).Draw(t, "count")}
		}), 40, 80).Example(seed)
		inBubble(t, broker.Options{MemoryBytes: 1 << 20}, func(t *testing.T, r *rig) {
			producer, sent := r.connect(), 0
			producer.declare("q", nil)
			var consumers [3]*peer
			var acked [3][]int
			start := func(who, window int) {
				consumers[who] = r.connect()
				consumers[who].subscribe(broker.Subscription{}, window, fmt.Sprintf("n %% 3 = %d", who))
			}
			for _, s := range steps {
				switch c := consumers[s.Who]; {
				case s.Kind < 2:
					for range s.Count {
						producer.send(selectable([]func(string, int, int) *message.Message{durable, transient}[s.Kind]("q", sent, 200)))
						sent++
					}
				case c == nil:
					start(s.Who, s.Count)
				case s.Kind == 2:
					c.Stop("c", func(uint64) bool { return false })
					consumers[s.Who] = nil
				default:
					for _, d := range c.received() {
						must(t, c.Ack(d.Tag, false))
						acked[s.Who] = append(acked[s.Who], idOf(d.Message))
					}
					c.client.Flush()
				}
			}
			for who := range consumers {
				if consumers[who] == nil {
					start(who, 7)
				}
				for _, d := range consumers[who].work() {
					acked[who] = append(acked[who], idOf(d.Message))
				}
				if expected := slices.DeleteFunc(span(0, sent), func(id int) bool { return id%3 != who }); !slices.Equal(acked[who], expected) {
					t.Fatalf("seed %d, consumer %d: got %v, want %v", seed, who, acked[who], expected)
				}
			}
			r.wantNothingHeld()
		})
	}
}

func TestAGroupWaitsForItsConsumerAndMovesInOrderWhenThatLeaves(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p, slow, fast := r.connect(), r.connect(), r.connect()
		p.declare("q", nil)
		slow.subscribe(broker.Subscription{}, 1, "")
		fast.subscribe(broker.Subscription{}, 100, "")
		for id := range 8 {
			p.send(inGroup([]string{"even", "odd"}[id%2], durable("q", id, 0)))
		}
		wantIDs(t, slow.received(), 0)
		got := fast.work()
		wantIDs(t, got, 1, 3, 5, 7)
		want(t, "first of group", [2]bool{got[0].FirstOfGroup, got[1].FirstOfGroup}, [2]bool{true, false})
		slow.Stop("c", func(uint64) bool { return true })
		got = fast.work()
		wantIDs(t, got, 0, 2, 4, 6)
		want(t, "redelivered", [2]bool{got[0].Redelivered, got[1].Redelivered}, [2]bool{true, false})
		r.wantNothingHeld()
	})
}

func TestASoleConsumerMakesOthersStandBy(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p, plain, first, second := r.connect(), r.connect(), r.connect(), r.connect()
		p.declare("q", nil)
		plain.subscribe(broker.Subscription{}, 9, "")
		first.subscribe(broker.Subscription{Sole: true}, 9, "")
		second.subscribe(broker.Subscription{Sole: true}, 9, "")
		for id, next := range []*peer{first, second, plain} {
			p.send(durable("q", 2*id, 0), durable("q", 2*id+1, 0))
			wantIDs(t, next.work(), 2*id, 2*id+1)
			next.Cancel("c")
		}
	})
}

func TestCreditPullsOneMessageAtATime(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p := r.connect()
		p.declare("q", nil)
		p.send(durable("q", 0, 0), durable("q", 1, 0))
		flow := p.subscribe(broker.Subscription{}, 0, "")
		wantIDs(t, p.received())
		flow.AddCredit(1)
		wantIDs(t, p.work(), 0)
		flow.AddCredit(3)
		wantIDs(t, p.work(), 1)
		want(t, "unused credit", flow.DropCredit(), 2)
	})
}

func TestBrowsingTakesAndFlagsNothing(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p := r.connect()
		p.declare("q", nil)
		for id := range 600 {
			p.send(durable("q", id, 16<<10))
		}
		browser, err := p.client.Browse("q", nil)
		must(t, err)
		var seen []broker.Delivery
		for page := browser.Next(50); len(page) > 0; page = browser.Next(50) {
			seen = append(seen, page...)
		}
		wantIDs(t, seen, span(0, 600)...)
		want(t, "holds under half of the bodies", r.Stats().MemoryBytes < 300*16<<10, true)
		taken := p.empty("q")
		wantIDs(t, taken, span(0, 600)...)
		want(t, "redelivered", slices.ContainsFunc(taken, func(d broker.Delivery) bool { return d.Redelivered }), false)
		r.wantNothingHeld()
	})
}
