package protocols

import (
	"context"
	"net"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/paho"

	"github.com/weftmq/weft/test/harness"
)

type mqttClient struct {
	ctx  context.Context // It ends with the connection, for which a publish would otherwise wait.
	conn *paho.Client
}

func dialMQTT(t *testing.T, w *harness.Weft, arrivals chan<- note) (client, error) {
	socket, err := net.Dial("tcp", w.Address("mqtt"))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(patiently(t))
	conn := paho.NewClient(paho.ClientConfig{
		Conn: socket, PacketTimeout: harness.Patience,
		OnServerDisconnect: func(*paho.Disconnect) { cancel() }, OnClientError: func(error) { cancel() },
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(r paho.PublishReceived) (bool, error) {
			arrivals <- fromMQTT(r.Packet)
			return true, nil
		}},
	})
	t.Cleanup(func() { _ = conn.Disconnect(new(paho.Disconnect)) })
	_, err = conn.Connect(ctx, &paho.Connect{ClientID: unique("device"), CleanStart: true, KeepAlive: 60})
	return &mqttClient{ctx, conn}, err
}

func fromMQTT(m *paho.Publish) note {
	n, p := newNote(), m.Properties
	n.Body, n.ContentType, n.CorrelationID, n.ReplyTo = m.Payload, p.ContentType, string(p.CorrelationData), p.ResponseTopic
	n.Text = p.PayloadFormat != nil && *p.PayloadFormat == 1
	if p.MessageExpiry != nil {
		n.TTL = int64(*p.MessageExpiry) * 1000
	}
	for _, property := range p.User {
		n.Headers[property.Key] = property.Value
	}
	return n
}

func path(topic string) string { return strings.ReplaceAll(topic, ".", "/") }

func (c *mqttClient) subscribe(topic string) error {
	_, err := c.conn.Subscribe(c.ctx, &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: path(topic), QoS: 1}}})
	return err
}

func (c *mqttClient) listen() (string, error) {
	topic := unique("answers.n")
	return path(topic), c.subscribe(topic)
}

func (c *mqttClient) publish(topic string, n note) error { return c.reply(path(topic), n) }

func (c *mqttClient) reply(to string, n note) error {
	p := &paho.PublishProperties{ContentType: n.ContentType, CorrelationData: []byte(n.CorrelationID), ResponseTopic: n.ReplyTo}
	if n.Text {
		p.PayloadFormat = new(byte(1))
	}
	if n.TTL > 0 {
		p.MessageExpiry = new(uint32(n.TTL / 1000))
	}
	for name, value := range n.textHeaders() {
		p.User.Add(name, value)
	}
	_, err := c.conn.Publish(c.ctx, &paho.Publish{Topic: to, QoS: 1, Payload: n.Body, Properties: p})
	return err
}
