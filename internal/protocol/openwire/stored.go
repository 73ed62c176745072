package openwire

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"unsafe"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
)

// A message.OpenWire message's raw bytes depend on no connection, version or
// cache. Numbers are varints, and what the envelope holds is not repeated. The
// properties and the content are as the producer wrote them.
//
//	kind flags connection session producer sequence timestamp correlation type
//	groupSequence replyTo [rare] properties content...
//	rare = a frame, loose and uncached, of a Message with the remaining fields

// rareFormat is fixed, whatever versions come later.
var rareFormat = wire.Format{Version: 12}

func hasRare(w *wire.Message) bool {
	return w.MessageID.TextView != "" || w.UserID != "" || w.OriginalDestination.Kind != 0 || len(w.BrokerPath) > 0 ||
		w.DataStructure != nil || w.Kind == wire.BlobMessage
}

// copyRare copies the fields that hasRare looks at.
func copyRare(to, from *wire.Message) {
	to.MessageID.TextView, to.UserID, to.OriginalDestination = from.MessageID.TextView, from.UserID, from.OriginalDestination
	to.BrokerPath, to.DataStructure = from.BrokerPath, from.DataStructure
	to.RemoteBlobURL, to.MimeType, to.DeletedByBroker = from.RemoteBlobURL, from.MimeType, from.DeletedByBroker
}

// appendHead appends what comes before the properties' bytes.
func appendHead(dst []byte, w *wire.Message, properties []byte) []byte {
	id, rare := &w.MessageID, hasRare(w)
	dst = append(dst, byte(w.Kind), binenc.Bits(w.Compressed, w.Content != nil, rare))
	dst = binenc.AppendString(dst, id.ProducerID.ConnectionID)
	dst = binary.AppendVarint(binary.AppendVarint(dst, id.ProducerID.SessionID), id.ProducerID.Value)
	dst = binary.AppendVarint(binary.AppendVarint(dst, id.ProducerSequenceID), w.Timestamp)
	dst = binenc.AppendString(binenc.AppendString(dst, w.CorrelationID), w.JMSType)
	dst = binary.AppendVarint(dst, int64(w.GroupSequence))
	dst = binenc.AppendString(append(dst, byte(w.ReplyTo.Kind)), w.ReplyTo.Name)
	if rare {
		rest := &wire.Message{Kind: w.Kind}
		copyRare(rest, w)
		dst = binenc.AppendString(dst, wire.NewEncoder(rareFormat).Append(nil, rest))
	}
	return binary.AppendUvarint(dst, uint64(len(properties)))
}

// readStored sets the fields of w that m's raw bytes hold. They alias those bytes.
func readStored(m *message.Message, w *wire.Message) error {
	r, id := binenc.NewReader(m.Properties()), &w.MessageID
	var hasContent, rare bool
	w.Kind = wire.Type(r.Byte())
	r.Bits(&w.Compressed, &hasContent, &rare)
	id.ProducerID = wire.ProducerID{ConnectionID: frozen(r.Bytes()), SessionID: r.Varint(), Value: r.Varint()}
	id.ProducerSequenceID, w.Timestamp = r.Varint(), r.Varint()
	w.CorrelationID, w.JMSType, w.GroupSequence = frozen(r.Bytes()), frozen(r.Bytes()), int32(r.Varint())
	w.ReplyTo = wire.Destination{Kind: wire.Type(r.Byte()), Name: frozen(r.Bytes())}
	if rare {
		rest, _, _ := wire.NewDecoder(rareFormat).Next(r.Bytes())
		if rest, ok := rest.(*wire.Message); ok {
			copyRare(w, rest)
		} else {
			r.Fail(binenc.ErrMalformed)
		}
	}
	if properties := r.Bytes(); len(properties) > 0 {
		w.Properties = properties
	}
	if hasContent {
		w.Content = m.Body()
	}
	if !w.Kind.IsMessage() || w.ReplyTo != (wire.Destination{}) && (w.ReplyTo.Kind < wire.Queue || w.ReplyTo.Kind > wire.TempTopic) {
		r.Fail(binenc.ErrMalformed)
	}
	if err := r.End(); err != nil {
		*w = wire.Message{}
		return fmt.Errorf("a stored OpenWire message: %w", err)
	}
	if m.Extra != nil && m.Extra.Schedule.Occurrence > 1 { // Or a failover client would hide the repeats.
		id.TextView = ""
		id.ProducerID.ConnectionID += ":" + strconv.FormatInt(m.Extra.Schedule.Occurrence, 10)
	}
	return nil
}

// frozen returns a message's bytes as a string, with no copy: they never change.
func frozen(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
