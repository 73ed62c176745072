package insight

import (
	"errors"
	"strings"
	"testing"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
)

// filled returns a service whose durable queue "from" has three persistent messages, and whose queue "to" has none.
func filled(t *testing.T) (*Service, *broker.Client) {
	s, client := alone(t)
	for _, name := range []string{"from", "to"} {
		_, err := client.DeclareQueue(broker.QueueSpec{Name: name, Durable: true})
		must(t, err)
	}
	batch, stored := s.Broker.NewBatch(), make(chan error, 1)
	for range 3 {
		batch.Arrive(client.VHost().Queue("from"), broker.Arrival{Message: &message.Message{Key: "from", Durable: true, Raw: []byte("x")}})
	}
	batch.Commit(nil, func(err error) { stored <- err })
	must(t, <-stored)
	return s, client
}

// saboteur deletes the target after it has been looked up.
type saboteur struct {
	broker.Mover
	client *broker.Client
}

func (saboteur) Target(*message.Message) (string, bool) { return "to", false }

func (s saboteur) Take(*message.Message) (exchange, key string) {
	_, _ = s.client.DeleteQueue("to", false, false) // Only the first finds it.
	return "", "to"
}

func TestMessagesWhoseTargetGoesDuringAMoveAreKept(t *testing.T) {
	_, client := filled(t)
	from := client.VHost().Queue("from")
	moved, _, err := from.Move(nil, nil, saboteur{client: client})
	if page, _ := from.Page(nil, nil); moved != 0 || err == nil || !strings.Contains(err.Error(), "put 3 back") || len(page) != 3 || page[0].Message.Key != "from" {
		t.Errorf("%d were moved and %d kept: %v", moved, len(page), err)
	}
}

func TestAMoveStopsWhenARightIsTakenAway(t *testing.T) {
	for _, right := range []string{"read", "write"} {
		s, _ := filled(t)
		var revoked string
		outcome, err := s.Move(t.Context(), "/", "from", Order{
			To: "to", Progress: func() { revoked = right }, // The first step only asks about the target.
			MayRead: func() bool { return revoked != "read" }, MayWrite: func(string) bool { return revoked != "write" },
		})
		if must(t, err); outcome.Moved != 0 || !strings.Contains(outcome.Note, right) {
			t.Errorf("without the right to %s, the outcome is %+v", right, outcome)
		}
	}
}

func TestTheSchedulersQueueIsNeitherSourceNorTarget(t *testing.T) {
	const internal = broker.SchedulerPrefix + "here"
	s, client := filled(t)
	_, err := client.VHost().Adopt(broker.QueueSpec{Name: internal, Durable: true})
	must(t, err)
	for from, to := range map[string]string{"from": internal, internal: "to"} {
		if _, err := s.Move(t.Context(), "/", from, Order{To: to}); !errors.Is(err, ErrBadOrder) {
			t.Errorf("from %s to %s: %v", from, to, err)
		}
	}
}
