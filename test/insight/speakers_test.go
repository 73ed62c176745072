package insight_test

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"testing"

	amqp10 "github.com/Azure/go-amqp"
	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weftmq/weft/internal/protocol/openwire"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
	"github.com/weftmq/weft/test/harness"
)

// speaker is a client of one protocol, which uses the topic news and the header traceparent.
type speaker struct {
	protocol string // As the broker names it.
	// listen returns once it has subscribed.
	listen func(s site, heard chan<- string)
	say    func(s site, traceparent string)
}

var speakers = []speaker{
	{"AMQP 0-9-1", listenAMQP, func(s site, traceparent string) {
		s.connect().publish("amq.topic", "news", amqp.Publishing{Headers: amqp.Table{"traceparent": traceparent}})
	}},
	{"AMQP 1.0", listenAMQP10, sayAMQP10},
	{"STOMP 1.2", listenSTOMP, saySTOMP},
	{"OpenWire", listenOpenWire, sayOpenWire},
	{"MQTT 5", listenMQTT, sayMQTT},
	{"XMPP", listenXMPP, sayXMPP},
	{"Kafka", listenKafka, sayKafka},
}

func servePolyglot(t *testing.T, name string) site {
	options := harness.Options{Name: name, Listen: []string{"stomp", "openwire", "mqtt", "xmpp", "kafka"}, Config: "[xmpp]\nrequire_tls = false"}
	return site{harness.Serve(t, options), t, "guest"}
}

func (s site) dial(listener string) net.Conn {
	s.t.Helper()
	conn, err := net.Dial("tcp", s.Address(listener))
	must(s.t, err)
	context.AfterFunc(s.t.Context(), func() { _ = conn.Close() })
	return conn
}

func listenAMQP(s site, heard chan<- string) {
	c := s.connect().declare("amqp-news", nil)
	must(s.t, c.QueueBind("amqp-news", "news", "amq.topic", false, nil))
	deliveries := c.consume("amqp-news", 0)
	go func() {
		for d := range deliveries {
			heard <- fmt.Sprint(d.Headers["traceparent"])
			_ = d.Ack(false) // The trace shows whether it did.
		}
	}()
}

func (s site) openAMQP10() *amqp10.Session {
	conn, err := amqp10.Dial(s.t.Context(), "amqp://guest:guest@"+s.AMQP, nil)
	must(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	session, err := conn.NewSession(s.t.Context(), nil)
	must(s.t, err)
	return session
}

func listenAMQP10(s site, heard chan<- string) {
	receiver, err := s.openAMQP10().NewReceiver(s.t.Context(), "topic://news", &amqp10.ReceiverOptions{Credit: 100})
	must(s.t, err)
	go func() {
		for {
			m, err := receiver.Receive(s.t.Context(), nil)
			if err != nil || receiver.AcceptMessage(s.t.Context(), m) != nil {
				return
			}
			heard <- fmt.Sprint(m.ApplicationProperties["traceparent"])
		}
	}()
}

func sayAMQP10(s site, traceparent string) {
	sender, err := s.openAMQP10().NewSender(s.t.Context(), "topic://news", nil)
	must(s.t, err)
	must(s.t, sender.Send(s.t.Context(), &amqp10.Message{Data: [][]byte{{'x'}}, ApplicationProperties: map[string]any{"traceparent": traceparent}}, nil))
}

// scan passes on what a pattern captures in each piece of a text that ends in a byte.
func scan(text *bufio.Reader, end byte, pattern string, heard chan<- string) {
	for wanted := regexp.MustCompile(pattern); ; {
		piece, err := text.ReadString(end)
		if err != nil {
			return
		} else if found := wanted.FindStringSubmatch(piece); found != nil {
			heard <- found[1]
		}
	}
}

func listenSTOMP(s site, heard chan<- string) {
	go scan(subscribeSTOMP(s.t, s.Address("stomp"), "destination:/topic/news"), 0, `\ntraceparent:(.*)\n`, heard)
}

func saySTOMP(s site, traceparent string) {
	_, err := fmt.Fprintf(s.dial("stomp"), "CONNECT\naccept-version:1.2\nhost:/\nlogin:guest\npasscode:guest\n\n\x00SEND\ndestination:/topic/news\ntraceparent:%s\n\nx\x00", traceparent)
	must(s.t, err)
}

// askOpenWire logs in, and returns once the last command is answered.
func (s site) askOpenWire(id string, commands ...wire.Command) *openwire.Conn {
	conn, err := openwire.Negotiate(s.t.Context(), s.dial("openwire"), nil, wire.Offer{Format: wire.Format{Version: wire.MaxVersion, MaxFrameBytes: 1 << 20}})
	must(s.t, err)
	conn.Send(&wire.ConnectionInfo{ConnectionID: wire.ConnectionID{Value: id}, ClientID: id, UserName: "guest", Password: "guest"})
	conn.Send(&wire.SessionInfo{SessionID: wire.SessionID{ConnectionID: id, Value: 1}})
	commands[len(commands)-1].Head().ResponseRequired = true
	for _, command := range commands {
		conn.Send(command)
	}
	for conn.Flush(); ; {
		switch command, err := conn.Read(); command.(type) {
		case *wire.Response:
			return conn
		case *wire.BrokerInfo, *wire.ConnectionControl:
		default:
			s.t.Fatalf("the answer is %+v, %v", command, err)
		}
	}
}

var openWireNews = wire.Destination{Kind: wire.Topic, Name: "news"}

func listenOpenWire(s site, heard chan<- string) {
	conn := s.askOpenWire("ID:reader", &wire.ConsumerInfo{ConsumerID: wire.ConsumerID{ConnectionID: "ID:reader", SessionID: 1, Value: 1}, Destination: openWireNews, PrefetchSize: 100})
	go func() {
		defer conn.Close()
		for command, err := conn.Read(); err == nil; command, err = conn.Read() {
			if d, ok := command.(*wire.MessageDispatch); ok {
				value, _ := wire.Map(d.Message.Properties).Lookup("traceparent")
				heard <- fmt.Sprint(value)
			}
		}
	}()
}

func sayOpenWire(s site, traceparent string) {
	producer := wire.ProducerID{ConnectionID: "ID:writer", SessionID: 1, Value: 1}
	s.askOpenWire(producer.ConnectionID, &wire.Message{
		Kind: wire.TextMessage, ProducerID: producer, MessageID: wire.MessageID{ProducerID: producer, ProducerSequenceID: 1},
		Destination: openWireNews, Content: wire.NewText("x"), Properties: wire.NewMap(map[string]any{"traceparent": traceparent}),
	}).Close()
}

func (s site) connectMQTT(heard chan<- string) *paho.Client {
	client := paho.NewClient(paho.ClientConfig{Conn: packets.NewThreadSafeConn(s.dial("mqtt")), OnPublishReceived: []func(paho.PublishReceived) (bool, error){
		func(got paho.PublishReceived) (bool, error) {
			heard <- got.Packet.Properties.User.Get("traceparent")
			return true, nil
		},
	}})
	_, err := client.Connect(s.t.Context(), &paho.Connect{ClientID: rand.Text(), CleanStart: true})
	must(s.t, err)
	return client
}

func listenMQTT(s site, heard chan<- string) {
	_, err := s.connectMQTT(heard).Subscribe(s.t.Context(), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: "news", QoS: 1}}})
	must(s.t, err)
}

func sayMQTT(s site, traceparent string) {
	properties := &paho.PublishProperties{User: paho.UserProperties{{Key: "traceparent", Value: traceparent}}}
	_, err := s.connectMQTT(nil).Publish(s.t.Context(), &paho.Publish{Topic: "news", QoS: 1, Payload: []byte("x"), Properties: properties})
	must(s.t, err)
}

// askXMPP logs in, sends a stanza, and returns what follows once it has been dealt with.
func (s site) askXMPP(stanza string) *bufio.Reader {
	const header = "<stream:stream to='localhost' version='1.0' xmlns='jabber:client' xmlns:stream='http://etherx.jabber.org/streams'>"
	conn := s.dial("xmpp")
	in := bufio.NewReader(conn)
	for _, turn := range [][2]string{
		{header, "</stream:features>"},
		{"<auth xmlns='urn:ietf:params:xml:ns:xmpp-sasl' mechanism='PLAIN'>" + base64.StdEncoding.EncodeToString([]byte("\x00guest\x00guest")) + "</auth>", "<success"},
		{header, "</stream:features>"},
		{"<iq type='set' id='b'><bind xmlns='urn:ietf:params:xml:ns:xmpp-bind'><resource>desk</resource></bind></iq>", "</iq>"},
		{stanza + "<iq type='get' id='last' to='localhost'><ping xmlns='urn:xmpp:ping'/></iq>", "last"},
	} {
		_, err := io.WriteString(conn, turn[0])
		for tag := ""; !strings.Contains(tag, turn[1]); {
			if must(s.t, err); strings.Contains(tag, "error") || strings.Contains(tag, "failure") {
				s.t.Fatalf("%s is answered by %s", turn[0], tag)
			}
			tag, err = in.ReadString('>')
		}
	}
	return in
}

func listenXMPP(s site, heard chan<- string) {
	in := s.askXMPP("<iq type='set' id='s' to='pubsub.localhost'><pubsub xmlns='http://jabber.org/protocol/pubsub'><subscribe node='news' jid='guest@localhost/desk'/></pubsub></iq>")
	go scan(in, '<', `^header name=.traceparent.>(.*)<`, heard)
}

func sayXMPP(s site, traceparent string) {
	s.askXMPP("<message to='pubsub.localhost/news'><body>x</body><headers xmlns='http://jabber.org/protocol/shim'><header name='traceparent'>" + traceparent + "</header></headers></message>")
}

func (s site) connectKafka(options ...kgo.Opt) *kgo.Client {
	kafka, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.Address("kafka")))...)
	must(s.t, err)
	s.t.Cleanup(kafka.Close)
	return kafka
}

var streamArguments = amqp.Table{"x-queue-type": "stream"}

func listenKafka(s site, heard chan<- string) {
	must(s.t, s.connect().declare("all-news", streamArguments).QueueBind("all-news", "news", "amq.topic", false, nil))
	kafka := s.connectKafka(kgo.ConsumeTopics("all-news"))
	go func() {
		for s.t.Context().Err() == nil {
			for r := range kafka.PollFetches(s.t.Context()).RecordsAll() {
				for _, h := range r.Headers {
					if h.Key == "traceparent" {
						heard <- string(h.Value)
					}
				}
			}
		}
	}()
}

func sayKafka(s site, traceparent string) {
	s.connect().declare("reports", streamArguments)
	s.do(`PUT policies/%2F/reports {"pattern":"^reports$","definition":{"publish-exchange":"amq.topic","publish-routing-key":"news"}}`)
	record := &kgo.Record{Topic: "reports", Value: []byte("x"), Headers: []kgo.RecordHeader{{Key: "traceparent", Value: []byte(traceparent)}}}
	must(s.t, s.connectKafka().ProduceSync(s.t.Context(), record).FirstErr())
}
