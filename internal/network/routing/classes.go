package routing

import (
	"cmp"
	"slices"
	"sync"
)

// TopicClasses sorts topics by the filters that they pass. The topics of a class
// have the same path to every broker, so one of them can stand for all, and a
// broker needs an outbox for each class where it would need one for each topic.
//
// Unlike a Machine, it is safe for concurrent use. The zero value knows no links.
type TopicClasses struct {
	mu      sync.Mutex
	graph   *graph
	leaders []string // Oldest first. They outlive a graph, so a class keeps its outboxes.
	classes map[string]TopicClass
}

// TopicClass is the topics that pass the same filters.
type TopicClass struct {
	// Leader is the topic that stands for them, or empty if AllTopics can.
	Leader string
	// Hidden lists the brokers that they can never reach. It must not be modified.
	Hidden []BrokerID
}

// Follow takes up a machine's present topology, on the machine's goroutine.
func (c *TopicClasses) Follow(m *Machine) {
	own := *m.topology()
	own.trees, own.key = map[string]*tree{}, nil
	c.mu.Lock()
	defer c.mu.Unlock()
	c.graph, c.classes = &own, map[string]TopicClass{}
	c.classify(AllTopics)
	c.leaders = slices.DeleteFunc(c.leaders, func(topic string) bool {
		_, isNew := c.classify(topic)
		return !isNew
	})
}

// Prefer makes a topic lead its class from the next Follow on, unless an older one does.
func (c *TopicClasses) Prefer(topic string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.leaders, topic) {
		c.leaders = append(c.leaders, topic)
	}
}

// Of returns a topic's class.
func (c *TopicClasses) Of(topic string) TopicClass {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.graph == nil {
		return TopicClass{}
	}
	class, isNew := c.classify(cmp.Or(topic, " ")) // A leader cannot be empty.
	if isNew {
		c.leaders = append(c.leaders, class.Leader)
	}
	return class
}

func (c *TopicClasses) classify(topic string) (class TopicClass, isNew bool) {
	g, subject := c.graph, Subject{Topics, topic}
	passes := string(g.appendPasses(nil, subject))
	class, known := c.classes[passes]
	if known {
		return class, false
	}
	if topic != AllTopics {
		class.Leader = topic
	}
	for id := range g.index {
		if g.hidden(id, subject) {
			class.Hidden = append(class.Hidden, id)
		}
	}
	c.classes[passes] = class
	return class, true
}
