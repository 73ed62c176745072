// Package protocols sends from each protocol to each other with real clients, on one
// broker and across a link, and checks what docs/protocols.md says.
//
// The Go clients of AMQP 0-9-1, AMQP 1.0, MQTT, XMPP, Kafka and RocketMQ always take part. The
// tag interop adds ActiveMQ's Java client and stomp.py, each in one process that all cases share.
package protocols
