package wire

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/weftmq/weft/internal/message"
)

func allMethodIDs() (ids []MethodID) {
	for class := range MethodID(128) {
		for method := range MethodID(128) {
			if id := class<<16 | method; newMethod(id) != nil {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

func payloadOf(frame []byte) []byte { return frame[framePrefixBytes : len(frame)-1] }

func drawMethod(t *rapid.T, id MethodID) Method {
	m := newMethod(id)
	for _, field := range reflect.ValueOf(m).Elem().Fields() {
		switch field.Kind() {
		case reflect.Bool:
			field.SetBool(rapid.Bool().Draw(t, "bit"))
		case reflect.String:
			field.SetString(shortStrings.Draw(t, "string"))
		case reflect.Map:
			field.Set(reflect.ValueOf(tables(2).Draw(t, "table")))
		default:
			field.SetUint(rapid.Uint64().Draw(t, "number"))
		}
	}
	return m
}

func TestEveryMethodSurvivesTheRoundTripAndNoPrefixOfItDecodes(t *testing.T) {
	for _, id := range allMethodIDs() {
		t.Run(id.String(), rapid.MakeCheck(func(t *rapid.T) {
			want := drawMethod(t, id)
			frame, _, err := NextFrame(AppendMethod(nil, 3, want), 1<<20)
			if err != nil || frame.Type != FrameMethod || frame.Channel != 3 {
				t.Fatalf("frame %+v, %v", frame, err)
			}
			if got, err := DecodeMethod(frame.Payload); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("got %+v, %v; want %+v", got, err, want)
			}
			cut := rapid.IntRange(0, len(frame.Payload)-1).Draw(t, "cut")
			if _, err := DecodeMethod(frame.Payload[:cut]); !errors.Is(err, ErrSyntax) {
				t.Fatalf("the first %d bytes gave %v, want ErrSyntax", cut, err)
			}
		}))
	}
}

func TestMethodBytes(t *testing.T) {
	for _, tc := range []struct {
		name   string
		method Method
		want   string
	}{
		{
			"bits share an octet from its low end",
			&QueueDeclare{Queue: "q", Durable: true, NoWait: true, Arguments: message.Table{"n": int16(-2)}},
			"\x00\x32\x00\x0a\x00\x00\x01q\x12\x00\x00\x00\x05\x01ns\xff\xfe",
		},
		{"reserved fields are zero", &ConnectionOpen{VirtualHost: "/"}, "\x00\x0a\x00\x28\x01/\x00\x00"},
		{
			"a close names its cause",
			&ChannelClose{ReplyCode: NotFound, ReplyText: "no", Cause: IDBasicGet},
			"\x00\x14\x00\x28\x01\x94\x02no\x00\x3c\x00\x46",
		},
		{"exchange.unbind-ok is 51", &ExchangeUnbindOk{}, "\x00\x28\x00\x33"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := payloadOf(AppendMethod(nil, 0, tc.method)); string(got) != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestDecodeMethodNamesWhatIsWrong(t *testing.T) {
	for _, tc := range []struct {
		payload, text string
		err           error
	}{
		{"\x00\x3c\x00\x63", "class 60 method 99", ErrUnknownMethod},
		{"\x00\x5a\x00\x0a!!", "tx.select: 2 bytes after the last field", ErrSyntax},
		{"\x00\x3c\x00\x1e\x05ab", "basic.cancel: ends in the middle of a field", ErrSyntax},
	} {
		if _, err := DecodeMethod([]byte(tc.payload)); !errors.Is(err, tc.err) || !strings.Contains(err.Error(), tc.text) {
			t.Errorf("DecodeMethod(%q) = %v, want %v with %q", tc.payload, err, tc.err, tc.text)
		}
	}
}

func TestLongReplyTextIsCutBetweenCharacters(t *testing.T) {
	m, err := DecodeMethod(payloadOf(AppendMethod(nil, 1, &ChannelClose{ReplyText: strings.Repeat("é", 200)})))
	if err != nil {
		t.Fatal(err)
	}
	if text := m.(*ChannelClose).ReplyText; len(text) != 254 || !utf8.ValidString(text) {
		t.Errorf("got %d bytes: %q", len(text), text)
	}
}

func TestReplyCodes(t *testing.T) {
	for _, tc := range []struct {
		code ReplyCode
		name string
		hard bool
	}{
		{NotFound, "NOT_FOUND", false},
		{ConnectionForced, "CONNECTION_FORCED", true},
		{FrameError, "FRAME_ERROR", true},
		{499, "499", false},
	} {
		if tc.code.String() != tc.name || tc.code.ClosesConnection() != tc.hard {
			t.Errorf("code %d is %v, closing the connection: %v", tc.code, tc.code, tc.code.ClosesConnection())
		}
	}
}

func TestFastEncodersAgreeWithTheGeneratedOnes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := drawMethod(t, IDBasicPublish).(*BasicPublish)
		p.Immediate = false
		d := drawMethod(t, IDBasicDeliver).(*BasicDeliver)
		a := drawMethod(t, IDBasicAck).(*BasicAck)
		n := drawMethod(t, IDBasicNack).(*BasicNack)
		for m, fast := range map[Method][]byte{
			p: AppendPublish(nil, 300, p.Exchange, []byte(p.RoutingKey), p.Mandatory),
			d: AppendDeliver(nil, 300, d.ConsumerTag, d.DeliveryTag, d.Redelivered, d.Exchange, d.RoutingKey),
			a: AppendAck(nil, 300, a.DeliveryTag, a.Multiple),
			n: AppendNack(nil, 300, n.DeliveryTag, n.Multiple, n.Requeue),
		} {
			if want := AppendMethod(nil, 300, m); !bytes.Equal(fast, want) {
				t.Fatalf("%v: got %x, want %x", m.ID(), fast, want)
			}
			if got, err := parseFast(payloadOf(fast)); err != nil || !reflect.DeepEqual(got, m) {
				t.Fatalf("parsed %+v, %v; want %+v", got, err, m)
			}
		}
	})
}

// parseFast is DecodeMethod by way of the fast parsers, where there is one.
func parseFast(payload []byte) (Method, error) {
	switch PeekMethod(payload) {
	case IDBasicPublish:
		p, err := ParsePublish(payload)
		return &BasicPublish{string(p.Exchange), string(p.RoutingKey), p.Mandatory, p.Immediate}, err
	case IDBasicDeliver:
		d, err := ParseDeliver(payload)
		return &BasicDeliver{string(d.ConsumerTag), d.DeliveryTag, d.Redelivered, string(d.Exchange), string(d.RoutingKey)}, err
	case IDBasicAck:
		a, err := ParseAck(payload)
		return &a, err
	default:
		return DecodeMethod(payload)
	}
}

func TestAMessagePassesWithoutAllocating(t *testing.T) {
	raw := new(Properties).AppendEdited(nil, Edit{SetHeaders: message.Table{"a": []any{"x", message.Table{"b": 1}}, "z": int32(5)}})
	publish := payloadOf(AppendPublish(nil, 1, "x", "key", false))
	header := payloadOf(AppendContentHeader(nil, 1, 4, raw))
	ack := payloadOf(AppendAck(nil, 1, 9, true))
	out := make([]byte, 0, 1024)
	allocations := testing.AllocsPerRun(100, func() {
		p, err1 := ParsePublish(publish)
		h, err2 := ParseContentHeader(header)
		_, err3 := ParseAck(ack)
		var properties Properties
		err4 := properties.Parse(h.Properties)
		z, _ := properties.Headers().Lookup("z")
		out = AppendDeliver(out[:0], 1, "tag", 1, false, p.Exchange, p.RoutingKey)
		out = AppendContent(out, 1, h.Properties, publish, MinFrameMaxBytes)
		f, _, err5 := NextFrame(out, MinFrameMaxBytes)
		_, err6 := ParseDeliver(f.Payload)
		if err := errors.Join(err1, err2, err3, err4, err5, err6); err != nil || z.Kind != KindInt32 {
			t.Fatalf("header z is %+v; %v", z, err)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations for each message", allocations)
	}
}

func FuzzDecodeMethod(f *testing.F) {
	for _, id := range allMethodIDs() {
		f.Add(payloadOf(AppendMethod(nil, 0, newMethod(id))))
	}
	f.Add(payloadOf(AppendMethod(nil, 0, &QueueBind{Queue: "q", Arguments: everyKind})))
	f.Fuzz(func(t *testing.T, payload []byte) {
		m, err := DecodeMethod(payload)
		fast, fastErr := parseFast(payload)
		if (err == nil) != (fastErr == nil) {
			t.Fatalf("the decoder says %v, the fast parser %v", err, fastErr)
		}
		if err != nil {
			return
		}
		encoded := AppendMethod(nil, 0, m)
		again, err := DecodeMethod(payloadOf(encoded))
		if err != nil || !bytes.Equal(AppendMethod(nil, 0, again), encoded) || !bytes.Equal(AppendMethod(nil, 0, fast), encoded) {
			t.Fatalf("%+v came back as %+v, %v, and parsed as %+v", m, again, err, fast)
		}
	})
}
