package selector

import "github.com/weftmq/weft/internal/message"

// defaultPriority is JMS's, for a message whose publisher chose none.
const defaultPriority = 4

// field is a name that JMS defines. Any other name is an application's header.
type field uint8

const (
	priorityField field = iota
	deliveryModeField
	messageIDField
	correlationIDField
	typeField
	timestampField
	expirationField
	destinationField
	replyToField
	groupField
	groupSequenceField
	userField
	applicationField
	arrivalField
)

var fields = map[string]field{
	"JMSPriority": priorityField, "JMSDeliveryMode": deliveryModeField, "JMSMessageID": messageIDField,
	"JMSCorrelationID": correlationIDField, "JMSType": typeField, "JMSTimestamp": timestampField,
	"JMSExpiration": expirationField, "JMSDestination": destinationField, "JMSReplyTo": replyToField,
	"JMSXGroupID": groupField, "JMSXGroupSeq": groupSequenceField, "JMSXUserID": userField,
	"JMSXAppID": applicationField, "JMSActiveMQBrokerInTime": arrivalField,
}

// deliveryFields are ActiveMQ's names for what a message here does not know.
// Reading them as absent would select the wrong messages in silence.
var deliveryFields = []string{
	"JMSRedelivered", "JMSXDeliveryCount", "JMSXGroupFirstForConsumer", "JMSXProducerTXID", "JMSActiveMQBrokerOutTime",
}

func (e *evaluation) header(name string) value {
	header, _ := e.message.Header(name)
	return valueOf(header)
}

func (e *evaluation) properties() *message.Standard {
	if !e.hasStandard {
		e.standard, e.hasStandard = e.message.Standard(), true
	}
	return &e.standard
}

func (e *evaluation) field(n *node) value {
	m := e.message
	switch n.field {
	case priorityField:
		if m.Priority == 0 && !e.properties().HasPriority {
			return integerValue(defaultPriority)
		}
		return integerValue(int64(m.Priority))
	case deliveryModeField:
		if m.Durable {
			return textValue("PERSISTENT")
		}
		return textValue("NON_PERSISTENT")
	case messageIDField:
		return optional(e.properties().ID)
	case correlationIDField:
		return optional(e.properties().CorrelationID)
	case typeField:
		return optional(e.properties().Type)
	case timestampField:
		return integerValue(e.properties().Timestamp)
	case expirationField:
		if m.Expires {
			return integerValue(m.Start() + m.TTL)
		}
		return integerValue(0)
	case destinationField:
		return destination(m)
	case replyToField:
		if replyTo := m.ReplyTo(); replyTo != "" {
			return addressValue(message.ParseAddress(replyTo))
		}
		return value{}
	case groupField:
		return e.orHeader(m.Group(), n.name)
	case userField:
		return e.orHeader(e.properties().UserID, n.name)
	case applicationField:
		return e.orHeader(e.properties().AppID, n.name)
	case groupSequenceField:
		if v := e.header(n.name).like(integerValue(0)); v.kind != null {
			return v
		} else if m.Extra != nil && m.Extra.EndsGroup {
			return integerValue(-1)
		}
		return integerValue(0)
	}
	return integerValue(m.Time)
}

func optional(s string) value {
	if s == "" {
		return value{}
	}
	return textValue(s)
}

func (e *evaluation) orHeader(s, name string) value {
	if s == "" {
		return e.header(name)
	}
	return textValue(s)
}

// destination is where a message was sent, before any dead-lettering.
func destination(m *message.Message) value {
	if deaths := m.Deaths(); len(deaths) > 0 && len(deaths[0].Keys) > 0 {
		m = &message.Message{Exchange: deaths[0].Exchange, Key: deaths[0].Keys[0]}
	}
	if a, ok := m.Address(); ok {
		return addressValue(a)
	}
	return value{}
}

func addressValue(a message.Address) value {
	if a.Kind == message.Queue {
		return textValue("queue://" + a.Name)
	}
	return textValue(a.String())
}
