package protocols

import (
	"context"
	"testing"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"

	"github.com/weftmq/weft/test/harness"
)

func init() { rlog.SetLogLevel("fatal") }

type rocketMQClient struct {
	ctx      context.Context
	t        *testing.T
	weft     *harness.Weft
	producer rocketmq.Producer
	arrivals chan<- note
}

func dialRocketMQ(t *testing.T, w *harness.Weft, arrivals chan<- note) (client, error) {
	name := unique("producer")
	p, err := rocketmq.NewProducer(producer.WithNameServer([]string{w.Address("rocketmq")}), producer.WithGroupName(name),
		producer.WithInstanceName(name), producer.WithRetry(0), producer.WithSendMsgTimeout(harness.Patience))
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = p.Shutdown() })
	return overStreams(t, w, &rocketMQClient{patiently(t), t, w, p, arrivals}), p.Start()
}

// create makes a topic of one queue, so that all its messages are in order.
func (c *rocketMQClient) create(stream string) error {
	c.weft.API(c.t, "PUT", "queues/%2F/"+stream, `{"durable":true,"arguments":{"x-queue-type":"stream"}}`, nil)
	return nil
}

func (c *rocketMQClient) consume(stream string) error {
	name := unique("consumer")
	puller, err := consumer.NewPullConsumer(consumer.WithNameServer([]string{c.weft.Address("rocketmq")}), consumer.WithGroupName(name),
		consumer.WithInstance(name), consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset))
	if err != nil {
		return err
	} else if err := puller.Subscribe(stream, consumer.MessageSelector{}); err != nil {
		return err
	} else if err := puller.Start(); err != nil {
		return err
	}
	c.t.Cleanup(func() { _ = puller.Shutdown() })
	go func() {
		for c.ctx.Err() == nil {
			if pulled, err := puller.Poll(c.ctx, harness.Patience); err == nil {
				for _, m := range pulled.GetMsgList() {
					c.arrivals <- fromRecord(m.Body, m.GetProperties())
				}
			}
		}
	}()
	return nil
}

func (c *rocketMQClient) produce(stream, key string, body []byte, headers map[string]string) error {
	m := primitive.NewMessage(stream, body)
	m.WithProperties(headers)
	_, err := c.producer.SendSync(c.ctx, m.WithKeys([]string{key}))
	return err
}
