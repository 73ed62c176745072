package stomp

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/stomp/wire"
)

const (
	defaultPriority = 4
	// A timestamp below this is in RabbitMQ's seconds: as ActiveMQ's milliseconds it would be before 1974.
	secondsBelow = 100_000_000_000

	schedulePrefix = "AMQ_SCHEDULED_"
)

// draft is a SEND frame on its way to being a message.
type draft struct {
	message.Message
	stored
	extra    message.Extra
	timing   destination.Timing
	sized    bool // It has a content-length.
	bodyType []byte
	declares bool // It may have headers that describe the queue.
}

// readMessage returns the message in a SEND frame, with no exchange or key yet.
func (c *conn) readMessage(f *wire.Frame) (m *message.Message, declares bool, err error) {
	if c.now == 0 {
		c.now = time.Now().UnixMilli()
	}
	s := &c.sending
	d := draft{
		Message: message.Message{Format: message.STOMP, Time: c.now, Priority: defaultPriority, Mourned: true},
		stored:  stored{timestamp: c.now, pairs: s.pairs[:0]},
	}
	for _, h := range f.Headers {
		keep, err := c.readHeader(&d, h)
		if err != nil {
			return nil, false, err
		}
		if keep {
			d.pairs = binenc.AppendString(binenc.AppendString(d.pairs, h.Name), h.Value)
		}
	}
	if err := d.chooseKind(f.Body); err != nil {
		return nil, false, err
	}
	s.sent++
	d.id = strconv.AppendUint(append(append(s.id[:0], c.id...), ":-1:1:"...), s.sent, 10)
	head := d.appendTo(s.head[:0])
	m = d.WithRoom(len(head) + len(f.Body))
	m.Raw, m.BodyAt = append(append(m.Raw, head...), f.Body...), uint32(len(head))
	if s.id = d.id; cap(head) <= keepScratchBytes {
		s.pairs, s.head = d.pairs, head
	}
	if x := &d.extra; x.Group != "" || x.DeliverAt != 0 || x.DuplicateKey != "" {
		m.Extra = new(*x)
	}
	return m, d.declares, c.server.opts.Destinations.Schedule(m, d.timing)
}

// chooseKind follows ActiveMQ: a body with a content-length is bytes.
func (d *draft) chooseKind(body []byte) error {
	text := !d.sized
	if d.bodyType != nil {
		if text = strings.EqualFold(string(d.bodyType), "text"); !text && !strings.EqualFold(string(d.bodyType), "bytes") {
			return fmt.Errorf("amq-msg-type %.40q is neither text nor bytes", d.bodyType)
		}
	}
	if text && utf8.Valid(body) {
		d.kind = message.TextBody
	}
	return nil
}

// readHeader puts a header's meaning into the draft, and says whether consumers get the header too.
func (c *conn) readHeader(d *draft, h wire.Header) (keep bool, err error) {
	var n int64
	switch string(h.Name) {
	case destinationHeader, receiptHeader, transactionHeader, jmsUserHeader:
	case wire.ContentLength:
		d.sized = true
	case "amq-msg-type":
		d.bodyType = h.Value
	case transformHeader:
		err = checkTransformation(h.Value)
	case persistentHeader:
		d.Durable = isTrue(h.Value)
	case priorityHeader:
		n, err = number(h, 0, math.MaxUint8)
		d.Priority, keep = uint8(n), true
	case expiresHeader:
		if n, err = number(h, 0, math.MaxInt64); n > 0 {
			d.expireIn(min(n-d.Time, broker.MaxMillis))
		}
	case expirationHeader:
		n, err = number(h, 0, broker.MaxMillis)
		d.expireIn(n)
		keep = true
	case timestampHeader:
		if d.timestamp, err = number(h, 0, math.MaxInt64); d.timestamp < secondsBelow {
			d.timestamp *= 1000
		}
		keep = true
	case replyToHeader:
		var address string
		address, err = c.replyAddress(string(h.Value))
		d.replyTo, d.Replies = []byte(address), address != ""
	case userIDHeader:
		if !c.User.MayPublishAs(h.Value) {
			err = fmt.Errorf("user-id is %.80q but the authenticated user is %q", h.Value, c.User.Name())
		}
		keep = true
	case groupHeader:
		d.extra.Group, keep = string(h.Value), true
	case groupSequenceHeader:
		n, err = number(h, math.MinInt32, math.MaxInt32)
		d.extra.EndsGroup, keep = n < 0, true
	case "x-delay":
		if n, err = number(h, math.MinInt64, broker.MaxMillis); n > 0 {
			d.extra.DeliverAt = d.Time + 1 + n // One more, as Time is rounded down.
		}
		keep = true
	case "x-deduplication-id", "_AMQ_DUPL_ID":
		d.extra.DuplicateKey, keep = string(h.Value), true
	case schedulePrefix + "DELAY":
		d.timing.DelayMillis, err = number(h, math.MinInt64, broker.MaxMillis)
	case schedulePrefix + "TIME": // Artemis's.
		if keep = !c.server.opts.Destinations.ByAddress(); !keep {
			if n, err = number(h, 0, d.Time+broker.MaxMillis); n > d.Time {
				d.extra.DeliverAt = n
			}
		}
	case schedulePrefix + "PERIOD":
		d.timing.PeriodMillis, err = number(h, 0, broker.MaxMillis)
	case schedulePrefix + "REPEAT":
		d.timing.Repeats, err = number(h, math.MinInt32, math.MaxInt32)
	case schedulePrefix + "CRON":
		d.timing.Cron = string(h.Value)
	default:
		d.declares = d.declares || describesQueue(h.Name)
		keep = !isReserved(h.Name) && string(bytes.TrimSpace(h.Name)) != userIDHeader // A 1.0 consumer would trim it.
	}
	return keep, err
}

// expireIn keeps the sooner of two expiries.
func (d *draft) expireIn(millis int64) {
	if !d.Expires || millis < d.TTL {
		d.TTL, d.Expires = millis, true
	}
}
