//go:build interop

package faults

import (
	"context"
	"sync"

	"github.com/eclipse/paho.golang/paho"
	"github.com/eclipse/paho.golang/paho/session/state"
)

// mqttProtocol's subscribers have lasting sessions, and subscribe only once. So do
// its publishers at QoS 2, which finish each interrupted send on their next connection.
func mqttProtocol(name string, qos byte) protocol {
	var sessions, subscribed sync.Map // By client identifier.
	with := func(ctx context.Context, c *connection, id string, lasting bool, use func(*paho.Client) error) error {
		socket, err := dial(ctx, c.node.listener("mqtt"))
		if err != nil {
			return err
		}
		config := paho.ClientConfig{
			Conn: socket, OnClientError: c.hangUp, OnServerDisconnect: func(*paho.Disconnect) { c.hangUp(errLost) },
			OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(r paho.PublishReceived) (bool, error) {
				c.receive(r.Packet.Payload, qos == 1 && r.Packet.Duplicate()) // At QoS 2 nothing excuses a repeat.
				return true, nil
			}},
		}
		hello := &paho.Connect{ClientID: id, CleanStart: !lasting, KeepAlive: 10}
		if lasting {
			session, _ := sessions.LoadOrStore(id, state.NewInMemory())
			config.Session, hello.Properties = session.(*state.State), &paho.ConnectProperties{SessionExpiryInterval: new(uint32(3600))}
		}
		client := paho.NewClient(config)
		if _, err := client.Connect(ctx, hello); err != nil {
			return err
		}
		defer func() {
			c.hangUp(nil)
			<-client.Done() // The session is then free for the next.
		}()
		return use(client)
	}
	return protocol{
		name: name,
		publish: func(ctx context.Context, c *connection) error {
			return with(ctx, c, c.name+"-publisher", qos == 2, func(client *paho.Client) error {
				return c.sendAll(ctx, func(body []byte) error {
					_, err := client.Publish(ctx, &paho.Publish{Topic: c.name, QoS: qos, Payload: body})
					return err
				})
			})
		},
		consume: func(ctx context.Context, c *connection) error {
			return with(ctx, c, c.name, true, func(client *paho.Client) error {
				if _, done := subscribed.Load(c.name); !done {
					if _, err := client.Subscribe(ctx, &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: c.name, QoS: qos}}}); err != nil {
						return err
					}
					subscribed.Store(c.name, true)
				}
				return c.listen(ctx)
			})
		},
		queue: func(flow string) string { return "mqtt://" + flow },
	}
}
