// Xmpp logs in as guest and sends a chat message to that user, with go-xmpp.
package main

import (
	"crypto/tls"
	"flag"
	"fmt"
	"log"

	"github.com/xmppo/go-xmpp"
)

func main() {
	address := flag.String("address", "127.0.0.1:5222", "the broker's XMPP port")
	flag.Parse()
	if err := run(*address); err != nil {
		log.Fatal(err)
	}
}

func run(address string) error {
	const user = "guest@localhost"
	client, err := xmpp.Options{
		Host: address, User: user, Password: "guest", NoTLS: true, StartTLS: true,
		// Only for a broker on this machine, whose certificate is self-signed until it is given one.
		TLSConfig: &tls.Config{InsecureSkipVerify: true},
	}.NewClient()
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()

	// A message to orders@queue.localhost would go into the queue "orders".
	if _, _, err := client.Send(xmpp.Chat{Remote: user, Type: "chat", Text: "hello over XMPP"}); err != nil {
		return err
	}
	for {
		stanza, err := client.Recv()
		if err != nil {
			return err
		}
		if chat, ok := stanza.(xmpp.Chat); ok && chat.Type == "chat" {
			fmt.Println(chat.Text)
			return nil
		}
	}
}
