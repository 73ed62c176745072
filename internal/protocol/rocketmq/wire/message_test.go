package wire

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
)

func TestAMessageIsLaidOutAsClientsReadIt(t *testing.T) {
	m := Message{
		Topic: "t", Queue: 1, Flag: 2, Offset: 3, Physical: 4, SysFlag: Committed, BornAt: 5, BornHost: netip.MustParseAddrPort("[::6]:7"),
		StoredAt: 8, StoreHost: netip.MustParseAddrPort("10.0.0.9:10"), Retries: 11, Body: []byte("123456789"), Properties: []byte("a\x01b\x02"),
	}
	want := strings.ReplaceAll("ff 00000075 daa320a7 4bf43926 00000001 00000002 0000000000000003 0000000000000004 00000018"+
		" 0000000000000005 00000000000000000000000000000006 00000007 0000000000000008 0a000009 0000000a 0000000b 0000000000000000"+
		" 00000009 313233343536373839 01 74 0004 61016202", " ", "")
	if got := fmt.Sprintf("%x", m.AppendTo([]byte{0xff})); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestPropertiesStayApart(t *testing.T) {
	var text []byte
	for _, p := range [][2]string{{"a", "1"}, {"", "2"}, {"b\x01", "3"}, {"c", "\x02d\x014"}, {"e", strings.Repeat("5", MaxPropertiesBytes-6)}, {"f", ""}} {
		text = AppendProperty(text, p[0], []byte(p[1]))
	}
	var got string
	for name, value := range Properties(append(text, "junk\x02\x02g\x017"...)) {
		got += fmt.Sprintf("%s=%s ", name, value)
	}
	if got != "a=1 f= g=7 " {
		t.Errorf("got %.80q", got)
	}
}

const sentMessage = "\x00\x00\x00\x1b\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x07\x00\x00\x00\x02hi\x00\x03a\x01b"

func TestCutSent(t *testing.T) {
	if m, rest, err := CutSent([]byte(sentMessage + "next")); err != nil || m.Flag != 7 || string(m.Body) != "hi" || string(m.Properties) != "a\x01b" || string(rest) != "next" {
		t.Errorf("got %+v, %q, %v", m, rest, err)
	}
	for n := range len(sentMessage) {
		if _, _, err := CutSent([]byte(sentMessage[:n])); !errors.Is(err, ErrMalformed) {
			t.Errorf("%d bytes gave %v", n, err)
		}
	}
}

func FuzzBatch(f *testing.F) {
	f.Add([]byte(sentMessage + sentMessage))
	f.Fuzz(func(t *testing.T, batch []byte) {
		const fixedBytes = 22
		m, rest, err := CutSent(batch)
		if err != nil {
			return
		} else if fixedBytes+len(m.Body)+len(m.Properties)+len(rest) != len(batch) {
			t.Fatalf("got %+v and %q", m, rest)
		}
		for name, value := range Properties(m.Properties) {
			if again := AppendProperty(nil, name, value); again != nil && !bytes.Contains(m.Properties, again[:len(again)-1]) {
				t.Fatalf("%q is not in %q", again, m.Properties)
			}
		}
	})
}
