//go:build interop

package api

import (
	"testing"

	"github.com/weftmq/weft/test/harness"
)

func TestRabbitMQAgrees(t *testing.T) {
	r := must(harness.StartRabbitMQ(t.TempDir(), "rabbitmq_federation_management", "rabbitmq_shovel_management"))(t)
	t.Cleanup(r.Close)
	s := site{t: t, http: r.HTTP, amqp: r.AMQP, user: "guest", rabbitMQ: true}
	for name, test := range clientTests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(s.in(t), enter(s.in(t), name))
		})
	}
	t.Run("access", func(t *testing.T) { testAccess(s.in(t)) })
}
