package stomp

import (
	"testing"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/policy"
)

func TestAnOperatorSeesAConnectionAndClosesIt(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect("login:ann", "passcode:secret").subscribe("/queue/q")
		seen := r.broker.Connections()[0]
		if consumers := seen.Consumers(); seen.Protocol != "STOMP 1.2" || seen.User != "ann" || len(consumers) != 1 || consumers[0].Queue != "q" {
			t.Errorf("saw %+v with %+v", seen, consumers)
		}
		seen.Close("maintenance")
		c.expect(frame{"": "ERROR", "message": "maintenance"})
	})
}

func TestAVirtualHostThatIsMadeAgainStartsEmpty(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect("client-id:me").send("/queue/q", "old").write("SEND", "destination:/queue/q", "AMQ_SCHEDULED_DELAY:1000", "|scheduled")
		r.must(r.broker.DeleteVHost("/"))
		c.expect(frame{"": "ERROR", "message": "vhost '/' is deleted"})
		r.broker.AddVHost("/")
		r.connect("client-id:me").write("SEND", "destination:/queue/q", "AMQ_SCHEDULED_DELAY:1000", "|new")
		time.Sleep(2 * time.Second)
		r.holds("/queue/q", "new")
	})
}

func TestAProducerLosesARightThatIsTakenAway(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect("login:ann", "passcode:secret").send("/topic/t", "allowed")
		r.must(r.server.opts.Users.Replace([]auth.UserSpec{{Name: "ann", Password: "secret", Permissions: map[string]auth.Permission{"/": {}}}}))
		c.write("SEND", "destination:/topic/t").expect(frame{"": "ERROR"})
	})
}

func TestAConsumerTimeoutEndsTheConnection(t *testing.T) {
	run(t, func(r *rig) {
		set, err := policy.NewSet([]policy.Policy{{Name: "p", Definition: map[string]any{"consumer-timeout": 5000}}}, nil)
		r.must(err)
		r.broker.VHost("/").SetPolicies(set)
		c := r.connect().send("/queue/q", "held").subscribe("/queue/q", "ack:client")
		c.gets("held")
		time.Sleep(8 * time.Second)
		c.expect(frame{"": "ERROR", "message": "a delivery was not acknowledged within the consumer timeout of 5000 ms"})
		r.holds("/queue/q", "held")
	})
}
