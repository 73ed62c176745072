package wire

import "encoding/binary"

// This file holds the methods that travel once per message. Each Parse takes
// the whole payload of a frame that PeekMethod has identified.

// Publish is a basic.publish whose names alias the frame.
type Publish struct {
	Exchange, RoutingKey []byte
	Mandatory, Immediate bool
}

// ParsePublish parses a basic.publish.
func ParsePublish(payload []byte) (Publish, error) {
	r := argumentsOf(payload)
	r.take(2) // Reserved.
	exchange := r.shortString()
	key := r.shortString()
	bits := r.octet()
	if !r.finished() {
		return Publish{}, r.failure("basic.publish")
	}
	return Publish{Exchange: exchange, RoutingKey: key, Mandatory: bits&1 != 0, Immediate: bits&2 != 0}, nil
}

// AppendPublish appends a basic.publish frame.
func AppendPublish[E, K Text](dst []byte, channel uint16, exchange E, routingKey K, mandatory bool) []byte {
	start := len(dst)
	dst = append(beginMethod(dst, channel, IDBasicPublish), 0, 0)
	dst = appendShortString(dst, exchange)
	dst = appendShortString(dst, routingKey)
	return endFrame(append(dst, bit(mandatory, 0)), start)
}

// Deliver is a basic.deliver whose names alias the frame.
type Deliver struct {
	ConsumerTag          []byte
	DeliveryTag          uint64
	Redelivered          bool
	Exchange, RoutingKey []byte
}

// ParseDeliver parses a basic.deliver.
func ParseDeliver(payload []byte) (Deliver, error) {
	r := argumentsOf(payload)
	var d Deliver
	d.ConsumerTag = r.shortString()
	d.DeliveryTag = r.longLong()
	d.Redelivered = r.octet()&1 != 0
	d.Exchange = r.shortString()
	d.RoutingKey = r.shortString()
	if !r.finished() {
		return Deliver{}, r.failure("basic.deliver")
	}
	return d, nil
}

// AppendDeliver appends a basic.deliver frame.
func AppendDeliver[C, E, K Text](dst []byte, channel uint16, consumerTag C, deliveryTag uint64, redelivered bool, exchange E, routingKey K) []byte {
	start := len(dst)
	dst = beginMethod(dst, channel, IDBasicDeliver)
	dst = appendShortString(dst, consumerTag)
	dst = append(binary.BigEndian.AppendUint64(dst, deliveryTag), bit(redelivered, 0))
	dst = appendShortString(dst, exchange)
	dst = appendShortString(dst, routingKey)
	return endFrame(dst, start)
}

// ParseAck parses a basic.ack.
func ParseAck(payload []byte) (BasicAck, error) {
	r := argumentsOf(payload)
	var m BasicAck
	m.readArguments(&r)
	if !r.finished() {
		return BasicAck{}, r.failure("basic.ack")
	}
	return m, nil
}

// AppendAck appends a basic.ack frame.
func AppendAck(dst []byte, channel uint16, deliveryTag uint64, multiple bool) []byte {
	return appendSettlement(dst, channel, IDBasicAck, deliveryTag, bit(multiple, 0))
}

// AppendNack appends a basic.nack frame.
func AppendNack(dst []byte, channel uint16, deliveryTag uint64, multiple, requeue bool) []byte {
	return appendSettlement(dst, channel, IDBasicNack, deliveryTag, bit(multiple, 0)|bit(requeue, 1))
}

func appendSettlement(dst []byte, channel uint16, id MethodID, deliveryTag uint64, bits byte) []byte {
	start := len(dst)
	dst = binary.BigEndian.AppendUint64(beginMethod(dst, channel, id), deliveryTag)
	return endFrame(append(dst, bits), start)
}
