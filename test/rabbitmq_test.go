//go:build interop

package test

import (
	"testing"

	"github.com/weftmq/weft/test/harness"
)

func init() {
	brokers = append(brokers, &sharedBroker{name: "rabbitmq", start: func(_ *testing.T, dir string) (string, func(), error) {
		r, err := harness.StartRabbitMQ(dir)
		if err != nil {
			return "", nil, err
		}
		return r.AMQP, r.Close, nil
	}})
}
