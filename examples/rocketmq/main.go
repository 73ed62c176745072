// Rocketmq sends a message to a topic and consumes it in a group, with Apache's Go client.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"
)

func main() {
	address := flag.String("address", "127.0.0.1:9876", "the broker's port for RocketMQ's name server")
	flag.Parse()
	if err := run(*address); err != nil {
		log.Fatal(err)
	}
}

func run(address string) error {
	rlog.SetLogLevel("fatal")
	const topic = "hello-rocketmq" // The first send makes it.
	sender, err := rocketmq.NewProducer(producer.WithNameServer([]string{address}), producer.WithInstanceName("sender"))
	if err != nil {
		return err
	}
	if err := sender.Start(); err != nil {
		return err
	}
	defer func() { _ = sender.Shutdown() }()
	if _, err := sender.SendSync(context.Background(), primitive.NewMessage(topic, []byte("hello over RocketMQ"))); err != nil {
		return err
	}

	reader, err := rocketmq.NewPushConsumer(consumer.WithNameServer([]string{address}),
		consumer.WithGroupName("readers"), consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset))
	if err != nil {
		return err
	}
	received := make(chan string, 1)
	err = reader.Subscribe(topic, consumer.MessageSelector{}, func(_ context.Context, one ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		received <- string(one[0].Body)
		return consumer.ConsumeSuccess, nil
	})
	if err != nil {
		return err
	}
	if err := reader.Start(); err != nil {
		return err
	}
	fmt.Println(<-received)
	return reader.Shutdown()
}
