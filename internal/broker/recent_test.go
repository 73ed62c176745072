package broker_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
)

func TestRememberedRoutesFollowEachChange(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p, random := r.connect(), rand.New(rand.NewPCG(4, 8))
		queues, exchanges := []string{"a", "b", "c", "d", "e", "f"}, []string{message.TopicExchange, "amq.direct"}
		for _, name := range queues {
			p.declare(name, nil)
		}
		var crowd []broker.Binding
		for n := range 10_000 {
			crowd = append(crowd, broker.Binding{Source: message.TopicExchange, Key: fmt.Sprint("unused.", n)})
		}
		must(t, p.client.Rebind("a", nil, crowd))
		bound := map[[3]string]bool{}
		for n := range 600 {
			exchange, key := exchanges[random.IntN(2)], fmt.Sprint(random.IntN(2))
			if n%6 == 0 {
				id := [3]string{exchange, key, queues[random.IntN(len(queues))]}
				b, change := broker.Binding{Source: exchange, Key: key, Target: broker.Target{Name: id[2]}}, p.client.Unbind
				if bound[id] = random.IntN(3) > 0; bound[id] {
					change = p.client.Bind
				}
				must(t, change(b))
			}
			m := transient(key, n, 8)
			m.Exchange = exchange
			p.send(m)
			for _, name := range queues {
				_, found := p.get(name, true)
				want(t, fmt.Sprintf("message %d in %s", n, name), found, bound[[3]string{exchange, key, name}])
			}
		}
	})
}
