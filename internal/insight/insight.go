// Package insight shows where a network's messages are, and why they wait.
//
// Every broker runs a Service, which has two sides. One answers questions about
// its own broker. The other puts a question to all brokers, itself included, and
// makes one answer of theirs. A broker that gives none is listed as Missing.
//
// Nothing runs, and no message pays, while nobody asks. Callers decide which
// virtual hosts a user may ask about.
package insight

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"sync"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/cell"
	"github.com/weftmq/weft/internal/federation"
	"github.com/weftmq/weft/internal/network"
)

// subject is that of this package's inquiries.
const subject = "insight"

// ErrNoQueue says that no broker is known to have a queue.
var ErrNoQueue = errors.New("no broker has this queue")

// Federation is the broker's links and shovels.
type Federation interface {
	Links() []federation.LinkStatus
	Shovels() []federation.ShovelStatus
}

// Options is the broker that a Service reports on.
type Options struct {
	Broker      *broker.Broker
	Network     *network.Network
	Federation  Federation
	Cell        func() cell.Status // Nil on a single broker.
	Connections func() int
	Version     string
}

// Service is safe for concurrent use.
type Service struct {
	Options
	secret  string // Of passes.
	meter   meter
	leases  leases
	surveys surveys
	listed  listed
	tracers tracers

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start has the network bring its inquiries here.
func Start(opts Options) *Service {
	s := &Service{Options: opts, secret: rand.Text()}
	s.ctx, s.stop = context.WithCancel(context.Background())
	opts.Network.Respond(subject, s.respond)
	return s
}

// Close ends every trace.
func (s *Service) Close() {
	s.surveys.mu.Lock() // No survey starts after this.
	s.stop()
	s.surveys.mu.Unlock()
	s.running.Wait()
	s.leases.close()
}

// question goes between brokers as JSON. A name is bytes, since a client may use any.
type question struct {
	Kind    string
	Name    []byte     `json:",omitempty"`
	Limit   int        `json:",omitempty"`
	Explain bool       `json:",omitempty"`
	Paths   bool       `json:",omitempty"`
	Move    *moveStep  `json:",omitempty"`
	Trace   *tracePoll `json:",omitempty"`
}

// The kinds of question.
const (
	askSurvey        = "survey"
	askFeeds         = "feeds"
	askPart          = "part"
	askTopic         = "topic"
	askSubscriptions = "subscriptions"
	askTop           = "top"
	askTrace         = "trace"
	askPass          = "pass"
	askMove          = "move"
)

var errScope = errors.New("the question did not pass the checks that it needs")

// fits reports whether a scope has the rights that a question needs.
func (q *question) fits(scope network.Scope) bool {
	switch {
	case scope.VHost == "":
		return false
	case q.Kind == askPass:
		return scope.Queue == "" || scope.Writes
	case q.Kind == askMove, q.Kind == askTrace:
		return scope.Queue != "" && !scope.Writes
	}
	return scope.Queue == ""
}

func (s *Service) respond(ctx context.Context, scope network.Scope, text []byte) ([]byte, error) {
	var q question
	if err := json.Unmarshal(text, &q); err != nil {
		return nil, err
	}
	answer, err := s.answer(ctx, scope, &q)
	if err != nil {
		return nil, err
	}
	return json.Marshal(answer)
}

func (s *Service) answer(ctx context.Context, scope network.Scope, q *question) (any, error) {
	v := s.Broker.VHost(scope.VHost)
	switch {
	case q.Kind == askSurvey:
		return s.describeBroker(ctx), nil
	case !q.fits(scope):
		return nil, errScope
	case q.Kind == askPart:
		return s.describePart(ctx, v, q), nil
	case v == nil:
		return nil, nil
	case q.Kind == askFeeds:
		return s.feeds(v.Name()), nil
	case q.Kind == askTopic:
		return s.describeTopic(ctx, v, string(q.Name))
	case q.Kind == askSubscriptions:
		return listSubscriptions(v, string(q.Name), q.Limit), nil
	case q.Kind == askTop:
		return s.listBusiest(ctx, v, q.Limit), nil
	case q.Kind == askTrace && q.Trace != nil:
		return s.pollTrace(v, scope.Queue, q.Trace)
	case q.Kind == askPass:
		return s.pass(scope, 0), nil
	case q.Kind == askMove && q.Move != nil:
		return s.moveSome(v, scope.Queue, q.Move)
	}
	return nil, errors.New("it runs a Weft that does not know this question")
}

// Missing is a broker that gave no answer.
type Missing struct {
	Broker string `json:"broker"`
	Reason string `json:"reason"`
	id     string
	barred bool // By a link.
}

// reply is one broker's answer.
type reply[T any] struct {
	id, broker string
	body       T
}

// gather asks the brokers with the given ids, or all. The first reply is this broker's. missing is never nil.
func gather[T any](ctx context.Context, s *Service, scope network.Scope, q question, only ...string) (replies []reply[T], missing []Missing) {
	text, _ := json.Marshal(q) // It holds nothing that can fail.
	missing = []Missing{}
	for _, a := range s.Network.Ask(ctx, subject, scope, text, only...) {
		r := reply[T]{id: a.ID, broker: a.Name}
		if a.Err == nil && json.Unmarshal(a.Body, &r.body) != nil {
			a.Err = errors.New("its answer cannot be read")
		}
		if a.Err != nil {
			missing = append(missing, Missing{a.Name, a.Err.Error(), a.ID, errors.As(a.Err, new(network.BarredError))})
		} else {
			replies = append(replies, r)
		}
	}
	return replies, missing
}

// gatherIn is gather for several virtual hosts, a few at a time. A broker is missing once.
func gatherIn[T any](ctx context.Context, s *Service, vhosts []string, q question, each func(vhost string, r reply[T]), only ...string) []Missing {
	const atOnce = 16
	var mu sync.Mutex
	var asking sync.WaitGroup
	places, all := make(chan struct{}, atOnce), []Missing{}
	for _, vhost := range vhosts {
		places <- struct{}{}
		asking.Go(func() {
			replies, missing := gather[T](ctx, s, network.Scope{VHost: vhost}, q, only...)
			<-places
			mu.Lock()
			defer mu.Unlock()
			for _, r := range replies {
				each(vhost, r)
			}
			for _, m := range missing {
				if !isMissing(all, m.id) {
					all = append(all, m)
				}
			}
		})
	}
	asking.Wait()
	return all
}

func isMissing(missing []Missing, id string) bool {
	for _, m := range missing {
		if m.id == id {
			return true
		}
	}
	return false
}
