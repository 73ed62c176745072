// Embedded runs a broker inside itself, as a test might, and passes a message through it.
package main

import (
	"errors"
	"fmt"
	"log"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft"
)

func main() {
	broker, err := weft.Start(weft.Options{}) // Free ports, and data that lasts until Close.
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(broker.URL()), broker.Close()); err != nil {
		log.Fatal(err)
	}
}

func run(url string) error {
	conn, err := amqp.Dial(url)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	const durable, autoAck = true, true
	if _, err := ch.QueueDeclare("hello", durable, false, false, false, nil); err != nil {
		return err
	}
	deliveries, err := ch.Consume("hello", "", autoAck, false, false, false, nil)
	if err != nil {
		return err
	}
	if err := ch.Publish("", "hello", false, false, amqp.Publishing{Body: []byte("hello from inside")}); err != nil {
		return err
	}
	fmt.Println(string((<-deliveries).Body))
	return nil
}
