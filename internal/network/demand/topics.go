package demand

import (
	"cmp"
	"strings"

	"github.com/google/btree"
)

// manyTopics is where a subscription's topics are kept in order, and no longer read at each change.
const manyTopics = 16

// sortedTopics is the topics of one subscription. What the first and the last
// start with, all do.
type sortedTopics struct {
	tree *btree.BTreeG[boundTopic]

	// shownAs is the pattern by which its bindings were last judged. It is nil once its parts have changed.
	shownAs *string
}

type boundTopic struct {
	words  string // Each ends with a dot, so that a word sorts apart from those that start with it.
	digest string
}

// sortedTopicsOf returns nil for a queue that has always had few bindings.
func (t *Table) sortedTopicsOf(n Name) *sortedTopics {
	if set := t.bindingsTo[n]; t.topics[n] == nil && set != nil && set.Len() >= manyTopics {
		t.topics[n] = &sortedTopics{tree: btree.NewG(16, func(a, b boundTopic) bool {
			return cmp.Or(cmp.Compare(a.words, b.words), cmp.Compare(a.digest, b.digest)) < 0
		})}
		for _, k := range t.bindingsOf(n) {
			t.sortTopic(k, t.holders(k)[0].body, true)
		}
	}
	return t.topics[n]
}

// sortTopic follows a record's first holder coming, or its last going.
func (t *Table) sortTopic(k key, body string, held bool) {
	topics := t.topics[k.Name]
	if k.kind != kindBinding || topics == nil {
		return
	}
	if topic, ok := k.topic(body); ok && held {
		topics.tree.ReplaceOrInsert(boundTopic{topic + ".", k.detail})
	} else if ok {
		topics.tree.Delete(boundTopic{topic + ".", k.detail})
	}
}

func (s *sortedTopics) pattern() string {
	first, _ := s.tree.Min()
	last, _ := s.tree.Max()
	return widen(strings.TrimSuffix(first.words, "."), strings.TrimSuffix(last.words, "."))
}

// reconsiderBindings marks a subscription's bindings, since what filters see of them
// depends on its parts and its pattern.
func (t *Table) reconsiderBindings(n Name, pattern string) {
	if topics := t.topics[n]; topics != nil {
		if topics.shownAs != nil && *topics.shownAs == pattern {
			return
		}
		topics.shownAs = new(pattern)
	}
	for _, binding := range t.bindingsOf(n) {
		t.dirty.Add(binding)
	}
}
