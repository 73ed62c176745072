package federation_test

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/federation"
	"github.com/weftmq/weft/test/harness"
)

var slowHandshakes = flag.Bool("slow-handshakes", false, "keep the cable's delay while a cut link connects again, which takes a minute or two")

// cutUnderLoad cuts the cables again and again, each time with messages and
// acknowledgements on their way. It returns how many messages load has sent.
func cutUnderLoad(s *site, cuts int, load func(bodies []string), cables ...*cable) (sent int) {
	const delay, perCut, leastBytes = 100 * time.Millisecond, 40, 4 << 10
	random := rand.New(rand.NewPCG(1, 2))
	each := func(f func(*cable)) {
		for _, c := range cables {
			f(c)
		}
	}
	for range cuts {
		each(func(c *cable) { c.delay.Store(int64(delay)) })
		load(numbers(sent, sent+perCut/2))
		time.Sleep(time.Duration(random.Int64N(int64(delay)))) // This chooses the moment, and waits for nothing.
		if random.IntN(2) == 0 {
			time.Sleep(delay / 2)
		}
		before := cables[0].Bytes.Load()
		each(func(c *cable) {
			if c.cut(); !*slowHandshakes {
				c.delay.Store(0)
			}
		})
		load(numbers(sent+perCut/2, sent+perCut))
		sent += perCut
		s.await("traffic after the cut", func() bool { return cables[0].Bytes.Load() > before+leastBytes })
	}
	each(func(c *cable) { c.delay.Store(0) })
	return sent
}

func TestFiftyCutsLoseAndRepeatNothing(t *testing.T) {
	up, down := pair(t)
	toUp, toDown := newCable(t, up.amqp), newCable(t, down.amqp)
	for _, name := range []string{"q", "pulled", "pushed"} {
		up.queue(name, nil)
		down.queue(name, nil)
	}
	down.follow(up, object{"uri": up.uriAt(toUp.Address())})
	down.federate("^(x|q)$")
	down.shovel("pull", object{"src-uri": up.uriAt(toUp.Address()), "src-queue": "pulled", "dest-uri": "amqp:///" + down.vhost, "dest-queue": "pulled"})
	up.shovel("push", object{"src-uri": "amqp:///" + up.vhost, "src-queue": "pushed", "dest-uri": down.uriAt(toDown.Address()), "dest-queue": "pushed"})
	consumers := map[string]consumer{}
	for _, name := range []string{"inbox", "q", "pulled", "pushed"} {
		consumers[name] = down.consume(name, 0)
	}
	for _, name := range []string{"q", "pulled", "pushed"} {
		up.must(up.ch.QueueBind(name, "k", "x", false, nil))
	}

	sent := cutUnderLoad(up, 50, func(bodies []string) { up.send("x", "k", bodies...) }, toUp, toDown)
	for name, c := range consumers {
		if repeats := c.expectEach(sent); repeats > 0 {
			t.Errorf("%s got %d of %d messages again", name, repeats, sent)
		}
	}
	up.await("the upstream to hold nothing", up.holdsNothing)
	up.send("x", "k", "last")
	for _, c := range consumers {
		if d := c.expect("last"); d.Headers["x-weft-place"] != nil {
			t.Errorf("a consumer sees the headers %v", d.Headers)
		}
	}
	for _, l := range down.links() {
		if l.Repeats == 0 || !l.ExactlyOnce {
			t.Errorf("the cuts never made the upstream deliver again, so they tested nothing: %+v", l)
		}
	}
}

func (s *site) holdsNothing() bool {
	for _, q := range get[struct{ Messages int }](s, "queues/{v}") {
		if q.Messages > 0 {
			return false
		}
	}
	return true
}

func TestKillingEitherSiteLosesAndRepeatsNothing(t *testing.T) {
	const count, kills, prefetch = 3000, 4, 50
	up, down := pair(t)
	toUp, toDown := newCable(t, up.amqp), newCable(t, down.amqp)
	down.follow(up, object{"uri": up.uriAt(toUp.Address()), "prefetch-count": prefetch})
	for _, name := range []string{"pulled", "pushed"} {
		up.bind("x", name, "k")
		down.queue(name, nil)
	}
	down.shovel("pull", object{
		"src-uri": up.uriAt(toUp.Address()), "src-queue": "pulled", "src-prefetch-count": prefetch, "dest-uri": "amqp:///" + down.vhost, "dest-queue": "pulled",
	})
	up.shovel("push", object{
		"src-uri": "amqp:///" + up.vhost, "src-queue": "pushed", "src-prefetch-count": prefetch, "dest-uri": down.uriAt(toDown.Address()), "dest-queue": "pushed",
	})
	cables, queues := []*cable{toUp, toDown}, []string{"inbox", "pulled", "pushed"}
	for _, c := range cables {
		c.unplug()
	}
	up.send("x", "k", numbers(0, count)...)
	for _, c := range cables {
		c.delay.Store(int64(5 * time.Millisecond))
		c.mend()
	}
	for i := range kills {
		for _, queue := range queues {
			before := down.depth(queue)
			down.await("more messages", func() bool { n := down.depth(queue); return n > before || n >= count })
		}
		[]*site{down, up}[i%2].restart()
	}
	for _, c := range cables {
		c.delay.Store(0)
	}
	up.await("the upstream to hold nothing", up.holdsNothing)
	for _, queue := range queues {
		if n := down.depth(queue); n != count {
			t.Errorf("%s holds %d messages, want %d", queue, n, count)
		}
		down.consume(queue, 0).expectEach(count)
	}
}

// The consumer acknowledges nothing, so in the end the queue holds all that the link has ever put there.
func TestKillingEitherSiteOfAQueueLinkLosesAndRepeatsNothing(t *testing.T) {
	const count, kills = 2000, 4
	up, down := pair(t)
	cable := newCable(t, up.amqp)
	up.queue("q", nil)
	down.queue("q", nil)
	up.send("", "q", numbers(0, count)...)
	cable.delay.Store(int64(5 * time.Millisecond))
	down.upstream("up", object{"uri": up.uriAt(cable.Address()), "prefetch-count": 50})
	down.federate("^q$")
	hoarder := down.consume("q", 2*count)
	for i := range kills {
		down.awaitLink("more messages", func(l federation.LinkStatus) bool { return l.Forwarded > 0 || up.holdsNothing() })
		if i%2 == 0 {
			up.restart()
			down.awaitRunning(1)
		} else {
			down.restart()
			hoarder = down.consume("q", 2*count)
		}
	}
	cable.delay.Store(0)
	up.await("the upstream to hold nothing", up.holdsNothing)
	down.send("", "q", "last")
	repeats := hoarder.expectEach(count)
	if hoarder.expect("last"); repeats > 0 {
		t.Errorf("%d messages came again", repeats)
	}
}

func TestAMessageThatAnotherConsumerGivesBackIsNotTakenForARepeat(t *testing.T) {
	up, down := pair(t)
	up.queue("q", nil)
	down.queue("q", nil)
	holder := up.consume("q", 1)
	up.send("", "q", "held", "passed")
	held := holder.expect("held")
	down.upstream("up", object{"uri": up.uri()})
	down.federate("^q$")
	far := down.consume("q", 0)
	far.expect("passed")
	down.delete("federation-links/vhost/{v}/" + down.links()[0].ID + "/weft@down/restart")
	down.awaitRunning(1)
	up.must(holder.ch.Cancel(held.ConsumerTag, false))
	up.must(held.Nack(false, true))
	far.expect("held")
}

func TestAMessageThatAFullQueueRefusesWaitsUpstream(t *testing.T) {
	up, down := pair(t)
	down.follow(up, object{})
	down.put("policies/{v}/limit", object{"pattern": "inbox", "definition": object{"max-length": 2, "overflow": "reject-publish"}})
	up.send("x", "k", numbers(0, 4)...)
	l := down.awaitLink("the refusal to show", func(l federation.LinkStatus) bool { return l.Waiting != "" })
	wantText(t, l.Waiting, "length limit")
	down.restart()
	if repeats := down.consume("inbox", 0).expectEach(4); repeats > 0 {
		t.Errorf("%d messages came again", repeats)
	}
}

func TestRefusalsSpendNoDeliveryLimit(t *testing.T) {
	const count = 3
	up, down := pair(t)
	for name, uris := range map[string][2]string{"pulled": {up.uri(), "amqp:///" + down.vhost}, "pushed": {up.uri(), down.uri()}} {
		up.queue(name, amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 0})
		down.queue(name, amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
		up.send("", name, numbers(0, count)...)
		down.shovel(name, object{"src-uri": uris[0], "src-queue": name, "dest-uri": uris[1], "dest-queue": name, "src-delete-after": count})
	}
	down.await("both refusals to show", func() bool {
		return !slices.ContainsFunc(down.shovels(), func(s federation.ShovelStatus) bool { return !strings.Contains(s.Waiting, "length limit") })
	})
	for _, c := range []consumer{down.consume("pulled", 0), down.consume("pushed", 0)} {
		c.expectEach(count)
	}
	down.awaitNoShovel()
	up.await("the source to hold nothing", up.holdsNothing)
}

func TestAFullQueueDoesNotFloodItsNeighbour(t *testing.T) {
	up, down := pair(t)
	down.follow(up, object{})
	down.bind("x", "full", "k")
	down.queue("refusals", nil)
	down.put("policies/{v}/limit", object{"pattern": "full", "definition": object{
		"max-length": 0, "overflow": "reject-publish-dlx", "dead-letter-exchange": "", "dead-letter-routing-key": "refusals",
	}})
	up.send("x", "k", "1")
	down.consume("refusals", 0).expect("1", "1", "1")
	down.delete("policies/{v}/limit")
	up.await("the upstream to hold nothing", up.holdsNothing)
	if full, inbox := down.depth("full"), down.depth("inbox"); full != 1 || inbox > 2 {
		t.Errorf("the queue that refused holds %d copies, and its neighbour %d", full, inbox)
	}
}

func TestADelayIsServedOnce(t *testing.T) {
	up, down := pair(t)
	down.follow(up, object{})
	up.publish("x", "k", amqp.Publishing{Body: []byte("late"), Headers: amqp.Table{"x-delay": 200}})
	down.awaitLink("the message to cross", func(l federation.LinkStatus) bool { return l.Forwarded == 1 })
	if n := down.depth("inbox"); n != 1 {
		t.Errorf("%d messages are ready, want the one that has waited upstream", n)
	}
}

// The upstream has not noticed the cut, so later messages overtake those that the dead connection holds.
func TestWhatADeadConnectionGivesBackLateIsNeitherLostNorRepeated(t *testing.T) {
	up, down := pair(t)
	cable := newCable(t, up.amqp)
	down.follow(up, object{"uri": up.uriAt(cable.Address()), "prefetch-count": 2})
	inbox := down.consume("inbox", 0)
	cable.deaf.Store(true)
	up.send("x", "k", "arrived")
	inbox.expect("arrived")
	cable.DropAnswers.Store(true)
	up.send("x", "k", "dropped")
	queue := up.names("queues", "federation: ")[0]
	up.await("both to be delivered", func() bool { return up.depth(queue) == 0 })

	cable.Behave(harness.HangUp)
	cable.Cut()
	down.awaitLink("the link to fail", failed)
	cable.DropAnswers.Store(false)
	cable.deaf.Store(false)
	cable.mend()
	up.send("x", "k", "later")
	inbox.expect("later")
	cable.cut()
	inbox.expect("dropped")
}
