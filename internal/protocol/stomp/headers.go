package stomp

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/weftmq/weft/internal/protocol/stomp/wire"
)

// The headers that more than one file names.
const (
	destinationHeader  = "destination"
	idHeader           = "id"
	receiptHeader      = "receipt"
	receiptIDHeader    = "receipt-id"
	transactionHeader  = "transaction"
	subscriptionHeader = "subscription"
	ackHeader          = "ack"
	browserHeader      = "browser"
	redeliveredHeader  = "redelivered"
	transformHeader    = "transformation"

	messageIDHeader       = "message-id"
	amqpMessageIDHeader   = "amqp-message-id"
	correlationIDHeader   = "correlation-id"
	typeHeader            = "type"
	contentTypeHeader     = "content-type"
	contentEncodingHeader = "content-encoding"
	userIDHeader          = "user-id"
	appIDHeader           = "app-id"
	replyToHeader         = "reply-to"
	timestampHeader       = "timestamp"
	priorityHeader        = "priority"
	persistentHeader      = "persistent"
	expiresHeader         = "expires"
	expirationHeader      = "expiration"
	groupHeader           = "JMSXGroupID"
	groupSequenceHeader   = "JMSXGroupSeq"
	groupFirstHeader      = "JMSXGroupFirstForConsumer"
	jmsUserHeader         = "JMSXUserID"
	originalHeader        = "original-destination"
	failureCauseHeader    = "dlqDeliveryFailureCause"

	durableHeader    = "durable"
	autoDeleteHeader = "auto-delete"
	exclusiveHeader  = "exclusive"
	queueNameHeader  = "x-queue-name"
)

func missing(f *wire.Frame, name string) error {
	return fmt.Errorf("%s needs the header %q", f.Command, name)
}

func tooLong(name string) error {
	return fmt.Errorf("header %q is longer than the limit of %d bytes", name, MaxIDBytes)
}

// identifier returns a header that the frame must have.
func identifier(f *wire.Frame, name string) (string, error) {
	value, ok := f.Lookup(name)
	if !ok {
		return "", missing(f, name)
	} else if len(value) > MaxIDBytes {
		return "", tooLong(name)
	}
	return string(value), nil
}

func isTrue(value []byte) bool { return strings.EqualFold(string(value), "true") }

func flag(f *wire.Frame, name string, otherwise bool) bool {
	if value, ok := f.Lookup(name); ok {
		return isTrue(value)
	}
	return otherwise
}

func number(h wire.Header, least, most int64) (int64, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(string(h.Value)), 10, 64)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("header %q is %.40q, not a whole number from %d to %d", h.Name, h.Value, least, most)
	}
	return n, nil
}

func checkTransformation(value []byte) error {
	if string(value) != "jms-byte" {
		return fmt.Errorf("transformation %.40q is not supported; a map or a stream always arrives as JSON", value)
	}
	return nil
}
