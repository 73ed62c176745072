package amqp091

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/adapter"
	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
)

// This file serves those who have a message's properties by name, and no connection.

var propertyNames = map[string]wire.Property{
	"content_type": wire.ContentType, "content_encoding": wire.ContentEncoding, "headers": wire.Headers, "delivery_mode": wire.DeliveryMode,
	"priority": wire.Priority, "correlation_id": wire.CorrelationID, "reply_to": wire.ReplyTo, "expiration": wire.Expiration,
	"message_id": wire.MessageID, "timestamp": wire.Timestamp, "type": wire.Type, "user_id": wire.UserID, "app_id": wire.AppID,
	"cluster_id": wire.ClusterID,
}

// Compose returns the message that a user would have published with these
// properties, after the same checks. It passes over names that are no property's.
func Compose(by *auth.User, exchange, key string, properties message.Table, body []byte) (*message.Message, error) {
	edit := wire.Edit{Set: map[wire.Property][]byte{}}
	for name, value := range properties {
		if property, known := propertyNames[name]; known && value != nil {
			if err := setProperty(&edit, property, value); err != nil {
				return nil, fmt.Errorf("the property %s %w", name, err)
			}
		}
	}
	m := &message.Message{Exchange: exchange, Key: key, Time: time.Now().UnixMilli(), Format: message.AMQP091}
	publisher := channel{conn: &conn{Line: adapter.Line{User: by}}}
	raw, err := publisher.readProperties(m, new(wire.Properties).AppendEdited(nil, edit))
	if err != nil {
		return nil, err
	}
	// A content header cannot be split, so a consumer could never be sent a larger one.
	if limit := frameMaxBytes - 64; len(raw) > limit {
		return nil, fmt.Errorf("the properties have %d bytes, and the limit is %d", len(raw), limit)
	}
	m.Raw, m.BodyAt = append(raw, body...), uint32(len(raw))
	return m, nil
}

func setProperty(edit *wire.Edit, property wire.Property, value any) error {
	number, isNumber := message.Integer(value)
	switch property {
	case wire.Headers:
		list, isList := value.([]any) // RabbitMQ writes an empty table as a list.
		headers, isTable := value.(message.Table)
		if !isTable && (!isList || len(list) > 0) {
			return errors.New("must be an object")
		}
		edit.SetHeaders = headers
	case wire.DeliveryMode, wire.Priority:
		if !isNumber || number < 0 || number > math.MaxUint8 {
			return fmt.Errorf("must be a whole number from 0 to %d", math.MaxUint8)
		}
		edit.Set[property] = []byte{byte(number)}
	case wire.Timestamp:
		if !isNumber || number < 0 {
			return errors.New("must be a whole number of seconds")
		}
		edit.Set[property] = binary.BigEndian.AppendUint64(nil, uint64(number))
	default:
		text, isText := value.(string)
		if !isText || len(text) > wire.MaxShortStringBytes {
			return fmt.Errorf("must be a string of at most %d bytes", wire.MaxShortStringBytes)
		}
		edit.Set[property] = []byte(text)
	}
	return nil
}

// Decompose returns a delivery of any protocol's message as a consumer would get it.
func Decompose(d broker.Delivery) (properties message.Table, body []byte) {
	m := native(d.Message)
	var p wire.Properties
	_ = p.Parse(outgoingProperties(m, d.Count)) // What does not parse has no properties.
	properties = message.Table{}
	for name, property := range propertyNames {
		switch value := p.Get(property); {
		case !p.Has(property):
		case property == wire.Headers:
			properties[name] = p.Headers().Decode()
		case property == wire.DeliveryMode || property == wire.Priority:
			properties[name] = value[0]
		case property == wire.Timestamp:
			properties[name] = int64(binary.BigEndian.Uint64(value))
		default:
			properties[name] = string(value)
		}
	}
	return properties, m.Body()
}
