package protocols

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weftmq/weft/test/harness"
)

type kafkaClient struct {
	ctx      context.Context
	conn     *kgo.Client
	arrivals chan<- note
}

func dialKafka(t *testing.T, w *harness.Weft, arrivals chan<- note) (client, error) {
	conn, err := kgo.NewClient(kgo.SeedBrokers(w.Address("kafka")), kgo.ProducerLinger(0), kgo.MetadataMinAge(10*time.Millisecond))
	if err != nil {
		return nil, err
	}
	t.Cleanup(conn.Close)
	return overStreams(t, w, &kafkaClient{patiently(t), conn, arrivals}), nil
}

func (c *kafkaClient) create(stream string) error {
	_, err := kadm.NewClient(c.conn).CreateTopic(c.ctx, 1, 1, nil, stream)
	return err
}

func (c *kafkaClient) consume(stream string) error {
	c.conn.AddConsumeTopics(stream)
	go func() {
		for c.ctx.Err() == nil {
			fetches := c.conn.PollFetches(c.ctx)
			if fetches.IsClientClosed() {
				return
			}
			fetches.EachRecord(func(r *kgo.Record) {
				headers := map[string]string{}
				for _, h := range r.Headers {
					headers[h.Key] = string(h.Value)
				}
				c.arrivals <- fromRecord(r.Value, headers)
			})
		}
	}()
	return nil
}

func (c *kafkaClient) produce(stream, key string, body []byte, headers map[string]string) error {
	r := &kgo.Record{Topic: stream, Key: []byte(key), Value: body}
	for name, value := range headers {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
	}
	return c.conn.ProduceSync(c.ctx, r).FirstErr()
}
