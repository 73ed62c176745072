// Kafka appends a record to a topic and reads it in a consumer group, with franz-go.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	address := flag.String("address", "127.0.0.1:9092", "the broker's Kafka port")
	flag.Parse()
	if err := run(*address); err != nil {
		log.Fatal(err)
	}
}

func run(address string) error {
	ctx := context.Background()
	const topic = "hello.kafka"
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.AllowAutoTopicCreation(), kgo.ConsumerGroup("readers"), kgo.ConsumeTopics(topic))
	if err != nil {
		return err
	}
	defer client.Close()

	record := &kgo.Record{Topic: topic, Value: []byte("hello over Kafka")}
	if err := client.ProduceSync(ctx, record).FirstErr(); err != nil { // It returns once the record is on disk.
		return err
	}

	fetches := client.PollFetches(ctx)
	if err := fetches.Err(); err != nil {
		return err
	}
	fetches.EachRecord(func(r *kgo.Record) { fmt.Println(string(r.Value)) })
	return client.CommitUncommittedOffsets(ctx) // The next run starts after these.
}
