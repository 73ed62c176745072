package insight

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/selector"
)

// stepTime is how long a broker moves messages before it answers.
const stepTime = 200 * time.Millisecond

// moveStep asks a broker to go on with an Order from a bookmark.
type moveStep struct {
	// Pass shows that the links on the way may write in the virtual host. The step itself has shown that they may read the queue.
	Pass     []byte
	To       []byte
	Count    int
	Selector string
	IDs      []string
	Verdicts []verdict
	Bookmark []byte
}

// verdict says whether the user may write to a queue. Only the asker knows the user.
type verdict struct {
	Queue   []byte
	Allowed bool
}

type moveResult struct {
	Moved    int
	Bookmark []byte
	IDs      []string       // Those that are still to be found.
	Stayed   map[string]int // By the reason.
	Unjudged []byte         // The step has stopped before a message for this queue, which needs a verdict.
	Failure  string
}

// pass is good for the minute in which it is given out, and the next.
func (s *Service) pass(vhost string, minutesAgo int64) []byte {
	mac := hmac.New(sha256.New, []byte(s.secret))
	_, _ = fmt.Fprint(mac, time.Now().Unix()/60-minutesAgo, " ", vhost) // A hash cannot fail.
	return mac.Sum(nil)
}

// mover implements broker.Mover.
type mover struct {
	moveResult
	from, to string
	count    int
	wanted   map[string]int // By fingerprint. Nil for all.
	verdicts map[string]bool
}

func (s *Service) moveSome(v *broker.VHost, name string, step *moveStep) (*moveResult, error) {
	if !hmac.Equal(step.Pass, s.pass(v.Name(), 0)) && !hmac.Equal(step.Pass, s.pass(v.Name(), 1)) {
		return nil, errScope
	}
	sel, err := selector.Parse(step.Selector)
	if err != nil {
		return nil, err
	}
	m := &mover{moveResult: moveResult{Stayed: map[string]int{}}, from: name, to: string(step.To), count: step.Count, verdicts: map[string]bool{}}
	if step.IDs != nil {
		m.wanted = map[string]int{}
	}
	for _, id := range step.IDs {
		m.wanted[id]++
	}
	for _, v := range step.Verdicts {
		m.verdicts[string(v.Queue)] = v.Allowed
	}
	if q := v.Queue(name); q != nil && !q.Spec().Exclusive && q.Stream() == nil {
		m.run(q, sel, step.Bookmark)
	}
	for id, n := range m.wanted {
		for range n {
			m.IDs = append(m.IDs, id)
		}
	}
	return &m.moveResult, nil
}

func (m *mover) run(q *broker.Queue, sel *selector.Selector, bookmark []byte) {
	for began := time.Now(); ; bookmark = m.Bookmark {
		moved, next, err := q.Move(sel, bookmark, m)
		if m.Moved, m.Bookmark = m.Moved+moved, next; err != nil {
			m.Failure = err.Error()
		}
		if len(next) == 0 || m.count <= 0 || m.Unjudged != nil || time.Since(began) >= stepTime {
			return
		}
	}
}

func (m *mover) Target(msg *message.Message) (queue string, halt bool) {
	if m.count <= 0 {
		return "", true
	}
	if m.wanted != nil && m.wanted[Fingerprint(msg)] == 0 {
		return "", false
	}
	if queue = m.to; queue == "" && len(msg.Deaths()) > 0 {
		queue = msg.Deaths()[0].Queue
	}
	switch allowed, judged := m.verdicts[queue]; {
	case len(msg.Deaths()) == 0 && queue == "":
		m.stay("not a dead letter")
	case queue == "":
		m.stay("it died before it reached a queue")
	case queue == m.from:
		m.stay("it died in this same queue")
	case !judged:
		m.Unjudged = []byte(queue)
		return "", true
	case !allowed:
		m.stay(fmt.Sprintf("the user may not write to %q", queue))
	default:
		return queue, false
	}
	return "", false
}

// Take gives a dead letter its old address back, since consumers go by routing keys.
func (m *mover) Take(msg *message.Message) (exchange, key string) {
	if m.count--; m.wanted != nil {
		m.wanted[Fingerprint(msg)]--
	}
	if m.to != "" {
		return "", m.to
	}
	if death := msg.Deaths()[0]; len(death.Keys) > 0 {
		return death.Exchange, death.Keys[0]
	}
	return "", msg.Deaths()[0].Queue
}

func (m *mover) Refused(queue string, full bool) {
	if full {
		m.stay(fmt.Sprintf("the queue %q is at its limit", queue))
	} else {
		m.stay(fmt.Sprintf("the queue %q is gone, or out of reach", queue))
	}
}

func (m *mover) stay(why string) {
	const maxReasons = 100
	if len(m.Stayed) >= maxReasons && m.Stayed[why] == 0 {
		why = "other such reasons"
	}
	m.Stayed[why]++
}
