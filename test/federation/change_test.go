package federation_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/federation"
)

type queueRow struct {
	Name      string
	Arguments object
}

// changeArgumentsUnderLoad calls midway while the link has two queues, and returns how many messages it has sent.
func changeArgumentsUnderLoad(up, down *site, midway func()) (sent int) {
	up.t.Helper()
	const step = 5
	loadUntil := func(what string, condition func([]queueRow) bool) {
		up.t.Helper()
		up.await(what, func() bool {
			up.send("x", "k", numbers(sent, sent+step)...)
			sent += step
			return condition(get[queueRow](up, "queues/{v}"))
		})
	}
	down.follow(up, object{"expires": 3_600_000})
	down.upstream("up", object{"uri": up.uri(), "message-ttl": 600_000, "queue-type": "quorum"})
	loadUntil("the interim queue", func(queues []queueRow) bool { return len(queues) == 2 })
	midway()
	loadUntil("the queue to be replaced", func(queues []queueRow) bool {
		return len(queues) == 1 && queues[0].Arguments["x-message-ttl"] != nil && !strings.HasSuffix(queues[0].Name, "~")
	})
	return sent
}

func TestChangingTheUpstreamQueuesArgumentsLosesNothing(t *testing.T) {
	up, down := pair(t)
	sent := changeArgumentsUnderLoad(up, down, down.restart)
	down.consume("inbox", 0).expectEach(sent)
}

func TestAChangedAddressKeepsTheBacklogOnlyAtTheSameBroker(t *testing.T) {
	up, down := pair(t)
	first := newCable(t, up.amqp)
	down.follow(up, object{"uri": up.uriAt(first.Address()), "reconnect-delay": 60})
	first.cut()
	down.awaitLink("the link to fail", failed)
	up.send("x", "k", "kept")
	up.await("the link's connection to end", func() bool { return len(get[object](up, "connections")) == 1 })

	second, visits := newCable(t, up.amqp), first.Accepted.Load()
	second.delay.Store(int64(10 * time.Millisecond)) // The old link's cleanup is there first.
	down.upstream("up", object{"uri": up.uriAt(second.Address())})
	down.consume("inbox", 0).expect("kept")
	up.await("the cleanup to be over", func() bool { return first.Accepted.Load() > visits && len(get[object](up, "connections")) == 2 })
	if l := down.awaitLink("the link to run", func(l federation.LinkStatus) bool { return l.Status == federation.Running }); l.Failures > 0 {
		t.Errorf("the cleanup disturbed the new link: %+v", l)
	}

	down.put("vhosts/"+up.vhost, object{})
	down.upstream("up", object{"uri": "amqp:///" + up.vhost})
	up.await("the former upstream to be clean", func() bool { return len(up.internalObjects()) == 0 })
}
