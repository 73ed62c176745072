package rocketmq

import (
	"context"
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weftmq/weft/test/harness"
)

func TestKafkaAndAMQPShareTopicsWithRocketMQ(t *testing.T) {
	s := serve(t, quick)
	s.createTopic("payments", 1)
	long := strings.Repeat("compressed ", 1000)
	s.producer().send(with(text("payments", long).WithTag("paid").WithKeys([]string{"order-1"}), "region", "north"))
	s.transactor(false).send("rollback", "commit")
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()

	kafka, err := kgo.NewClient(kgo.SeedBrokers(s.Address("kafka")), kgo.ConsumeTopics("payments"), kgo.DefaultProduceTopic("payments"))
	s.must(err)
	defer kafka.Close()
	var records []*kgo.Record
	for len(records) < 2 {
		fetches := kafka.PollFetches(ctx)
		s.must(fetches.Err())
		records = append(records, fetches.Records()...)
	}
	headers := map[string]string{}
	for _, h := range records[0].Headers {
		headers[h.Key] = string(h.Value)
	}
	s.equal("the records", []string{string(records[0].Key), headers["TAGS"], headers["region"], string(records[1].Value), string(records[0].Value)}, []string{"order-1", "paid", "north", "commit", long})

	ch := s.Channel(t)
	s.must(ch.Qos(10, 0, false))
	deliveries, err := ch.ConsumeWithContext(ctx, "payments", "", false, false, false, false, amqp.Table{"x-stream-offset": "first"})
	s.must(err)
	first, second := <-deliveries, <-deliveries
	s.equal("the deliveries", []any{first.Headers["KEYS"], first.Headers["TAGS"], first.Headers["region"], string(second.Body), string(first.Body)}, []any{"order-1", "paid", "north", "commit", long})

	s.must(kafka.ProduceSync(ctx, &kgo.Record{Key: []byte("order-2"), Value: []byte("from Kafka"), Headers: []kgo.RecordHeader{
		{Key: "TAGS", Value: []byte("paid")}, {Key: "amount", Value: []byte("20")}, {Key: "binary", Value: []byte("\x02TAGS\x01forged")},
	}}).FirstErr())
	s.must(ch.PublishWithContext(ctx, "", "payments", false, false, amqp.Publishing{Body: []byte("from AMQP"), CorrelationId: "c", Headers: amqp.Table{"TAGS": "paid", "amount": int32(30)}}))
	got := s.subscribe(subscription{group: "tagged", topic: "payments", filter: consumer.MessageSelector{Type: consumer.TAG, Expression: "paid"}}).expect(long, "from Kafka", "from AMQP")
	k, a := got["from Kafka"], got["from AMQP"]
	s.equal("the messages", []string{k.GetKeys(), k.GetProperty("amount"), k.GetProperty("binary"), a.GetProperty("amount"), a.GetProperty("correlation-id")}, []string{"order-2", "20", "", "30", "c"})
	s.subscribe(subscription{group: "large", topic: "payments", filter: consumer.MessageSelector{Type: consumer.SQL92, Expression: "amount > 25 OR KEYS = 'order-2'"}}).expect("from Kafka", "from AMQP")
}
