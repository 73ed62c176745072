// Package destination gives JMS's queues and topics their meaning on a broker,
// for OpenWire, STOMP, AMQP 1.0, MQTT, XMPP and the bridge to share.
//
// A queue is a durable queue, made when it is first used. A topic is a key on
// amq.topic, and a subscription to it is a queue bound there: an exclusive one,
// or for a durable subscriber one with a single home. A virtual topic is a
// binding of its consumers' queues. So the network carries them all, and knows
// of none.
//
// With Rules.Addressing the same names follow Artemis's address model instead.
//
// An adapter calls Host.Connect for each connection, opens its sessions on
// Conn.Client, and settles deliveries there by itself. A Conn, and all that it
// returns, belongs to the connection's one reading goroutine.
package destination
