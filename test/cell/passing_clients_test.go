package cell_test

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	"github.com/coder/websocket"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/protocol/openwire"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
)

// speaker is a client of one protocol. It logs in as guest over a socket that it is given.
type speaker struct {
	name, listener string
	login          func(ctx context.Context, socket net.Conn) (visit, error)
}

// visit is a connection that has logged in.
type visit struct {
	// echo sends a persistent message to a new queue, and returns what it then consumes there.
	echo func(body string) (string, error)
	// ended waits for the broker to end the connection, and returns what it said.
	ended func() error
}

var speakers = []speaker{
	{"AMQP 0-9-1", "auto", speakAMQP},
	{"AMQP 1.0", "auto", speakAMQP10},
	{"OpenWire", "auto", speakOpenWire},
	{"STOMP", "auto", speakSTOMP},
	{"STOMP in WebSocket", "websocket", inWebSocket("v12.stomp", speakSTOMP)},
	{"AMQP 1.0 in WebSocket", "websocket", inWebSocket("amqp", speakAMQP10)},
}

func openAMQP(socket net.Conn) (*amqp.Connection, error) {
	return amqp.Open(socket, amqp.Config{SASL: []amqp.Authentication{&amqp.PlainAuth{Username: "guest", Password: "guest"}}, Vhost: "/"})
}

func speakAMQP(ctx context.Context, socket net.Conn) (visit, error) {
	conn, err := openAMQP(socket)
	if err != nil {
		return visit{}, err
	}
	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	return visit{ended: func() error { return fmt.Errorf("%w", <-closed) }, echo: func(body string) (string, error) {
		ch, err := conn.Channel()
		if err != nil {
			return "", err
		}
		queue := rand.Text()
		if _, err := ch.QueueDeclare(queue, true, false, false, false, nil); err != nil {
			return "", err
		}
		if err := ch.PublishWithContext(ctx, "", queue, false, false, amqp.Publishing{Body: []byte(body), DeliveryMode: amqp.Persistent}); err != nil {
			return "", err
		}
		deliveries, err := ch.Consume(queue, "", true, false, false, false, nil)
		if err != nil {
			return "", err
		}
		if d, ok := <-deliveries; ok {
			return string(d.Body), nil
		}
		return "", amqp.ErrClosed
	}}, nil
}

func speakAMQP10(ctx context.Context, socket net.Conn) (visit, error) {
	conn, err := amqp10.NewConn(ctx, socket, &amqp10.ConnOptions{SASLType: amqp10.SASLTypePlain("guest", "guest"), HostName: "localhost"})
	if err != nil {
		return visit{}, err
	}
	ended := func() error { <-conn.Done(); return conn.Err() }
	session, err := conn.NewSession(ctx, nil) // This client takes any open for a success.
	if err != nil {
		return visit{}, errors.Join(err, ended())
	}
	return visit{ended: ended, echo: func(body string) (string, error) {
		queue := rand.Text()
		sender, err := session.NewSender(ctx, queue, &amqp10.SenderOptions{TargetCapabilities: []string{"queue"}})
		if err != nil {
			return "", err
		}
		if err := sender.Send(ctx, &amqp10.Message{Header: &amqp10.MessageHeader{Durable: true}, Data: [][]byte{[]byte(body)}}, nil); err != nil {
			return "", err
		}
		receiver, err := session.NewReceiver(ctx, queue, &amqp10.ReceiverOptions{SourceCapabilities: []string{"queue"}})
		if err != nil {
			return "", err
		}
		m, err := receiver.Receive(ctx, nil)
		if err != nil {
			return "", err
		}
		return string(m.GetData()), nil
	}}, nil
}

func speakOpenWire(ctx context.Context, socket net.Conn) (visit, error) {
	conn, err := openwire.Negotiate(ctx, socket, nil, wire.Offer{Format: wire.Format{Version: wire.MaxVersion, Tight: true}, MaxInactivity: time.Minute})
	if err != nil {
		return visit{}, err
	}
	await := func(want wire.Type) (wire.Command, error) {
		for {
			switch command, err := conn.Read(); command := command.(type) {
			case nil:
				return nil, err
			case *wire.ExceptionResponse:
				return nil, command.Exception
			case *wire.ConnectionError:
				return nil, command.Exception
			default:
				if command.Type() == want {
					return command, nil
				}
			}
		}
	}
	id := rand.Text()
	conn.Send(&wire.ConnectionInfo{Header: wire.Header{ResponseRequired: true}, ConnectionID: wire.ConnectionID{Value: id}, UserName: "guest", Password: "guest"})
	_, err = await(wire.TypeResponse)
	return visit{ended: func() error { _, err := await(wire.TypeShutdownInfo); return err }, echo: func(body string) (string, error) {
		queue, producer := wire.Destination{Kind: wire.Queue, Name: id}, wire.ProducerID{ConnectionID: id, SessionID: 1, Value: 1}
		conn.Send(&wire.ProducerInfo{ProducerID: producer})
		conn.Send(&wire.Message{
			Kind: wire.BytesMessage, ProducerID: producer, MessageID: wire.MessageID{ProducerID: producer, ProducerSequenceID: 1},
			Destination: queue, Persistent: true, Content: []byte(body),
		})
		conn.Send(&wire.ConsumerInfo{ConsumerID: wire.ConsumerID{ConnectionID: id, SessionID: 1, Value: 1}, Destination: queue, PrefetchSize: 1})
		dispatch, err := await(wire.TypeMessageDispatch)
		if err != nil {
			return "", err
		}
		return string(dispatch.(*wire.MessageDispatch).Message.Content), nil
	}}, err
}

func speakSTOMP(_ context.Context, socket net.Conn) (visit, error) {
	frames := bufio.NewReader(socket)
	exchange := func(sent, want string) (string, error) {
		if sent != "" {
			if _, err := io.WriteString(socket, sent); err != nil {
				return "", err
			}
		}
		frame, err := frames.ReadString(0)
		head, body, _ := strings.Cut(strings.TrimSuffix(frame, "\x00"), "\n\n")
		if err == nil && !strings.HasPrefix(strings.TrimSpace(head), want) {
			err = errors.New(body)
		}
		return body, err
	}
	_, err := exchange("CONNECT\naccept-version:1.2\nlogin:guest\npasscode:guest\n\n\x00", "CONNECTED")
	return visit{ended: func() error { _, err := exchange("", "nothing"); return err }, echo: func(body string) (string, error) {
		to := "destination:/queue/" + rand.Text()
		return exchange("SEND\npersistent:true\n"+to+"\n\n"+body+"\x00SUBSCRIBE\nid:1\n"+to+"\n\n\x00", "MESSAGE")
	}}, err
}

// mixedMessages reads text and binary messages as one stream.
type mixedMessages struct {
	net.Conn
	read func() ([]byte, error)
	rest []byte
}

func (m *mixedMessages) Read(b []byte) (n int, err error) {
	for len(m.rest) == 0 && err == nil {
		m.rest, err = m.read()
	}
	n = copy(b, m.rest)
	m.rest = m.rest[n:]
	return n, err
}

func inWebSocket(subprotocol string, login func(context.Context, net.Conn) (visit, error)) func(context.Context, net.Conn) (visit, error) {
	return func(ctx context.Context, socket net.Conn) (visit, error) {
		client := &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return socket, nil }}}
		ws, _, err := websocket.Dial(ctx, "ws://localhost/ws", &websocket.DialOptions{HTTPClient: client, Subprotocols: []string{subprotocol}}) //nolint:bodyclose // The library does.
		if err != nil {
			return visit{}, err
		}
		return login(ctx, &mixedMessages{Conn: websocket.NetConn(ctx, ws, websocket.MessageBinary), read: func() ([]byte, error) {
			_, message, err := ws.Read(ctx)
			return message, err
		}})
	}
}
