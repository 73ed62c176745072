// Mqtt publishes at QoS 1 to a topic that it subscribes to, with Eclipse Paho.
package main

import (
	"flag"
	"fmt"
	"log"

	mqtt "github.com/eclipse/paho.mqtt.golang"
)

func main() {
	address := flag.String("address", "127.0.0.1:1883", "the broker's MQTT port")
	flag.Parse()
	if err := run(*address); err != nil {
		log.Fatal(err)
	}
}

func run(address string) error {
	client := mqtt.NewClient(mqtt.NewClientOptions().AddBroker("tcp://" + address).SetUsername("guest").SetPassword("guest"))
	if err := await(client.Connect()); err != nil {
		return err
	}
	defer client.Disconnect(250)

	const atLeastOnce, retained = 1, false
	received := make(chan mqtt.Message, 1)
	if err := await(client.Subscribe("hello/+", atLeastOnce, func(_ mqtt.Client, m mqtt.Message) { received <- m })); err != nil {
		return err
	}
	// The other protocols know this topic as hello.mqtt.
	if err := await(client.Publish("hello/mqtt", atLeastOnce, retained, "hello over MQTT")); err != nil {
		return err
	}
	fmt.Println(string((<-received).Payload()))
	return nil
}

func await(token mqtt.Token) error {
	token.Wait()
	return token.Error()
}
