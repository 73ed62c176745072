package broker_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/policy"
)

type definition = map[string]any

// govern gives one policy, or none, to what is named "q" or "x". Time passes on both sides of the change.
func (r *rig) govern(d definition) {
	r.t.Helper()
	var policies []policy.Policy
	if d != nil {
		policies = append(policies, policy.Policy{Name: "p", Pattern: "^[qx]$", Definition: d})
	}
	set, err := policy.NewSet(policies, nil)
	must(r.t, err)
	time.Sleep(time.Millisecond)
	r.VHost("/").SetPolicies(set)
	synctest.Wait()
}

func (r *rig) restartUnder(d definition) {
	r.close()
	r.open()
	r.govern(d)
	r.Start()
	synctest.Wait()
}

func (p *peer) fill(queue string, from, to int) (accepted int) {
	var messages []*message.Message
	for id := from; id < to; id++ {
		messages = append(messages, durable(queue, id, 0))
	}
	return p.send(messages...)
}

func TestLengthLimitsOfArgumentsAndPolicies(t *testing.T) {
	for _, tc := range []struct {
		name     string
		args     message.Table
		policy   definition
		accepted int
		left     []int
	}{
		{"the policy is lower", message.Table{"x-max-length": 3}, definition{"max-length": 2}, 4, []int{2, 3}},
		{"the argument is lower", message.Table{"x-max-length": 1}, definition{"max-length": 2}, 4, []int{3}},
		{"bytes", nil, definition{"max-length-bytes": 40}, 4, []int{2, 3}},
		{"the policy refuses", message.Table{"x-max-length": 2}, definition{"overflow": "reject-publish"}, 2, []int{0, 1}},
		{"a classic queue keeps its overflow", message.Table{"x-overflow": "drop-head"}, definition{"max-length": 1, "overflow": "reject-publish"}, 4, []int{3}},
		{"a quorum queue does not", message.Table{"x-overflow": "drop-head", "x-queue-type": "quorum"}, definition{"max-length": 1, "overflow": "reject-publish"}, 1, []int{0}},
		{"a key for quorum queues passes over a classic one", nil, definition{"max-length": 1, "delivery-limit": 1}, 4, []int{0, 1, 2, 3}},
	} {
		for _, early := range []bool{true, false} {
			t.Run(fmt.Sprint(tc.name, "/policy first: ", early), func(t *testing.T) {
				inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
					p := r.connect()
					if early {
						r.govern(tc.policy)
					}
					p.declare("q", tc.args)
					r.govern(tc.policy)
					want(t, "accepted", p.fill("q", 0, 4), tc.accepted)
					wantIDs(t, p.empty("q"), tc.left...)
				})
			})
		}
	}
}

func TestALowerLengthLimitDeadLettersTheBacklogInOrderAndRemovalRestoresTheArguments(t *testing.T) {
	const backlog = 5000
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p := r.connect()
		p.declare("dead", nil)
		p.declare("q", message.Table{"x-max-length": backlog})
		p.fill("q", 0, backlog)
		r.govern(definition{"max-length": 2, "dead-letter-exchange": "", "dead-letter-routing-key": "dead"})
		time.Sleep(time.Second)
		dead := p.empty("dead")
		want(t, "dead letters", len(dead), backlog-2)
		for id, d := range dead {
			want(t, "dead letter", idOf(d.Message), id)
		}
		wantIDs(t, p.empty("q"), backlog-2, backlog-1)

		r.govern(nil)
		p.fill("q", 0, backlog+1)
		want(t, "ready", len(p.empty("q")), backlog)
		r.wantNothingHeld()
	})
}

func TestALimitThatFellBetweenRunsAppliesAtTheStart(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p := r.connect()
		p.declare("q", nil)
		p.fill("q", 0, 3)
		r.restartUnder(definition{"max-length": 1})
		wantIDs(t, r.connect().empty("q"), 2)
	})
}

func TestAMessageKeepsTheTimeToLiveThatItArrivedUnder(t *testing.T) {
	short, long := definition{"message-ttl": 1000}, definition{"message-ttl": 60_000}
	for _, tc := range []struct {
		name          string
		before, after definition
		left          []int
	}{
		{"set", nil, short, []int{0}},
		{"lowered", long, short, []int{0}},
		{"raised", short, long, []int{1}},
		{"removed", short, nil, []int{1}},
		{"unchanged", short, short, nil},
	} {
		for _, when := range []string{"live", "before a restart", "between runs"} {
			t.Run(tc.name+" "+when, func(t *testing.T) {
				inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
					r.govern(tc.before)
					p := r.connect()
					p.declare("q", nil)
					p.fill("q", 0, 1)
					if when == "between runs" {
						r.restartUnder(tc.after)
					} else {
						r.govern(tc.after)
					}
					r.connect().fill("q", 1, 2)
					if when == "before a restart" {
						r.restartUnder(tc.after)
					}
					time.Sleep(2 * time.Second)
					wantIDs(t, r.connect().empty("q"), tc.left...)
				})
			})
		}
	}
}

func TestManyChangesOfTheTimeToLiveExpireNothingEarly(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p := r.connect()
		p.declare("q", nil)
		p.fill("q", 0, 1)
		for millis := range 40 {
			r.govern(definition{"message-ttl": millis})
		}
		time.Sleep(time.Hour)
		wantIDs(t, p.empty("q"), 0)
	})
}

func TestAPolicyMakesAQueueExpireUntilItIsRemoved(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p := r.connect()
		p.declare("q", nil)
		r.govern(definition{"expires": 1000})
		r.govern(nil)
		time.Sleep(time.Minute)
		r.govern(definition{"expires": 1000})
		time.Sleep(999 * time.Millisecond)
		want(t, "there just before", p.client.QueueExists("q"), true)
		time.Sleep(2 * time.Millisecond)
		want(t, "there just after", p.client.QueueExists("q"), false)
	})
}

func TestDeliveryLimitsOfAQuorumQueue(t *testing.T) {
	const never = 50
	for _, tc := range []struct{ argument, policy, deliveries any }{
		{nil, nil, 21}, {30, nil, 31}, {-1, nil, never}, {nil, 30, 31}, {nil, -1, never}, {5, 2, 3}, {2, 5, 3}, {-1, 2, 3}, {2, -1, 3},
	} {
		inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
			p, args := r.connect(), message.Table{"x-queue-type": "quorum"}
			if tc.argument != nil {
				args["x-delivery-limit"] = tc.argument
			}
			if p.declare("q", args); tc.policy != nil {
				r.govern(definition{"delivery-limit": tc.policy})
			}
			p.fill("q", 0, 1)
			deliveries := 0
			for d, found := p.get("q", false); found && deliveries < never; d, found = p.get("q", false) {
				deliveries++
				must(t, p.Reject(d.Tag, false, true))
			}
			want(t, fmt.Sprint("deliveries for ", tc), deliveries, tc.deliveries.(int))
		})
	}
}

func TestAPolicyGivesAnExchangeAnAlternateAndWatchersHearOfIt(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p := r.connect()
		p.declare("lost", nil)
		must(t, p.client.DeclareExchange(broker.ExchangeSpec{Name: "x", Type: "direct"}))
		must(t, p.client.Bind(broker.Binding{Source: "amq.fanout", Target: broker.Target{Name: "lost"}}))
		var heard []string
		defer r.VHost("/").Watch(func(e broker.Event) {
			if e.Kind == broker.PolicyChanged {
				heard = append(heard, e.Exchange.Name+":"+e.Policy.Policy)
			}
		})()
		alternate := definition{"alternate-exchange": "amq.fanout"}
		for id, d := range []definition{nil, alternate, alternate, nil} {
			r.govern(d)
			m := durable("key", id, 0)
			m.Exchange = "x"
			p.send(m)
		}
		wantIDs(t, p.empty("lost"), 1, 2)
		want(t, "events", fmt.Sprint(heard), "[x:p x:]")
	})
}

func TestNoPolicyGovernsScheduledMessages(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		set, err := policy.NewSet([]policy.Policy{{Name: "all", Definition: definition{"max-length": 0}}}, nil)
		must(t, err)
		r.VHost("/").SetPolicies(set)
		p, name := r.connect(), broker.SchedulerPrefix+"here"
		_, err = p.client.DeclareQueue(broker.QueueSpec{Name: name})
		wantRefusal(t, err, "reserved prefix")
		_, err = p.client.DeclareSubscription(broker.QueueSpec{Name: name, Durable: true}, nil)
		must(t, err)
		p.fill(name, 0, 1)
		wantIDs(t, p.empty(name), 0)
	})
}

func BenchmarkSetPolicies(b *testing.B) {
	r := &rig{t: b, dir: b.TempDir()}
	r.open()
	defer r.close()
	queues := make([]broker.QueueSpec, 10_000)
	for i := range queues {
		queues[i] = broker.QueueSpec{Name: fmt.Sprintf("team-%d.jobs.%d", i%100, i), Durable: true}
	}
	must(b, r.Import([]broker.Topology{{VHost: "/", Queues: queues}}, nil))
	r.Start()
	for round := 0; b.Loop(); round++ {
		policies := make([]policy.Policy, 100)
		for i := range policies {
			policies[i] = policy.Policy{Name: fmt.Sprint(i), Pattern: fmt.Sprintf(`^team-%d\..*`, i), Definition: definition{"max-length": round}}
		}
		set, err := policy.NewSet(policies, nil)
		must(b, err)
		r.VHost("/").SetPolicies(set)
	}
}
