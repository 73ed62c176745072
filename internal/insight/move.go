package insight

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/internal/selector"
)

// Each broker moves its own part's messages, in steps that the asker drives.

// MaxIDs bounds the messages that an Order names.
const MaxIDs = 1000

// maxVerdicts bounds the targets that a step carries the user's rights for.
const maxVerdicts = 1000

// Order says which of a queue's ready messages go where.
type Order struct {
	To       string // Empty sends each dead letter back to the queue in which it died.
	Count    int    // Zero for no limit.
	Selector string
	IDs      []string // Fingerprints. Each stands for one message, and nil for all.

	// The user's rights, which are asked for before each step.
	MayRead  func() bool
	MayWrite func(queue string) bool

	Progress func() // Called after each step.
}

// Outcome is what became of an Order.
type Outcome struct {
	Moved   int       `json:"moved"`
	Left    int       `json:"left"` // Chosen, and not moved.
	Note    string    `json:"note,omitempty"`
	Missing []Missing `json:"missing"`
}

// ErrBadOrder marks an Order that cannot be carried out.
var ErrBadOrder = errors.New("nothing was moved")

// Move carries out an order on every part that can be reached. A crash or a lost
// link ends it early, and leaves each message in exactly one of the two queues.
func (s *Service) Move(ctx context.Context, vhost, name string, o Order) (Outcome, error) {
	local, holders, err := s.shared(vhost, name)
	if err == nil {
		err = s.check(vhost, name, o)
	}
	if err != nil {
		return Outcome{}, err
	}
	var brokers []string
	if local != nil {
		brokers = append(brokers, s.Network.Graph().Self)
	}
	for _, h := range holders {
		brokers = append(brokers, h.To)
	}
	m := &moving{
		Order: o, scope: network.Scope{VHost: vhost, Queue: name}, outcome: Outcome{Missing: []Missing{}}, stayed: map[string]int{},
		step: moveStep{To: []byte(o.To), Count: o.Count, Selector: o.Selector, IDs: o.IDs},
	}
	if o.Count == 0 {
		m.step.Count = math.MaxInt32
	}
	if o.IDs != nil {
		m.step.Count = min(m.step.Count, len(o.IDs))
	}
	for _, id := range brokers {
		for m.step.Bookmark, m.step.Verdicts = nil, nil; m.step.Count > 0 && ctx.Err() == nil && m.permitted() && s.advance(ctx, m, id); {
			o.Progress()
		}
	}
	var notes []string
	if m.revoked {
		notes = append(notes, "the move has stopped, as the user may no longer read the queue")
	}
	for _, why := range slices.Sorted(maps.Keys(m.stayed)) {
		m.outcome.Left, notes = m.outcome.Left+m.stayed[why], append(notes, messages(m.stayed[why], "stays: ", "stay: ")+why)
	}
	const maxNotes = 10
	m.outcome.Note = strings.Join(notes[:min(len(notes), maxNotes)], "; ")
	return m.outcome, nil
}

func (s *Service) check(vhost, name string, o Order) error {
	if _, err := selector.Parse(o.Selector); err != nil {
		return fmt.Errorf("%w: %w", ErrBadOrder, err)
	}
	switch {
	case o.Count < 0:
		return fmt.Errorf("%w: the count is negative", ErrBadOrder)
	case len(o.IDs) > MaxIDs:
		return fmt.Errorf("%w: there are %d ids, and the limit is %d", ErrBadOrder, len(o.IDs), MaxIDs)
	case IsInternal(name), IsInternal(o.To):
		return fmt.Errorf("%w: one of the queues is the broker's own", ErrBadOrder)
	case o.To == name:
		return fmt.Errorf("%w: the messages are in that queue already", ErrBadOrder)
	case o.To == "":
		return nil
	}
	if _, _, err := s.shared(vhost, o.To); err != nil && !errors.Is(err, ErrStream) {
		return fmt.Errorf("%w: the target %q: %s", ErrBadOrder, o.To, err.Error())
	}
	return nil
}

// moving is an Order that is being carried out.
type moving struct {
	Order
	scope   network.Scope
	step    moveStep
	outcome Outcome
	stayed  map[string]int // By the reason.
	revoked bool
}

// permitted brings the verdicts up to date with the user's rights, and reports whether the move may go on.
func (m *moving) permitted() bool {
	m.step.Verdicts = slices.DeleteFunc(m.step.Verdicts, func(v verdict) bool { return v.Refusal == "" && !m.MayWrite(string(v.Queue)) })
	m.revoked = m.revoked || !m.MayRead()
	return !m.revoked
}

// judge says whether the user, and the links to a broker, may write to a queue.
func (s *Service) judge(ctx context.Context, m *moving, id, queue string) verdict {
	v := verdict{Queue: []byte(queue), Refusal: fmt.Sprintf("the user may not write to %q", queue)}
	if !m.MayWrite(queue) {
		return v
	}
	passes, missing := gather[[]byte](ctx, s, network.Scope{VHost: m.scope.VHost, Queue: queue, Writes: true}, question{Kind: askPass}, id)
	if len(passes) == 1 && len(passes[0].body) > 0 {
		return verdict{Queue: v.Queue, Pass: passes[0].body}
	}
	if v.Refusal = fmt.Sprintf("the links do not let this broker write to %q", queue); len(missing) > 0 {
		v.Refusal += ": " + missing[0].Reason
	}
	return v
}

// advance has one broker take one step, and reports whether it has more to look at.
func (s *Service) advance(ctx context.Context, m *moving, id string) (more bool) {
	passes, missing := gather[[]byte](ctx, s, network.Scope{VHost: m.scope.VHost}, question{Kind: askPass}, id)
	var results []reply[moveResult]
	if len(passes) == 1 {
		m.step.Pass = passes[0].body
		results, missing = gather[moveResult](ctx, s, m.scope, question{Kind: askMove, Move: &m.step}, id)
	}
	if m.outcome.Missing = append(m.outcome.Missing, missing...); len(results) != 1 {
		return false
	}
	r := results[0].body
	m.outcome.Moved, m.step.Count, m.step.Bookmark = m.outcome.Moved+r.Moved, m.step.Count-r.Moved, r.Bookmark
	if m.step.IDs != nil {
		m.step.IDs = append([]string{}, r.IDs...)
	}
	for why, n := range r.Stayed {
		m.stayed[why] += n
	}
	if r.Failure != "" {
		m.outcome.Missing = append(m.outcome.Missing, Missing{Broker: results[0].broker, Reason: r.Failure})
		return false
	}
	if r.Unjudged != nil {
		if len(m.step.Verdicts) == maxVerdicts {
			m.step.Verdicts = nil
		}
		m.step.Verdicts = append(m.step.Verdicts, s.judge(ctx, m, id, string(r.Unjudged)))
	}
	return len(r.Bookmark) > 0
}
