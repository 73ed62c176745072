package rocketmq

import (
	"bytes"
	"net/netip"
	"strconv"

	"github.com/weftmq/weft/internal/broker/stream"
	"github.com/weftmq/weft/internal/broker/stream/records"
	"github.com/weftmq/weft/internal/protocol/rocketmq/wire"
)

// This file turns messages into records and back. Properties are headers, and the keys are also the record's key.

// MaxPropertiesBytes leaves room in a stored message for the properties that the broker adds.
const MaxPropertiesBytes = 32_000

// The properties that mean something to a broker.
const (
	tagProperty        = "TAGS"
	keysProperty       = "KEYS"
	idProperty         = "UNIQ_KEY"
	waitProperty       = "WAIT"
	delayProperty      = "DELAY"
	clusterProperty    = "CLUSTER"
	retryTopicProperty = "RETRY_TOPIC"
	originProperty     = "ORIGIN_MESSAGE_ID"
	halfProperty       = "TRAN_MSG"
	groupProperty      = "PGROUP"
	immunityProperty   = "CHECK_IMMUNITY_TIME_IN_SECONDS"
	checksProperty     = "TRANSACTION_CHECK_TIMES"
	realTopicProperty  = "REAL_TOPIC"
	realQueueProperty  = "REAL_QID"
	replyToProperty    = "REPLY_TO_CLIENT"
)

// The headers for what a message has besides its properties. The last two are left out when they are 0.
const (
	bornHeader    = "rocketmq-born" // MILLISECONDS@HOST:PORT
	flagHeader    = "rocketmq-flag"
	retriesHeader = "rocketmq-retries"
)

// arrival is a message as a record, with what its properties ask of the broker.
type arrival struct {
	records.Record
	level   int64
	half    bool
	replyTo []byte
}

// arrive is valid until headers is used again.
func arrive(m wire.Sent, born []byte, retries int64, headers *records.Headers) (a arrival, err error) {
	if len(m.Properties) > MaxPropertiesBytes {
		return a, refuse(wire.IllegalMessage, "a message's properties have %d bytes, and the limit is %d", len(m.Properties), MaxPropertiesBytes)
	}
	headers.Reset()
	for name, value := range wire.Properties(m.Properties) {
		switch string(name) {
		case waitProperty, bornHeader, flagHeader, retriesHeader:
			continue
		case keysProperty:
			a.Key = value
		case halfProperty:
			a.half = isTrue(value)
		case replyToProperty:
			a.replyTo = value
		case delayProperty:
			if a.level, err = strconv.ParseInt(string(value), 10, 32); err != nil {
				return a, refuse(wire.IllegalMessage, "the delay level %.40q is not a whole number", value)
			}
		}
		headers.Add(string(name), value)
	}
	headers.Add(bornHeader, born)
	if m.Flag != 0 {
		headers.Add(flagHeader, decimal(int64(m.Flag)))
	}
	if retries > 0 {
		headers.Add(retriesHeader, decimal(retries))
	}
	a.Value, a.Headers = m.Body, *headers
	return a, nil
}

func isTrue(value []byte) bool { return bytes.EqualFold(value, []byte("true")) }

func decimal(n int64) []byte { return strconv.AppendInt(nil, n, 10) }

// numberIn reads a header that any protocol may have written. What is no number is 0.
func numberIn(value []byte) int32 {
	if len(value) == 0 {
		return 0
	}
	n, _ := strconv.ParseInt(string(value), 10, 32)
	return int32(n)
}

// property is one that the broker sets.
type property struct {
	name  string
	value []byte // Nil removes it.
}

// amended puts properties before a record's others, where they are sure of room, in place of any with their names.
func amended(r records.Record, set ...property) records.Record {
	old, replaced := r.Headers, map[string]bool{}
	r.Headers = records.Headers{}
	for _, p := range set {
		if replaced[p.name] = true; p.value != nil {
			r.Headers.Add(p.name, p.value)
		}
	}
	for name, value := range old.All() {
		if !replaced[string(name)] {
			r.Headers.Add(string(name), value)
		}
	}
	return r
}

// presenter writes one topic's records as messages.
type presenter struct {
	topic, cluster string
	store          wire.Host

	properties []byte
	born       []byte // The last that was read, as the messages of a batch share it.
	bornAt     int64
	bornHost   wire.Host
}

func (c *conn) presenter(topic string) presenter {
	return presenter{topic: topic, cluster: c.server.opts.ClusterName, store: c.local}
}

func (p *presenter) append(dst []byte, e *stream.Entry, physical int64) []byte {
	m := wire.Message{
		Topic: p.topic, Queue: e.Partition, Offset: e.Offset, Physical: physical,
		BornAt: e.Timestamp, StoredAt: e.Timestamp, StoreHost: p.store, Body: e.Value,
	}
	properties, keyed := p.properties[:0], e.Key == nil
	if tag, _ := e.Headers.Last(tagProperty); tag != nil { // It must have room, since clients filter again.
		properties = wire.AppendProperty(properties, tagProperty, tag)
	}
	for name, value := range e.Headers.All() {
		switch string(name) {
		case tagProperty, clusterProperty:
			continue
		case bornHeader:
			p.readBorn(value)
			m.BornAt, m.BornHost = p.bornAt, p.bornHost
			continue
		case flagHeader:
			m.Flag = numberIn(value)
			continue
		case retriesHeader:
			m.Retries = numberIn(value)
			continue
		case keysProperty:
			keyed = true
		case halfProperty:
			if isTrue(value) && physical&heldBit == 0 {
				m.SysFlag = wire.Committed
			}
		}
		if value != nil {
			properties = wire.AppendProperty(properties, name, value)
		}
	}
	if !keyed {
		properties = wire.AppendProperty(properties, keysProperty, e.Key)
	}
	p.properties = wire.AppendProperty(properties, clusterProperty, []byte(p.cluster)) // A reply is addressed by it.
	m.Properties = p.properties
	return m.AppendTo(dst)
}

func (p *presenter) readBorn(born []byte) {
	if !bytes.Equal(born, p.born) {
		millis, host, _ := bytes.Cut(born, []byte("@"))
		p.born = born
		p.bornAt, _ = strconv.ParseInt(string(millis), 10, 64) // What cannot be read is zero.
		p.bornHost, _ = netip.ParseAddrPort(string(host))
	}
}
