package discovery

import (
	"encoding/hex"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func unhex(t testing.TB, parts ...string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(strings.Join(parts, ""), " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// Parts of a datagram, written out by the rules of Artemis's buffers.
var (
	ids      = "00000001 006e  00000001 0073"
	netty    = "00000001 0063  0000004a 004a" + hex.EncodeToString([]byte(nettyFactory))
	host     = "00000004 0068006f00730074 03 00000009 0009 6c6f63616c686f7374"
	portKey  = "00000004 0070006f00720074"
	port     = portKey + "03 00000004 0035003600370032"
	sslKey   = "0000000a 000a" + hex.EncodeToString([]byte("sslEnabled"))
	one, two = "00000001", "00000002"
)

func TestArtemisDatagramIsWrittenByteForByte(t *testing.T) {
	got := artemisDatagram{"n", "s", "c", hint{address: "localhost:5672"}}.encode()
	if want := unhex(t, ids, one, netty, two, host, port); string(got) != string(want) {
		t.Errorf("got %x\nwant %x", got, want)
	}
}

func TestDecodeArtemis(t *testing.T) {
	long := "00000001 006b 03 00000fff 00001ffe" + strings.Repeat("6100", 4095)
	for _, tc := range []struct {
		name  string
		parts []string
		want  hint
	}{
		{"parameters in any order", []string{ids, one, netty, two, port, host}, hint{address: "localhost:5672"}},
		{"a port that is a number", []string{ids, one, netty, one, portKey, "01 00001628"}, hint{address: "localhost:5672"}},
		{"a port that is a long", []string{ids, one, netty, one, portKey, "02 0000000000001628"}, hint{address: "localhost:5672"}},
		{"TLS as a boolean, and the default port", []string{ids, one, netty, one, sslKey, "00 ff"}, hint{address: "localhost:61616", tls: true}},
		{"a long string, and trailing bytes", []string{ids, one, netty, two, long, port, "ffff"}, hint{address: "localhost:5672"}},
		{"the last of two connectors", []string{ids, two, netty, "00000000", netty, one, port}, hint{address: "localhost:5672"}},
		{"no connector", []string{ids, "00000000"}, hint{}},
		{"a count that lies", []string{ids, "ffffffff", netty, "ffffffff"}, hint{}},
		{"a connector that is not TCP", []string{ids, one, "00000001 0063 00000001 0078 00000000"}, hint{}},
		{"a host with a line end", []string{ids, one, netty, one, "00000004 0068006f00730074 03 00000002 0061000a"}, hint{}},
		{"port 0", []string{ids, one, netty, one, portKey, "01 00000000"}, hint{}},
	} {
		d, ok := decodeArtemis(unhex(t, tc.parts...))
		if ok != (tc.want != hint{}) || ok && d.hint != tc.want {
			t.Errorf("%s: got %+v, %v", tc.name, d, ok)
		}
	}
}

func TestArtemisDatagramSurvivesARoundTripAndNoCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringN(0, 40, -1)
		d := artemisDatagram{text.Draw(t, "node"), text.Draw(t, "start"), text.Draw(t, "name"), hint{
			address: rapid.SampledFrom([]string{"a:1", "10.0.0.1:61616", "[fd00::1]:5672"}).Draw(t, "address"), tls: rapid.Bool().Draw(t, "tls"),
		}}
		datagram := d.encode()
		if got, ok := decodeArtemis(datagram); !ok || got != d {
			t.Fatalf("got %+v, %v", got, ok)
		}
		if _, ok := decodeArtemis(datagram[:rapid.IntRange(0, len(datagram)-1).Draw(t, "cut")]); ok {
			t.Fatal("a part was accepted")
		}
	})
}

func TestDecodeActiveMQ(t *testing.T) {
	for text, want := range map[string]hint{
		"default.ActiveMQ-4.alive.%localhost%tcp://Host:61616?soTimeout=1": {address: "host:61616"},
		"default.ActiveMQ-4.dead.%localhost%nio+ssl://[::1]:1":             {address: "[::1]:1", tls: true, leaving: true},
		"default.ActiveMQ-4.alive.%localhost%auto://h:1":                   {address: "h:1", detects: true},
		"other.ActiveMQ-4.alive.%localhost%tcp://h:1":                      {},
		"default.ActiveMQ-4.alive.%localhost%vm://broker":                  {},
		"default.ActiveMQ-4.alive.%localhost%tcp://231.7.7.7:1":            {},
		"default.ActiveMQ-4.alive.":                                        {},
	} {
		if got, ok := decodeActiveMQ("default", []byte(text)); ok != (want != hint{}) || ok && got != want {
			t.Errorf("%s: got %+v, %v", text, got, ok)
		}
	}
}

func FuzzDatagram(f *testing.F) {
	f.Add(unhex(f, ids, one, netty, two, host, port))
	f.Add(encodeActiveMQ("default", alive, "tcp", "host:61616"))
	f.Fuzz(func(t *testing.T, datagram []byte) {
		d, ok := decodeArtemis(datagram)
		if !ok {
			d.hint, ok = decodeActiveMQ("default", datagram)
		}
		if ok && (len(d.address) > 255 || strings.ContainsFunc(d.address, func(r rune) bool { return r <= ' ' || r > '~' })) {
			t.Errorf("accepted %q", d.address)
		}
	})
}
