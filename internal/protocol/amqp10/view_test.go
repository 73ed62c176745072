package amqp10

import (
	"math"
	"reflect"
	"testing"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/amqp10/wire"
)

// A message of this format is whatever foreign says.
const foreignFormat message.Format = 250

type foreign struct {
	view
	neutral *message.Neutral
}

func (f foreign) Read(*message.Message) (message.Neutral, error) { return *f.neutral, nil }

func TestEveryKindOfBodySurvivesTranslation(t *testing.T) {
	var want message.Neutral
	message.Register(foreignFormat, foreign{neutral: &want})
	for _, want = range []message.Neutral{
		{Kind: message.TextBody, Body: []byte("grün")},
		{Kind: message.BytesBody, Body: []byte{0, 0xff}},
		{Kind: message.MapBody, Value: message.Table{"a": int16(1), "b": []byte{1}}, Body: []byte(`{"a":1,"b":"AQ=="}`)},
		{Kind: message.ListBody, Value: []any{true, "s", math.Inf(1)}, Body: []byte(`[true,"s","+Inf"]`)},
		{Kind: message.ObjectBody, Body: []byte{0xac, 0xed}, Standard: message.Standard{ContentType: javaObjectType}},
		{Kind: message.NoBody, Body: []byte{}},
	} {
		want.ID, want.CorrelationID, want.Type, want.UserID, want.AppID = "id", "correlation", "type", "user", "app"
		want.ReplyTo, want.Timestamp, want.HasPriority = "topic://replies", 1_700_000_000_123, true
		want.Headers = message.Table{"n": int8(-1), "x-text": "t", groupSequenceHeader: int32(3)}
		if got, err := native(&message.Message{Format: foreignFormat, Key: "q"}).Neutral(); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got  %#v, %v\nwant %#v", got, err, want)
		}
	}
}

func TestReplyAddresses(t *testing.T) {
	asTopic := wire.Append(nil, wire.Map{{Key: wire.Symbol(replyKindAnnotation), Value: int8(1)}})
	for _, tc := range []struct {
		address     string
		annotations wire.Value
		want        string
	}{
		{"orders", nil, "orders"}, {"queue://orders", nil, "orders"}, {"/queues/a%20b", nil, "a b"}, {"/queue/orders", nil, "orders"},
		{"news", asTopic, "topic://news"}, {"/exchanges/amq.topic/news", nil, "topic://news"}, {"temp-queue://1", nil, "temp-queue://1"},
		{"/exchanges/x/a%2Fb", nil, "/exchange/x/a%2Fb"},
	} {
		got := neutralReply(tc.address, tc.annotations)
		if got != tc.want {
			t.Errorf("%q is %q, want %q", tc.address, got, tc.want)
		}
		if back := replyAddress(message.ParseAddress(got), message.AMQP091); neutralReply(back, nil) != got {
			t.Errorf("%q comes back as %q", got, back)
		}
	}
}

func TestCreditWraps(t *testing.T) {
	for _, tc := range []struct{ theirs, allowance, ours, want uint32 }{
		{5, 10, 8, 7}, {5, 2, 8, 0}, {math.MaxUint32 - 1, 10, 2, 6}, {0, math.MaxUint32, 1, math.MaxUint32 - 1},
	} {
		if got := left(tc.theirs, tc.allowance, tc.ours); got != tc.want {
			t.Errorf("left%v = %d", tc, got)
		}
	}
}

// Another broker may send any bytes as a stored message.
func FuzzStoredMessage(f *testing.F) {
	head := wire.Append(make([]byte, prefixBytes), wire.Compose(wire.CodeProperties, wire.UUID{}, nil, "to", nil, "/queues/r"))
	head = wire.Append(wire.AppendDescriptor(head, wire.CodeApplication), wire.Map{{Key: "n", Value: wire.Timestamp(1)}})
	f.Add(head, wire.Append(wire.AppendDescriptor(nil, wire.CodeValue), wire.Map{{Key: uint64(1), Value: []any{wire.Char('x')}}}))
	f.Fuzz(func(t *testing.T, head, body []byte) {
		m := &message.Message{Format: message.AMQP10, Raw: append(head[:len(head):len(head)], body...), BodyAt: uint32(len(head))}
		n, _ := m.Neutral()
		n.Headers.AppendTo(message.Table{"value": n.Value}.AppendTo(nil)) // It panics on a type that a table cannot hold.
		m.Header("n")
		if edited := withAnnotations(m, history(m, true)); int(edited.BodyAt) > len(edited.Raw) {
			t.Fatalf("the body starts at %d of %d bytes", edited.BodyAt, len(edited.Raw))
		}
	})
}

func TestDataIsTextUnlessItsEncodingIsMoreThanACharset(t *testing.T) {
	for encoding, want := range map[string]message.BodyKind{"": message.TextBody, "UTF-8": message.TextBody, "gzip": message.BytesBody} {
		n := message.Neutral{Standard: message.Standard{ContentType: "text/plain", ContentEncoding: encoding}}
		if readData(&n, [][]byte{[]byte("x")}); n.Kind != want {
			t.Errorf("with the encoding %q the kind is %d, want %d", encoding, n.Kind, want)
		}
	}
}
