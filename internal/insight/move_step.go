package insight

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/network"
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

// verdict says whether the user and the links on the way may write to a queue. Only the asker knows the user.
type verdict struct {
	Queue   []byte
	Pass    []byte // For that queue.
	Refusal string // If there is none.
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
func (s *Service) pass(scope network.Scope, minutesAgo int64) []byte {
	mac := hmac.New(sha256.New, []byte(s.secret))
	_, _ = fmt.Fprintf(mac, "%d %q %q", time.Now().Unix()/60-minutesAgo, scope.VHost, scope.Queue) // A hash cannot fail.
	return mac.Sum(nil)
}

func (s *Service) honours(pass []byte, scope network.Scope) bool {
	return hmac.Equal(pass, s.pass(scope, 0)) || hmac.Equal(pass, s.pass(scope, 1))
}

// mover implements broker.Mover.
type mover struct {
	moveResult
	from, to string
	count    int
	wanted   map[string]int    // By fingerprint. Nil for all.
	refusals map[string]string // By the queues that have a verdict. Empty if it allows them.
}

func (s *Service) moveSome(v *broker.VHost, name string, step *moveStep) (*moveResult, error) {
	if !s.honours(step.Pass, network.Scope{VHost: v.Name()}) || IsInternal(name) {
		return nil, errScope
	}
	sel, err := selector.Parse(step.Selector)
	if err != nil {
		return nil, err
	}
	m := &mover{moveResult: moveResult{Stayed: map[string]int{}}, from: name, to: string(step.To), count: step.Count, refusals: map[string]string{}}
	if step.IDs != nil {
		m.wanted = map[string]int{}
	}
	for _, id := range step.IDs {
		m.wanted[id]++
	}
	for _, given := range step.Verdicts { // One whose pass has run out is asked for again.
		if target := string(given.Queue); given.Refusal != "" || s.honours(given.Pass, network.Scope{VHost: v.Name(), Queue: target}) {
			m.refusals[target] = given.Refusal
		}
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
	switch refusal, judged := m.refusals[queue]; {
	case len(msg.Deaths()) == 0 && queue == "":
		m.stay("not a dead letter")
	case queue == "":
		m.stay("it died before it reached a queue")
	case queue == m.from:
		m.stay("it died in this same queue")
	case !judged:
		m.Unjudged = []byte(queue)
		return "", true
	case refusal != "":
		m.stay(refusal)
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

func (m *mover) Refused(queue string, why broker.Obstacle) {
	m.stay(fmt.Sprintf("the queue %q %s", queue, why))
}

func (m *mover) stay(why string) {
	const maxReasons = 100
	if len(m.Stayed) >= maxReasons && m.Stayed[why] == 0 {
		why = "other such reasons"
	}
	m.Stayed[why]++
}
