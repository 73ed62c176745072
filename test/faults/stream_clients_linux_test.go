//go:build interop

package faults

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	rocketconsumer "github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func init() { rlog.SetLogLevel("fatal") }

// source is the stream that a flow's producer writes. A policy and a binding
// carry its records over the network, into the stream that has the flow's name.
func (f *flow) source() string { return f.name + "-source" }

func declareStreams(f *flow) error {
	const stream = `{"durable":true,"arguments":{"x-queue-type":"stream","x-max-length-bytes":4194304}}` // Minutes' worth.
	from, to := f.publisher.nodes[0], f.consumer.nodes[0]
	return errors.Join(
		to.api(http.MethodPut, "queues/%2F/"+f.name, stream),
		to.api(http.MethodPost, "bindings/%2F/e/amq.topic/q/"+f.name, fmt.Sprintf(`{"routing_key":%q}`, f.source())),
		from.api(http.MethodPut, "queues/%2F/"+f.source(), stream),
		from.api(http.MethodPut, "policies/%2F/"+f.name, fmt.Sprintf(`{"pattern":"^%s$","apply-to":"streams","definition":{"publish-exchange":"amq.topic"}}`, f.source())))
}

// trim deletes the records of a flow's streams.
func (f *flow) trim() error {
	if !f.protocol.streams {
		return nil
	}
	return errors.Join(deleteRecords(f.publisher.nodes, f.source()), deleteRecords(f.consumer.nodes, f.name))
}

func deleteRecords(nodes []*node, stream string) error {
	client, err := newKafkaClient(nodes)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), answerLimit)
	defer cancel()
	var all kadm.Offsets
	all.AddOffset(stream, 0, -1, -1)
	deleted, err := kadm.NewClient(client).DeleteRecords(ctx, all)
	return errors.Join(err, deleted.Error())
}

func listeners(nodes []*node, protocol string) (addresses []string) {
	for _, n := range nodes {
		addresses = append(addresses, n.listener(protocol))
	}
	return addresses
}

func newKafkaClient(nodes []*node, options ...kgo.Opt) (*kgo.Client, error) {
	const soon = 100 * time.Millisecond
	return kgo.NewClient(append(options, kgo.SeedBrokers(listeners(nodes, "kafka")...), kgo.ProducerLinger(0), kgo.MetadataMinAge(soon),
		kgo.RetryBackoffFn(func(int) time.Duration { return soon }), kgo.RequestTimeoutOverhead(time.Second))...)
}

// publishKafka's producer is idempotent, and retries by itself.
func publishKafka(ctx context.Context, c *connection) error {
	client, err := newKafkaClient(c.sender.nodes)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, client.Close) // Nothing else stops a retry.
	return c.sendAll(ctx, func(body []byte) error {
		return client.ProduceSync(ctx, &kgo.Record{Topic: c.source(), Value: body}).FirstErr()
	})
}

// consumeKafka goes on from its group's committed offset.
func consumeKafka(ctx context.Context, c *connection) error {
	client, err := newKafkaClient(c.consumer.nodes, kgo.WithContext(ctx), kgo.ConsumerGroup(c.name), kgo.ConsumeTopics(c.name), kgo.InstanceID(c.name),
		kgo.FetchMaxWait(500*time.Millisecond), kgo.AutoCommitInterval(200*time.Millisecond), kgo.SessionTimeout(3*time.Second), kgo.HeartbeatInterval(500*time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()
	for c.watchdog.Stop(); ctx.Err() == nil; {
		fetches := client.PollFetches(ctx)
		fetches.EachRecord(func(r *kgo.Record) { c.receiveAt(r.Offset, r.Value) })
		err = fetches.Err()
	}
	return err
}

// RocketMQ's client asks for routes only every 30 s, so each connection is a new instance.
func publishRocketMQ(ctx context.Context, c *connection) error {
	p, err := rocketmq.NewProducer(producer.WithNameServer([]string{c.node.listener("rocketmq")}), producer.WithGroupName(c.name),
		producer.WithInstanceName(rand.Text()), producer.WithRetry(0), producer.WithSendMsgTimeout(time.Second))
	if err != nil {
		return err
	}
	defer func() { _ = p.Shutdown() }()
	if err := p.Start(); err != nil {
		return err
	}
	return c.sendAll(ctx, func(body []byte) error {
		result, err := p.SendSync(ctx, primitive.NewMessage(c.source(), body))
		if err == nil && result.Status != primitive.SendOK {
			return errRefused
		}
		return err
	})
}

// hangUpOnRocketMQ ends the connections that its client leaves open in this process
// after Shutdown, such as each to a name server. A broker keeps those for 2 minutes.
func hangUpOnRocketMQ() {
	files, _ := os.ReadDir("/proc/self/fd") // If this fails, they will show as a leak.
	for _, file := range files {
		number, _ := strconv.Atoi(file.Name())
		peer, _ := syscall.Getpeername(number)
		if address, ok := peer.(*syscall.SockaddrInet4); ok && strconv.Itoa(address.Port) == ports["rocketmq"] {
			_ = syscall.Shutdown(number, syscall.SHUT_RDWR)
		}
	}
}

// consumeRocketMQ goes on from its group's offset. The client tells of no lost connection, so silence ends it.
func consumeRocketMQ(ctx context.Context, c *connection) error {
	puller, err := rocketconsumer.NewPullConsumer(rocketconsumer.WithNameServer([]string{c.node.listener("rocketmq")}), rocketconsumer.WithGroupName(c.name),
		rocketconsumer.WithInstance(rand.Text()), rocketconsumer.WithConsumeFromWhere(rocketconsumer.ConsumeFromFirstOffset))
	if err != nil {
		return err
	} else if err := puller.Subscribe(c.name, rocketconsumer.MessageSelector{}); err != nil {
		return err
	}
	defer func() { _ = puller.Shutdown() }()
	err = puller.Start()
	for c.watchdog.Stop(); err == nil; {
		var pulled *rocketconsumer.ConsumeRequest
		if pulled, err = puller.Poll(ctx, time.Second); err == nil {
			for _, m := range pulled.GetMsgList() {
				c.receiveAt(m.QueueOffset, m.Body)
			}
			puller.ACK(ctx, pulled, rocketconsumer.ConsumeSuccess)
		}
	}
	return err
}
