package weft_test

import (
	"fmt"
	"log"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft"
)

func Example() {
	broker, err := weft.Start(weft.Options{})
	check(err)
	defer func() { check(broker.Close()) }()

	conn, err := amqp.Dial(broker.URL())
	check(err)
	defer func() { check(conn.Close()) }()
	ch, err := conn.Channel()
	check(err)
	_, err = ch.QueueDeclare("greetings", true, false, false, false, nil)
	check(err)
	deliveries, err := ch.Consume("greetings", "", true, false, false, false, nil)
	check(err)
	check(ch.Publish("", "greetings", false, false, amqp.Publishing{Body: []byte("hello")}))

	fmt.Println(string((<-deliveries).Body))
	// Output: hello
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
