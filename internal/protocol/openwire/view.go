package openwire

import (
	"errors"
	"strings"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
)

// MaxInflatedBytes bounds a compressed body once it is expanded for another
// protocol. A larger one is handed over as it is, with the encoding "deflate".
const MaxInflatedBytes = 64 << 20

const (
	groupSequenceProperty = "JMSXGroupSeq"
	userProperty          = "JMSXUserID"
	// BrokerPathHeader is how a selector names the ActiveMQ brokers that a message
	// has passed: their ids with commas between, or null if there are none.
	BrokerPathHeader = "JMSActiveMQBrokerPath"
)

func init() { message.Register(message.OpenWire, view{}) }

// view reads OpenWire messages for the rest of the broker.
type view struct{}

type propertyField struct {
	name string
	text *string
}

// propertyFields is the standard properties for which JMS has no header.
func propertyFields(s *message.Standard) [3]propertyField {
	return [...]propertyField{{"content-type", &s.ContentType}, {"content-encoding", &s.ContentEncoding}, {"JMSXAppID", &s.AppID}}
}

func (view) Header(m *message.Message, name string) (any, bool) {
	var w wire.Message
	_ = readStored(m, &w) // It then has no headers.
	switch deaths := m.Deaths(); {
	case name == groupSequenceProperty && w.GroupSequence != 0:
		return w.GroupSequence, true
	case name == userProperty && w.UserID != "":
		return w.UserID, true
	case name == causeProperty && len(deaths) > 0:
		return causeOf(&deaths[0]), true
	case name == BrokerPathHeader:
		var ids []string
		for _, id := range w.BrokerPath {
			ids = append(ids, id.Value)
		}
		if ids == nil {
			return nil, false
		}
		return strings.Join(ids, ","), true
	}
	return wire.Map(w.Properties).Lookup(name)
}

func (view) Standard(m *message.Message) message.Standard {
	var w wire.Message
	if readStored(m, &w) != nil {
		return message.Standard{}
	}
	return standardOf(&w)
}

// standardOf leaves out the user id. Other protocols vouch for that one, and a JMS producer may claim any.
func standardOf(w *wire.Message) message.Standard {
	s := message.Standard{ID: w.MessageID.String(), CorrelationID: w.CorrelationID, Type: w.JMSType, Timestamp: w.Timestamp, HasPriority: true}
	if w.ReplyTo.Name != "" {
		s.ReplyTo = AddressOf(w.ReplyTo).String()
	}
	return s
}

func (view) Read(m *message.Message) (message.Neutral, error) {
	var w wire.Message
	if err := readStored(m, &w); err != nil {
		return message.Neutral{Body: m.Body()}, err
	}
	n := message.Neutral{Standard: standardOf(&w)}
	headers, err := wire.Map(w.Properties).Decode()
	for _, f := range propertyFields(&n.Standard) {
		if text, ok := headers[f.name].(string); ok {
			*f.text = text
			delete(headers, f.name)
		}
	}
	set := func(name string, value any, present bool) {
		if present && headers == nil {
			headers = message.Table{name: value}
		} else if present {
			headers[name] = value
		}
	}
	set(groupSequenceProperty, w.GroupSequence, w.GroupSequence != 0)
	set(userProperty, w.UserID, w.UserID != "")
	set("remoteBlobUrl", w.RemoteBlobURL, w.RemoteBlobURL != "")
	n.Headers = headers
	err = errors.Join(err, readBody(&n, &w))
	return n, err
}

// readBody leaves a body that it cannot read as bytes.
func readBody(n *message.Neutral, w *wire.Message) error {
	content, err := w.Inflate(MaxInflatedBytes)
	if err != nil {
		if n.Body, n.ContentEncoding = w.Content, "deflate"; w.Kind == wire.BytesMessage {
			n.Body = n.Body[min(4, len(n.Body)):] // Its length comes before the zlib stream.
		}
		return err
	}
	read := *n
	switch read.Body = content; w.Kind {
	case wire.TextMessage:
		read.Kind = message.TextBody
		read.Body, err = wire.ReadText(content)
	case wire.MapMessage:
		read.Kind = message.MapBody
		read.Value, err = wire.Map(content).Decode()
	case wire.StreamMessage:
		read.Kind = message.ListBody
		read.Value, err = wire.ReadStream(content)
	case wire.ObjectMessage:
		read.Kind = message.ObjectBody
	case wire.PlainMessage, wire.BlobMessage:
		if len(content) == 0 {
			read.Kind = message.NoBody
		}
	}
	if err == nil && read.Value != nil {
		read.Body, err = message.JSON(read.Value)
	}
	if err != nil {
		n.Body = content
		return err
	}
	*n = read
	return nil
}
