// Amqp091 sends a confirmed message through a durable queue, with RabbitMQ's Go client.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"

	amqp "github.com/rabbitmq/amqp091-go"
)

func main() {
	address := flag.String("address", "127.0.0.1:5672", "the broker's AMQP port")
	flag.Parse()
	if err := run(*address); err != nil {
		log.Fatal(err)
	}
}

func run(address string) error {
	conn, err := amqp.Dial("amqp://guest:guest@" + address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	const queue, durable = "hello.amqp091", true
	if _, err := ch.QueueDeclare(queue, durable, false, false, false, nil); err != nil {
		return err
	}

	if err := ch.Confirm(false); err != nil {
		return err
	}
	message := amqp.Publishing{Body: []byte("hello over AMQP 0-9-1"), DeliveryMode: amqp.Persistent}
	confirm, err := ch.PublishWithDeferredConfirm("", queue, false, false, message)
	if err != nil {
		return err
	}
	if !confirm.Wait() { // True once the message is on disk.
		return errors.New("the broker did not confirm the message")
	}

	deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	delivery, open := <-deliveries
	if !open {
		return errors.New("the channel was closed")
	}
	fmt.Println(string(delivery.Body))
	return delivery.Ack(false)
}
