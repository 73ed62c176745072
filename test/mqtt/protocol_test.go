package mqtt_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/transport"
	"github.com/weftmq/weft/test/harness"
	"github.com/weftmq/weft/test/mqtt/raw"
)

func TestProtocol(t *testing.T) {
	t.Parallel()
	w := harness.Serve(t, options("", "[limits]\nmessage_size = \"1MiB\""))
	together(t, w.Address("mqtt"), map[string]func(*testing.T, string){
		"a faulty CONNECT is refused":                      faultyConnects,
		"a faulty packet ends its connection":              faultyPackets,
		"a filter is refused alone":                        faultyFilters,
		"acknowledgements keep their order":                orderedAcknowledgements,
		"unknown identifiers are answered":                 unknownIdentifiers,
		"the window holds QoS 2 until PUBCOMP":             windowOfQoS2,
		"too many unreleased messages end the connection":  passedReceiveMaximum,
		"the broker gives topics aliases":                  outboundAliases,
		"a silent client is dropped, and its will is sent": silentClient,
		"identifiers wrap round one that is in use":        wrappingIdentifiers,
		"a bridge does not get its own messages":           bridgeClient,
		"a subscriber misses what is too large for it":     smallSubscriber,
	})
}

func faultyConnects(t *testing.T, address string) {
	hello := func(name, rest string) string { return raw.Packet(0x10, raw.Text(name), rest) }
	for name, tc := range map[string]struct{ packet, want string }{
		"another packet first":     {raw.Packet(raw.PingReq), ""},
		"another protocol":         {hello("MQTX", "\x04\x02\x00\x00\x00\x01a"), ""},
		"level 6":                  {hello("MQTT", "\x06\x02\x00\x00\x00\x01a"), "\x20\x00\x01"},
		"3.1 under the later name": {hello("MQTT", "\x03\x02\x00\x00\x00\x01a"), "\x20\x00\x01"},
		"3.1 with no identifier":   {hello("MQIsdp", "\x03\x02\x00\x00\x00\x00"), "\x20\x00\x02"},
		"the reserved flag":        {hello("MQTT", "\x04\x03\x00\x00\x00\x01a"), ""},
		"a will's QoS and no will": {hello("MQTT", "\x05\x0a\x00\x00\x00\x00\x01a"), "\x20\x00\x81"},
		"a wildcard in the will":   {raw.Hello{Level: 5, Will: will("", "a/#", "")}.Packet(), "\x20\x00\x82"},
		"a property twice":         {raw.Hello{Level: 5, Properties: lastsTenMinutes + lastsTenMinutes}.Packet(), "\x20\x00\x82"},
		"a receive maximum of 0":   {raw.Hello{Level: 5, Properties: "\x21\x00\x00"}.Packet(), "\x20\x00\x82"},
		"an authentication method": {raw.Hello{Level: 5, Properties: "\x15" + raw.Text("KERBEROS")}.Packet(), "\x20\x00\x8c"},
		"too long an identifier":   {raw.Hello{Level: 5, ID: strings.Repeat("x", 1025)}.Packet(), "\x20\x00\x85"},
		"a wrong password":         {raw.Hello{User: "guest", Password: "wrong"}.Packet(), "\x20\x00\x04"},
		"a huge length":            {"\x10\xff\xff\xff\x7f\x00\x04MQTT", ""},
	} {
		p := dial(t, address)
		must(t, p.SetDeadline(time.Now().Add(transport.OpeningTimeout/2))) // None is left to that timeout.
		if got := strings.Join(p.say(tc.packet).closes(), ""); !strings.HasPrefix(got, tc.want) || tc.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func faultyPackets(t *testing.T, address string) {
	publish := func(topic, properties string) string {
		return raw.Packet(raw.Publish, raw.Text(topic), raw.Properties(properties))
	}
	subscribe := func(properties, filters string) string {
		return raw.Packet(raw.Subscribe, raw.Number(1), raw.Properties(properties), filters)
	}
	for name, tc := range map[string]struct {
		packet string
		reason byte
	}{
		"a second CONNECT":             {raw.Hello{Level: 5}.Packet(), 0x82},
		"a server's packet":            {raw.Packet(raw.PingResp), 0x82},
		"AUTH with no method":          {raw.Packet(0xf0), 0x82},
		"wrong flags":                  {raw.Packet(0x60, raw.Number(1)), 0x81},
		"a ping with a body":           {raw.Packet(raw.PingReq, "x"), 0x81},
		"a length with needless bytes": {"\xc0\x80\x00", 0x81},
		"a packet above the limit":     {"\x30\x80\x80\x41", 0x95},
		"a duplicate at QoS 0":         {raw.Packet(raw.Publish|raw.Dup, raw.Text("a"), "\x00"), 0x81},
		"the identifier 0":             {raw.Packet(raw.Publish|raw.QoS1, raw.Text("a"), "\x00\x00\x00"), 0x82},
		"a surrogate":                  {publish("\xed\xa0\x80", ""), 0x81},
		"a line break in the topic":    {publish("a\nb", ""), 0x81},
		"an unknown reason code":       {raw.Packet(raw.PubAck, raw.Number(1), "\xff"), 0x82},
		"no topic":                     {publish("", ""), 0x82},
		"too many levels":              {publish(strings.Repeat("/", 201), ""), 0x90},
		"an unknown alias":             {publish("", "\x23\x00\x07"), 0x82},
		"too high an alias":            {publish("a", "\x23\x01\x01"), 0x94},
		"a subscription identifier":    {publish("a", "\x0b\x01"), 0x82},
		"a wildcard for the response":  {publish("a", "\x08"+raw.Text("+")), 0x82},
		"a property of CONNECT":        {publish("a", lastsTenMinutes), 0x81},
		"no filter":                    {subscribe("", ""), 0x82},
		"a wildcard within a level":    {subscribe("", raw.Text("a+")+"\x00"), 0x81},
		"reserved options":             {subscribe("", raw.Text("a")+"\x40"), 0x81},
		"retain handling 3":            {subscribe("", raw.Text("a")+"\x30"), 0x82},
		"No Local in a share":          {subscribe("", raw.Text("$share/g/a")+"\x04"), 0x82},
		"an expiry only at the end":    {raw.Packet(raw.Disconnect, "\x00", raw.Properties(lastsTenMinutes)), 0x82},
	} {
		t.Run(name, func(t *testing.T) { greet(t, address, raw.Hello{Level: 5}, false).say(tc.packet).dismissed(tc.reason) })
	}
}

func faultyFilters(t *testing.T, address string) {
	filters, verdicts := raw.Text(unique())+"\x02", "\x02"
	for _, filter := range []string{"$queue/orders", strings.Repeat("/", 201), strings.Repeat("x", 4001)} {
		filters, verdicts = filters+raw.Text(filter)+"\x00", verdicts+"\x8f"
	}
	greet(t, address, raw.Hello{Level: 5}, false).
		say(raw.Packet(raw.Subscribe, raw.Number(9), "\x00", filters)).hear(raw.Packet(raw.SubAck, raw.Number(9), "\x00", verdicts))
	if last := greet(t, address, raw.Hello{}, false).say(raw.Packet(raw.Subscribe, raw.Number(9), raw.Text("a+"), "\x00")).closes(); last != nil {
		t.Errorf("MQTT 3.1.1 got %q, and must only be closed", last)
	}
}

func orderedAcknowledgements(t *testing.T, address string) {
	topic := unique()
	must(t, greet(t, address, raw.Hello{ID: unique(), Resume: true}, false).subscribe(topic, 1).Close())
	p := greet(t, address, raw.Hello{Level: 5}, false)
	// The first waits for the disk, and the others would not have to.
	p.say(p.message(raw.QoS1, topic, 1, ""), p.message(raw.QoS1, strings.Repeat("/", 201), 2, ""), p.message(raw.QoS1, "$"+unique(), 3, "")).
		hear(ack(raw.PubAck, 1), raw.Packet(raw.PubAck, raw.Number(2), "\x90"), raw.Packet(raw.PubAck, raw.Number(3), "\x10"))
}

func unknownIdentifiers(t *testing.T, address string) {
	greet(t, address, raw.Hello{Level: 5}, false).say(ack(raw.PubAck, 5), ack(raw.PubComp, 5), ack(raw.PubRec, 6), ack(raw.PubRel, 7)).
		hear(raw.Packet(raw.PubRel, raw.Number(6), "\x92"), raw.Packet(raw.PubComp, raw.Number(7), "\x92")).ping()
}

// sendExactlyOnce publishes at QoS 2.
func sendExactlyOnce(t *testing.T, address, topic string, payloads ...string) {
	t.Helper()
	p := greet(t, address, raw.Hello{}, false)
	for _, payload := range payloads {
		p.say(p.message(raw.QoS2, topic, 1, payload), ack(raw.PubRel, 1)).hear(ack(raw.PubRec, 1), ack(raw.PubComp, 1))
	}
}

func windowOfQoS2(t *testing.T, address string) {
	for _, properties := range []string{"", lastsTenMinutes} {
		topic := unique()
		s := greet(t, address, raw.Hello{Level: 5, ID: unique(), Properties: properties + "\x21\x00\x01"}, false).subscribe(topic, 2)
		sendExactlyOnce(t, address, topic, "a", "b", "c")
		s.hear(s.message(raw.QoS2, topic, 1, "a")).say(ack(raw.PubRec, 1)).hear(ack(raw.PubRel, 1)).ping()
		s.say(ack(raw.PubComp, 1)).hear(s.message(raw.QoS2, topic, 2, "b"))
		s.say(raw.Packet(raw.PubRec, raw.Number(2), "\x80")).hear(s.message(raw.QoS2, topic, 3, "c")) // A refusal needs no PUBREL.
	}
}

func passedReceiveMaximum(t *testing.T, address string) {
	const maximum = 1024
	p, topic := greet(t, address, raw.Hello{Level: 5}, false), unique()
	var all []string
	for id := 1; id <= maximum; id++ {
		all = append(all, p.message(raw.QoS2, topic, id, ""))
	}
	for p.say(all...); len(all) > 0; all = all[1:] {
		p.next()
	}
	p.say(p.message(raw.QoS2, topic, maximum+1, "")).dismissed(0x93)
}

func outboundAliases(t *testing.T, address string) {
	a, b := unique(), unique()
	p := greet(t, address, raw.Hello{Level: 5, Properties: "\x22\x00\x01"}, false).subscribe(a, 0).subscribe(b, 0)
	alias := raw.Properties("\x23\x00\x01")
	p.say(p.message(0, a, 0, "1"), p.message(0, b, 0, "2"), p.message(0, a, 0, "3")).
		hear(raw.Packet(raw.Publish, raw.Text(a), alias, "1"), p.message(0, b, 0, "2"), raw.Packet(raw.Publish, raw.Text(""), alias, "3"))
}

func silentClient(t *testing.T, address string) {
	topic := unique()
	s, began := greet(t, address, raw.Hello{}, false).subscribe(topic, 0), time.Now()
	greet(t, address, raw.Hello{Level: 5, KeepAlive: 1, Will: will("", topic, "gone")}, false).dismissed(0x8d)
	if s.hear(s.message(0, topic, 0, "gone")); time.Since(began) < 1500*time.Millisecond {
		t.Errorf("dropped after %v", time.Since(began))
	}
}

func wrappingIdentifiers(t *testing.T, address string) {
	const run, runs = 1000, 66
	topic := unique()
	s, p := greet(t, address, raw.Hello{}, false).subscribe(topic, 1), greet(t, address, raw.Hello{}, false)
	p.say(p.message(raw.QoS1, topic, 1, "kept")).next()
	s.hear(s.message(raw.QoS1, topic, 1, "kept"))
	id := 1
	for range runs {
		var sent, wanted, receipts []string
		for n := range run {
			if id++; id > 65535 {
				id = 2
			}
			payload := fmt.Sprint(n)
			sent, wanted = append(sent, p.message(raw.QoS1, topic, n+1, payload)), append(wanted, s.message(raw.QoS1, topic, id, payload))
			receipts = append(receipts, ack(raw.PubAck, id))
		}
		p.say(sent...)
		s.hear(wanted...).say(receipts...)
	}
}

func bridgeClient(t *testing.T, address string) {
	topic := unique()
	b := greet(t, address, raw.Hello{Level: 0x84}, false).subscribe(topic, 0)
	b.say(b.message(0, topic, 0, "its own")).ping()
	greet(t, address, raw.Hello{}, false).say(b.message(raw.Retain, topic, 0, "another's"))
	b.hear(b.message(raw.Retain, topic, 0, "another's"))
}

func smallSubscriber(t *testing.T, address string) {
	topic := unique()
	p := greet(t, address, raw.Hello{Level: 5, Properties: "\x27\x00\x00\x01\x00"}, false).subscribe(topic, 0)
	p.say(p.message(0, topic, 0, strings.Repeat("x", 256)), p.message(0, topic, 0, "small")).hear(p.message(0, topic, 0, "small"))
}
