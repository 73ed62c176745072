package wire

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"
)

func reasonOf(t *testing.T, err error) Reason {
	t.Helper()
	refusal, ok := errors.AsType[*Error](err)
	if err == nil {
		return Success
	} else if !ok || !refusal.Reason.Failed() {
		t.Fatalf("%v has no reason code of a failure", err)
	}
	return refusal.Reason
}

// parse reads a packet as a server does.
func parse(p Packet, v Version) (err error) {
	switch p.Type() {
	case Connect:
		_, err = ParseConnect(p)
	case Publish:
		err = ParsePublish(p, v, new(Message))
	case PubAck, PubRec, PubRel, PubComp:
		_, _, err = ParseAck(p, v)
	case Subscribe, Unsubscribe:
		_, err = ParseFilters(p, v)
	case Disconnect:
		_, _, err = ParseDisconnect(p, v)
	}
	return err
}

func TestNext(t *testing.T) {
	for _, tc := range []struct {
		name, in string
		v        Version
		n        int
		reason   Reason
	}{
		{name: "waits for the length", in: "\x30\x80"},
		{name: "waits for the body", in: "\x30\x02h"},
		{name: "stops at the packet's end", in: "\x30\x02hi!", n: 4},
		{name: "takes a packet at the limit", in: "\x30\x03abc", n: 5},
		{name: "refuses on the header alone", in: "\x30\x04", reason: PacketTooLarge},
		{name: "refuses a fifth byte of length", in: "\x30\xff\xff\xff\xff", reason: Malformed},
		{name: "refuses a padded length", in: "\x30\x81\x00", reason: Malformed},
		{name: "refuses reserved flags", in: "\x80\x00", reason: Malformed},
		{name: "takes a repeated PUBREL in 3.1", in: "\x6a\x02\x00\x01", v: V31, n: 4},
		{name: "refuses one in 3.1.1", in: "\x6a\x02\x00\x01", v: V311, reason: Malformed},
	} {
		if _, n, err := Next([]byte(tc.in), tc.v, 5); n != tc.n || reasonOf(t, err) != tc.reason {
			t.Errorf("%s: Next(%q) = %d, %v; want %d, %#x", tc.name, tc.in, n, err, tc.n, tc.reason)
		}
	}
}

func TestMayOpen(t *testing.T) {
	for start, want := range map[string]bool{
		"\x10": true, "\x10\x0c\x00\x04": true, "\x10\x80": true, "\x10\x80\x01": true,
		"\xc0": false, "\x11\x0c": false, "\x10\x0b": false, "\x10\xff\xff\xff\xff": false,
	} {
		if MayOpen([]byte(start)) != want {
			t.Errorf("MayOpen(%q) is not %v", start, want)
		}
	}
}

func TestReasons(t *testing.T) {
	const hello5 = "\x00\x04MQTT\x05\x02\x00\x00"
	for _, tc := range []struct {
		name   string
		v      Version
		first  byte
		body   string
		reason Reason
	}{
		{"3.1 may announce a user and give none", 0, 0x10, "\x00\x06MQIsdp\x03\xc2\x00\x00\x00\x01a", Success},
		{"3.1.1 may not", 0, 0x10, "\x00\x04MQTT\x04\x82\x00\x00\x00\x01a", Malformed},
		{"a password alone in 3.1.1", 0, 0x10, "\x00\x04MQTT\x04\x42\x00\x00\x00\x00\x00\x01p", Malformed},
		{"a password alone in 5", 0, 0x10, "\x00\x04MQTT\x05\x42\x00\x00\x00\x00\x00\x00\x01p", Success},
		{"a will at QoS 3", 0, 0x10, "\x00\x04MQTT\x04\x1e\x00\x00\x00\x00\x00\x01t\x00\x00", Malformed},
		{"bytes after a CONNECT", 0, 0x10, hello5 + "\x00\x00\x00x", Malformed},
		{"a control character in an identifier", 0, 0x10, hello5 + "\x00\x00\x01\x1b", Malformed},
		{"authentication data alone", 0, 0x10, hello5 + "\x03\x16\x00\x00\x00\x00", ProtocolError},
		{"a flag property of 2", 0, 0x10, hello5 + "\x02\x17\x02\x00\x00", ProtocolError},
		{"QoS 3", V311, 0x36, "\x00\x01t\x00\x01", Malformed},
		{"a wildcard in a topic", V311, 0x30, "\x00\x01#", Malformed},
		{"a byte order mark in a topic", V311, 0x30, "\x00\x03\ufeff", Success},
		{"a noncharacter in a topic", V311, 0x30, "\x00\x03\uffff", Malformed},
		{"an overlong NUL in a topic", V311, 0x30, "\x00\x02\xc0\x80", Malformed},
		{"a line break in a user property", V5, 0x30, "\x00\x01t\x06\x26\x00\x00\x00\x01\n", Success},
		{"a NUL in a user property", V5, 0x30, "\x00\x01t\x06\x26\x00\x00\x00\x01\x00", Malformed},
		{"a line break in a content type", V5, 0x30, "\x00\x01t\x04\x03\x00\x01\n", Malformed},
		{"a property that overruns the properties", V5, 0x30, "\x00\x01t\x02\x02\x00\x00\x00\x01", Malformed},
		{"an alias of 0", V5, 0x30, "\x00\x01t\x03\x23\x00\x00", InvalidAlias},
		{"a reason before MQTT 5", V311, 0x40, "\x00\x01\x00", Malformed},
		{"PUBREL's reason in a PUBACK", V5, 0x40, "\x00\x01\x92", ProtocolError},
		{"a reason with no properties", V5, 0x50, "\x00\x01\x97", Success},
		{"a subscription identifier of 0", V5, 0x82, "\x00\x01\x02\x0b\x00\x00\x01t\x00", ProtocolError},
		{"options before MQTT 5", V311, 0x82, "\x00\x01\x00\x01t\x04", Malformed},
		{"a filter with no options", V311, 0x82, "\x00\x01\x00\x01t", Malformed},
		{"an empty filter", V5, 0xa2, "\x00\x01\x00\x00\x00", Malformed},
		{"an UNSUBSCRIBE of nothing", V311, 0xa2, "\x00\x01", ProtocolError},
		{"a DISCONNECT with its will", V5, 0xe0, "\x04", Success},
		{"CONNACK's reason in a DISCONNECT", V5, 0xe0, "\x84", ProtocolError},
	} {
		if err := parse(Packet{tc.first, []byte(tc.body)}, tc.v); reasonOf(t, err) != tc.reason {
			t.Errorf("%s: got %v, want the reason %#x", tc.name, err, tc.reason)
		}
	}
}

func TestSplitFilter(t *testing.T) {
	for filter, want := range map[string]string{
		"#": "#", "+/+/": "+/+/", "/": "/", "$share": "$share", "$share/g/#": "#", "$share/g//": "/",
		"": "", "a#": "", "#/": "", "a/+b": "", "$share/": "", "$share/g": "", "$share/g/": "", "$share//a": "", "$share/g+/a": "",
	} {
		if topics, _, ok := SplitFilter(filter); topics != want || ok != (want != "") {
			t.Errorf("SplitFilter(%q) = %q, %v; want %q", filter, topics, ok, want)
		}
	}
}

// Paho's codec is the judge, in both directions.
func TestMessagesAgreeWithPaho(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 1))
	text := func() string {
		return strings.Repeat([]string{"a", "é", "/", "𝄞"}[random.IntN(4)], 1+random.IntN(70))
	}
	for range 1000 {
		sent := &packets.Publish{Topic: text(), QoS: byte(random.IntN(3)), Retain: random.IntN(2) == 0, Properties: &packets.Properties{}}
		sent.Payload = bytes.Repeat([]byte{0xff}, 1+random.IntN(1<<random.IntN(16)))
		if sent.QoS > 0 {
			sent.PacketID, sent.Duplicate = uint16(1+random.IntN(65535)), random.IntN(2) == 0
		}
		if random.IntN(2) == 0 {
			sent.Properties = &packets.Properties{
				PayloadFormat: new(byte(0)), MessageExpiry: new(random.Uint32()), ContentType: text(), ResponseTopic: text(), CorrelationData: []byte("\x00" + text()),
			}
		}
		for range random.IntN(4) {
			sent.Properties.User = append(sent.Properties.User, packets.User{Key: "k", Value: text()})
		}
		var stream bytes.Buffer
		if _, err := sent.WriteTo(&stream); err != nil {
			t.Fatal(err)
		}
		if _, n, err := Next(stream.Bytes()[:random.IntN(stream.Len())], V5, MaxPacketBytes); n != 0 || err != nil {
			t.Fatalf("part of a packet gives %d, %v", n, err)
		}
		var m Message
		p, n, err := Next(stream.Bytes(), V5, MaxPacketBytes)
		if err = errors.Join(err, ParsePublish(p, V5, &m)); err != nil || n != stream.Len() || m.Size(V5) != n {
			t.Fatalf("%v: %v, with %d and %d of %d bytes", sent, err, n, m.Size(V5), stream.Len())
		}
		forwarded := Properties(m.Properties.AppendForwarded(nil))
		if expiry, given := m.Properties.Get(MessageExpiry); given {
			forwarded = forwarded.With(expiry)
		}
		m.Properties = forwarded
		back, err := packets.ReadPacket(bytes.NewReader(append(m.AppendHead(nil, V5), m.Payload...)))
		if err != nil || !reflect.DeepEqual(back.Content, sent) {
			t.Fatalf("sent %v, and got back %v, %v", sent, back, err)
		}
	}
}

func TestAnswersSuitEachVersion(t *testing.T) {
	verdicts := []Reason{2, NotAuthorized}
	for want, got := range map[string][]byte{
		"20 02 01 00":          AppendConnAck(nil, V311, true, Success, nil),
		"20 02 00 00":          AppendConnAck(nil, V31, true, Success, nil),
		"20 02 00 04":          AppendConnAck(nil, V311, false, BadCredentials, nil),
		"":                     AppendConnAck(nil, V311, false, Malformed, nil),
		"20 03 00 86 00":       AppendConnAck(nil, V5, false, BadCredentials, nil),
		"40 02 01 02":          AppendAck(nil, V311, PubAck, 258, NoSubscribers),
		"62 03 00 01 92":       AppendAck(nil, V5, PubRel, 1, UnknownID),
		"90 04 00 01 02 80":    AppendVerdicts(nil, V311, SubAck, 1, verdicts),
		"90 05 00 01 00 02 87": AppendVerdicts(nil, V5, SubAck, 1, verdicts),
		"b0 02 00 01":          AppendVerdicts(nil, V311, UnsubAck, 1, verdicts),
		"e0 01 8e":             AppendDisconnect(nil, TakenOver, nil),
	} {
		if fmt.Sprintf("% x", got) != want {
			t.Errorf("got % x, want %s", got, want)
		}
	}
}

// Any refusal has its code, and a PUBLISH that is taken is written as it came.
func FuzzPacket(f *testing.F) {
	f.Add([]byte("\x10\x1d\x00\x04MQTT\x05\xc6\x00\x09\x00\x00\x01c\x00\x00\x01t\x00\x01p\x00\x01u\x00\x01p\xe0\x00"), uint8(2))
	f.Add([]byte("\x3b\x0f\x00\x01t\x00\x01\x08\x26\x00\x01k\x00\x00\x01\x01x\x50\x04\x00\x01\x80\x00"), uint8(2))
	f.Add([]byte("\x82\x0f\x00\x01\x00\x0a$share/g/#\x01\xa2\x05\x00\x02\x00\x01+"), uint8(1))
	f.Fuzz(func(t *testing.T, in []byte, level uint8) {
		v := V31 + Version(level%3)
		for {
			p, n, err := Next(in, v, 1<<16)
			if reasonOf(t, err) != Success || n == 0 || reasonOf(t, parse(p, v)) != Success {
				return
			}
			switch p.Type() {
			case Connect:
				if !MayOpen(in[:8]) {
					t.Fatalf("%q is a CONNECT, and could not open a connection", in[:n])
				}
			case Publish:
				var m Message
				_ = ParsePublish(p, v, &m)
				if out := append(m.AppendHead(nil, v), m.Payload...); !bytes.Equal(out, in[:n]) || m.Size(v) != n {
					t.Fatalf("%q is written as %q, with the size %d", in[:n], out, m.Size(v))
				}
			case Subscribe, Unsubscribe:
				request, _ := ParseFilters(p, v)
				for filter, o := range request.All() {
					if topics, _, ok := SplitFilter(string(filter)); o.QoS() > 2 || !ok || strings.Contains(topics[:len(topics)-1], "#") {
						t.Fatalf("took the filter %q with the options %#x", filter, o)
					}
				}
			}
			in = in[n:]
		}
	})
}
