// Amqp10 sends a durable message through a queue, with Azure's AMQP 1.0 client.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/Azure/go-amqp"
)

func main() {
	address := flag.String("address", "127.0.0.1:5672", "the broker's AMQP port")
	flag.Parse()
	if err := run(*address); err != nil {
		log.Fatal(err)
	}
}

func run(address string) error {
	ctx := context.Background()
	conn, err := amqp.Dial(ctx, "amqp://guest:guest@"+address, nil)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	session, err := conn.NewSession(ctx, nil)
	if err != nil {
		return err
	}

	const queue = "hello.amqp10" // It is made on first use.
	sender, err := session.NewSender(ctx, queue, nil)
	if err != nil {
		return err
	}
	message := amqp.NewMessage([]byte("hello over AMQP 1.0"))
	message.Header = &amqp.MessageHeader{Durable: true}
	if err := sender.Send(ctx, message, nil); err != nil { // It returns once the message is on disk.
		return err
	}

	receiver, err := session.NewReceiver(ctx, queue, nil)
	if err != nil {
		return err
	}
	received, err := receiver.Receive(ctx, nil)
	if err != nil {
		return err
	}
	fmt.Println(string(received.GetData()))
	return receiver.AcceptMessage(ctx, received)
}
