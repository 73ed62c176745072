package demand

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weftmq/weft/internal/message"
)

func topicBinding(key string, n int) Binding {
	return Binding{VHost: orders.VHost, Source: message.TopicExchange, Target: ToQueue, Name: orders.Name, Key: key, Match: fmt.Sprint(n)}
}

func TestASubscriptionsPatternCoversItsTopicsAndNoMore(t *testing.T) {
	words := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a-", "ab", "", "*", "#"}), 0, 2)
	rapid.Check(t, func(t *rapid.T) {
		sides := newSides(2)
		s, start := sides[0], rapid.SampledFrom([]string{"", "s.", "s.a"}).Draw(t, "start")
		s.PutQueue(Queue{Name: orders, ID: 1, Spec: "spec", OneHome: true})
		var bound []Binding
		for i := range 2 * manyTopics {
			bound = append(bound, topicBinding(start+strings.Join(words.Draw(t, "words"), "."), i))
			s.Bind(bound[i], 1)
			s.settle()
		}
		for ; len(bound) > 0; bound = bound[1:] {
			want := ""
			for _, b := range bound {
				topic, _ := b.key().topic(b.encode())
				want = widen(want, topic)
			}
			for _, side := range sides {
				if got := side.topicsOf(orders); got != want {
					t.Fatalf("the pattern of %v is %q, want %q", bound, got, want)
				}
			}
			s.Unbind(bound[0])
			s.settle()
		}
		if left := len(s.topics) + len(sides[1].topics); left > 0 {
			t.Fatalf("%d sets of topics are left", left)
		}
	})
}

func TestOneMoreTopicCostsNoMoreAmongMany(t *testing.T) {
	allocationsAmong := func(topics int, filtered bool) float64 {
		sides := newSides(2)
		for _, s := range sides {
			s.hidden = filtered
			s.see()
		}
		s := sides[0]
		s.PutQueue(Queue{Name: orders, ID: 1, Spec: "spec", OneHome: true})
		for i := range topics {
			s.Bind(topicBinding(fmt.Sprint("site.", i), 0), 1)
		}
		s.settle()
		return testing.AllocsPerRun(20, func() { // Each binding that is looked at is decoded.
			s.Bind(topicBinding("site.new", 0), 1)
			s.settle()
			s.Unbind(topicBinding("site.new", 0))
			s.settle()
		})
	}
	for _, filtered := range []bool{false, true} {
		if few, many := allocationsAmong(100, filtered), allocationsAmong(1000, filtered); many > 2*few {
			t.Errorf("with filters: %v; %v allocations among 100 topics, and %v among 1,000", filtered, few, many)
		}
	}
}
