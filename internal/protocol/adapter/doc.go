// Package adapter holds what the protocol adapters would otherwise each write for
// themselves: a connection's buffers and deadlines, how another goroutine ends it,
// how it is shown to operators, and a log that clients cannot flood.
//
// It knows no protocol. An adapter embeds a [Line] or a [RequestLine] in its own
// connection and keeps the reading loop, so nothing here runs for each message.
// MQTT, whose idle connections have neither a goroutine nor a context, and OpenWire,
// whose connections the bridge also dials, have their own.
package adapter

// DefaultMaxMessageBytes is every adapter's limit on a message, unless one is configured.
const DefaultMaxMessageBytes = 16 << 20
