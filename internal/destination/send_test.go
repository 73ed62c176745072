package destination

import (
	"slices"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
)

func TestQueuesAreMadeOnFirstUseAndSurviveARestart(t *testing.T) {
	run(t, Rules{Declared: []message.Address{at("declared")}}, func(r *rig) {
		r.connect().send("q", "1", "2")
		r.restart(Rules{})
		if c := r.connect(); !c.Exists(at("declared")) || c.Exists(at("other")) {
			r.Error("the wrong queues exist")
		}
		r.holds("q", "1", "2")
	})
}

func TestAProducerMakesItsQueueAgain(t *testing.T) {
	run(t, Rules{}, func(r *rig) {
		c := r.connect().send("q", "1")
		r.must(r.connect().Delete(at("q")))
		c.send("q", "2")
		r.holds("q", "2")
	})
}

func TestACompositeSendIsOneCommitWithOneAnswer(t *testing.T) {
	run(t, Rules{}, func(r *rig) {
		c, subscriber := r.connect(), r.connect()
		subscriber.subscribe("topic://t", Request{})
		r.must(failure(c.Producer(at("a,b,topic://t"))))
		subscriber.gets()
		before := r.store.Stats().Commits
		c.send("a,b,topic://t", "1")
		if n := r.store.Stats().Commits - before; n != 1 || !slices.Equal(c.confirms, []string{"1 true"}) {
			r.Errorf("%d commits, and confirms %q", n, c.confirms)
		}
		subscriber.gets("1")
		r.holds("a,b", "1", "1")

		r.must(failure(c.Client().DeclareQueue(broker.QueueSpec{Name: "full", Args: message.Table{"x-max-length": 0, "x-overflow": "reject-publish"}})))
		if c.send("full,a", "2"); !slices.Equal(c.confirms[1:], []string{"2 false"}) {
			r.Errorf("confirms %q after one queue refused", c.confirms)
		}
	})
}

func TestCompositeRules(t *testing.T) {
	red := []Forward{{at("red"), "JMSMessageID = 'red'"}}
	for name, tc := range map[string]struct {
		rules []Composite
		holds map[string][]string
	}{
		"forwards only":       {[]Composite{{Address: at("in"), ForwardTo: []Forward{{Address: at("a,b")}}}}, map[string][]string{"in": nil, "a": {"red", "blue"}, "b": {"red", "blue"}}},
		"keeps a copy":        {[]Composite{{Address: at("in"), ForwardTo: red, Keep: true}}, map[string][]string{"in": {"red", "blue"}, "red": {"red"}}},
		"keeps the unmatched": {[]Composite{{Address: at("*"), ForwardTo: red, KeepUnmatched: true}}, map[string][]string{"in": {"blue"}, "red": {"red"}}},
		"drops the unmatched": {[]Composite{{Address: at("in"), ForwardTo: red}}, map[string][]string{"in": nil, "red": {"red"}}},
		"ends a loop": {[]Composite{
			{Address: at("in"), ForwardTo: []Forward{{Address: at("topic://t")}}},
			{Address: at("topic://t"), ForwardTo: append(red, Forward{Address: at("in")})},
		}, map[string][]string{"in": {"red", "blue"}, "red": {"red"}}},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, Rules{Composites: tc.rules}, func(r *rig) {
				if c := r.connect().send("in", "red", "blue"); !slices.Equal(c.confirms, []string{"1 true", "2 true"}) {
					r.Errorf("confirms %q", c.confirms)
				}
				for queue, want := range tc.holds {
					r.holds(queue, want...)
				}
			})
		})
	}
}

func TestSendingInATransaction(t *testing.T) {
	run(t, Rules{}, func(r *rig) {
		c := r.connect()
		p, err := c.Producer(at("a,b"))
		r.must(err)
		tx := c.Client().Begin()
		r.must(p.SendIn(tx, named("1")))
		r.holds("a,b")
		tx.Commit(c.Client(), func(error) {})
		r.holds("a,b", "1", "1")
	})
}

func TestFindingTheWayForAMessageAllocatesNothing(t *testing.T) {
	run(t, Rules{}, func(r *rig) {
		c, m, a := r.connect().send("q", "1"), named("2"), at("q")
		allocations := testing.AllocsPerRun(100, func() {
			if p, err := c.Producer(a); err != nil || failure(p.expand(m)) != nil {
				r.Fail()
			}
		})
		if allocations != 0 {
			r.Errorf("%v allocations", allocations)
		}
	})
}

func TestTemporaryDestinations(t *testing.T) {
	for _, name := range []string{"temp-queue://ID:1", "temp-topic://ID:1"} {
		run(t, Rules{}, func(r *rig) {
			owner, other, spy := r.connect(), r.connect(), r.connect()
			r.refuses(other.trySend(name, named("early")), ErrGone)
			r.must(owner.Create(at(name)))
			spy.subscribe("topic://>", Request{})
			spy.subscribe(">", Request{})
			sub := owner.subscribe(name, Request{})
			other.send(name, "1")
			owner.gets("1")
			spy.gets()
			r.refuses(failure(other.trySubscribe(name, Request{})), ErrNotOwner)
			r.refuses(other.Delete(at(name)), ErrNotOwner)
			r.refuses(owner.Delete(at(name)), ErrInUse)
			sub.Stop(allSeen)
			r.must(owner.Delete(at(name)))
			r.refuses(other.trySend(name, named("late")), ErrGone)

			r.must(owner.Create(at(name)))
			other.send(name, "2")
			owner.Close()
			r.refuses(other.trySend(name, named("late")), ErrGone)
		})
	}
}

func TestWhatIsNotBuiltIsRefused(t *testing.T) {
	run(t, Rules{}, func(r *rig) {
		c := r.connect()
		r.refuses(c.trySend("a.*", named("1")), ErrUnsupported)
		r.refuses(c.trySend("topic://ActiveMQ.Scheduler.Management", named("1")), ErrUnsupported)
		r.refuses(failure(c.trySubscribe("topic://a.#", Request{})), ErrUnsupported)
		r.refuses(failure(c.Browse(at("topic://t"), nil)), ErrInvalid)
		if n := r.broker.Stats().Queues; n != 0 {
			r.Errorf("%d queues were left behind", n)
		}
	})
}

func TestPermissions(t *testing.T) {
	rules := Rules{Composites: []Composite{{Address: at("open.in"), ForwardTo: []Forward{{Address: at("secret.copy")}}}}}
	run(t, rules, func(r *rig) {
		all := auth.Grant{Admin: []string{"g"}, Write: []string{"g"}, Read: []string{"g"}}
		c := r.login(auth.UserSpec{Unrestricted: true, Groups: []string{"g"}, Rights: &auth.Rights{Rules: []auth.Rule{
			{Pattern: at("open.>"), Grant: all}, {Pattern: at("Consumer.>"), Grant: all}, {Pattern: at("fixed"), Grant: auth.Grant{Write: all.Write}},
		}}})
		for what, err := range map[string]error{
			"send to a list":        c.trySend("open.a,secret", named("1")),
			"create a queue":        c.trySend("fixed", named("1")),
			"send to a topic":       c.trySend("topic://open.a", named("1")),
			"read a wider wildcard": failure(c.trySubscribe(">", Request{})),
			"read a topic":          failure(c.trySubscribe("topic://t", Request{})),
			"browse":                failure(c.Browse(at("secret"), nil)),
		} {
			if !isDenied(err) {
				r.Errorf("%s: %v", what, err)
			}
		}
		c.send("open.in", "forwarded").subscribe("Consumer.A.VirtualTopic.T", Request{})
		r.holds("secret.copy", "forwarded")

		queuesOnly := r.login(auth.UserSpec{Permissions: map[string]auth.Permission{"/": {Configure: "^Consumer", Write: ".*", Read: "^Consumer"}}})
		if _, err := queuesOnly.trySubscribe("Consumer.B.VirtualTopic.T", Request{}); !isDenied(err) {
			r.Errorf("a right over a queue opened amq.topic: %v", err)
		}
		queuesOnly.send("Consumer.B.VirtualTopic.T", "direct").send("topic://VirtualTopic.T", "copied")
		c.gets("copied")
		r.holds("Consumer.B.VirtualTopic.T", "direct")
		time.Sleep(time.Minute) // Until the regular expressions' clock has stopped its goroutine.
	})
}

func TestDeadLetters(t *testing.T) {
	individual := DeadLetters{Strategy: IndividualDeadLetters}
	for name, tc := range map[string]struct {
		strategy           DeadLetters
		to, want           string
		expires, transient bool
	}{
		"go to the shared queue":       {to: "q", want: "ActiveMQ.DLQ"},
		"include the expired":          {to: "q", want: "ActiveMQ.DLQ", expires: true},
		"may leave out the expired":    {strategy: DeadLetters{DropExpired: true}, to: "q", expires: true},
		"leave out the transient":      {to: "q", transient: true},
		"may include the transient":    {strategy: DeadLetters{KeepTransient: true, Queue: "dead"}, to: "q", want: "dead", transient: true},
		"may be discarded":             {strategy: DeadLetters{Strategy: DiscardDeadLetters}, to: "q"},
		"do not return to their queue": {to: "ActiveMQ.DLQ"},
		"may go by queue":              {strategy: individual, to: "q", want: "ActiveMQ.DLQ.Queue.q"},
		"may go by topic":              {strategy: individual, to: "topic://t", want: "ActiveMQ.DLQ.Topic.t"},
		"may have a suffix":            {strategy: DeadLetters{Strategy: IndividualDeadLetters, QueuePrefix: new(""), QueueSuffix: ".dead"}, to: "q", want: "q.dead"},
		"may go by durable subscriber": {strategy: DeadLetters{Strategy: IndividualDeadLetters, PerDurableSubscriber: true}, to: "topic://t", want: "ActiveMQ.DLQ.Topic.t.c/1:s"},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, Rules{Policies: []Policy{{DeadLetters: tc.strategy}}}, func(r *rig) {
				c, m, request := r.connectAs("c/1"), named("1"), Request{}
				m.Durable, m.Expires, m.TTL = !tc.transient, tc.expires, 1000
				if isTopic(at(tc.to)) {
					request.Durable = "s"
				}
				if !tc.expires {
					c.subscribe(tc.to, request)
				}
				r.must(c.trySend(tc.to, m))
				if !tc.expires {
					r.must(c.session.Release([]uint64{c.gets("1")[0].Tag}, broker.Poison, "bad"))
				}
				time.Sleep(time.Minute)
				if c.gets(); tc.want == "" {
					r.holds(">")
				} else {
					r.holds(tc.want, "1")
				}
			})
		})
	}
}

func TestProducersWaitOnlyForAQueueKeptInMemory(t *testing.T) {
	run(t, Rules{Policies: []Policy{
		{Address: at("waits"), MemoryBytes: 1, InMemory: true},
		{Address: at("spills"), MemoryBytes: 1},
		{Address: at("free"), MemoryBytes: 1, InMemory: true, NoFlowControl: true},
	}}, func(r *rig) {
		for _, queue := range []string{"waits", "spills", "free"} {
			if block := r.connect().send(queue, "one", "two").Client().TakeCrowding(); (block != nil) != (queue == "waits") {
				r.Errorf("%s: %v", queue, block)
			}
		}
	})
}

func TestInactiveQueuesGoOnceEmpty(t *testing.T) {
	run(t, Rules{Policies: []Policy{{Address: at("gc.>"), InactiveMillis: 1000}}}, func(r *rig) {
		c := r.connect().send("gc.full", "1")
		r.must(c.Create(at("gc.empty")))
		c.subscribe("gc.read", Request{})
		time.Sleep(5 * time.Second)
		if c.Exists(at("gc.empty")) || !c.Exists(at("gc.full")) || !c.Exists(at("gc.read")) {
			r.Error("the wrong queues were deleted")
		}
	})
}

func TestPrioritizedQueues(t *testing.T) {
	run(t, Rules{Policies: []Policy{{Address: at("ranked"), Prioritized: true}}}, func(r *rig) {
		urgent := named("urgent")
		urgent.Priority = 9
		r.must(r.connect().send("ranked,plain", "usual").trySend("ranked,plain", urgent))
		r.holds("ranked", "urgent", "usual")
		r.holds("plain", "usual", "urgent")
	})
}
