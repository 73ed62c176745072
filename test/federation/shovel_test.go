package federation_test

import (
	"net/http"
	"reflect"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/federation"
)

func (s *site) awaitShovel(state string) (found federation.ShovelStatus) {
	s.t.Helper()
	s.await("a shovel that is "+state, func() bool {
		for _, found = range s.shovels() {
			return found.State == state
		}
		return false
	})
	return found
}

func (s *site) awaitNoShovel() {
	s.t.Helper()
	s.await("the shovel to delete itself", func() bool { return len(get[object](s, "parameters/shovel/{v}"))+len(s.shovels()) == 0 })
}

func TestAShovelStopsAtItsLimitAndDeletesItself(t *testing.T) {
	from, to := pair(t)
	from.queue("old", nil)
	from.send("", "old", numbers(0, 30)...)
	left := 30
	for _, c := range []struct {
		after any
		mode  string
		moves int
	}{{0, "on-confirm", 0}, {7, "on-confirm", 7}, {7, "on-confirm", 7}, {6, "on-publish", 6}, {"queue-length", "no-ack", 10}, {"queue-length", "on-confirm", 0}} {
		to.shovel("s", object{"src-uri": from.uri(), "src-queue": "old", "dest-uri": to.uri(), "dest-queue": "new", "src-delete-after": c.after, "ack-mode": c.mode})
		to.awaitNoShovel()
		left -= c.moves
		to.await("the queues to hold their shares", func() bool { return from.depth("old") == left && to.depth("new") == 30-left })
	}
	to.consume("new", 0).expect(numbers(0, 30)...)
}

func TestAShovelFromAnExchangeRewritesWhatItIsToldTo(t *testing.T) {
	from, to := pair(t)
	to.bind("y", "inbox", "out")
	to.shovel("s", object{
		"src-uri": from.uri(), "src-exchange": "amq.topic", "src-exchange-key": "in.*",
		"dest-uri": "amqp:///" + to.vhost, "dest-exchange": "y", "dest-exchange-key": "out",
		"dest-add-forward-headers": true, "dest-add-timestamp-header": true, "dest-publish-properties": object{"app_id": "a", "priority": 3},
	})
	to.awaitShovel(federation.Running)
	m := fullMessage()
	m.AppId, m.Priority = "other", 0
	from.publish("amq.topic", "in.1", m)
	d := to.consume("inbox", 0).expect("full")
	want := []any{amqp.Table{
		"shovelled-by": "down", "shovel-type": "dynamic", "shovel-name": "s", "shovel-vhost": to.vhost,
		"src-uri": "amqp://" + from.amqp + "/" + from.vhost, "src-exchange": "amq.topic", "src-exchange-key": "in.*",
		"dest-uri": "amqp:///" + to.vhost, "dest-exchange": "y", "dest-exchange-key": "out",
	}}
	if _, stamped := d.Headers["x-shovelled-timestamp"].(int64); !stamped || !reflect.DeepEqual(d.Headers["x-shovelled"], want) {
		t.Errorf("got the headers %v, want %v and a timestamp", d.Headers, want)
	}
	wantFullMessage(t, d, "x-shovelled", "x-shovelled-timestamp")
}

func TestAShovelLosesNothingWhenItsDestinationGoes(t *testing.T) {
	from, to := pair(t)
	from.queue("old", nil)
	for _, uri := range []string{to.uri(), "amqp:///" + to.vhost} {
		to.shovel("s", object{"src-uri": from.uri(), "src-queue": "old", "dest-uri": uri, "dest-queue": "new", "dest-queue-args": object{"x-max-priority": 2}})
		to.awaitShovel(federation.Running)
		to.deleteQueue("new")
		from.send("", "old", "kept")
		to.await("the queue to be declared again", func() bool { return len(to.names("queues", "new")) == 1 })
		to.queue("new", amqp.Table{"x-max-priority": 2})
		to.consume("new", 0).expect("kept")
		from.await("the source to hold nothing", from.holdsNothing)
	}
}

func TestAShovelWithNoReconnectDelayWaitsToBeRestarted(t *testing.T) {
	t.Parallel()
	s := serve(t, "alone")
	local := "amqp:///" + s.vhost
	s.shovel("s", object{"src-uri": local, "src-queue": "old", "src-predeclared": true, "dest-uri": local, "dest-queue": "new", "reconnect-delay": 0})
	wantText(t, s.awaitShovel(federation.Terminated).Reason, `queue "old" does not exist`)
	s.queue("old", nil)
	s.send("", "old", "1")
	s.api(http.MethodDelete, "shovels/vhost/{v}/s/restart", nil)
	s.consume("new", 0).expect("1")
}

func TestAShovelDeletesItselfAfterItsDuration(t *testing.T) {
	t.Parallel()
	s := serve(t, "alone")
	local := "amqp:///" + s.vhost
	s.shovel("s", object{"src-uri": local, "src-queue": "old", "dest-uri": local, "dest-queue": "new", "src-delete-after-duration": 1})
	s.awaitNoShovel()
	s.send("", "old", "left")
	if left, moved := s.depth("old"), s.depth("new"); left != 1 || moved != 0 {
		t.Errorf("%d messages were moved and %d left", moved, left)
	}
}
