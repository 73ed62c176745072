package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func framed(kind byte, header, body string) []byte {
	prefix := be.AppendUint32(be.AppendUint32(nil, uint32(4+len(header)+len(body))), uint32(kind)<<24|uint32(len(header)))
	return append(prefix, header+body...)
}

func valuesOf(c *Command) map[string]string {
	all := map[string]string{}
	for _, f := range c.Fields {
		all[string(f.Name)] = string(f.Value)
	}
	return all
}

func TestSize(t *testing.T) {
	for _, tc := range []struct {
		name, in string
		want     int
		err      error
	}{
		{name: "waits for the length", in: "\x00\x00\x00"},
		{name: "waits for the header's length", in: "\x00\x00\x00\x09\x00"},
		{name: "takes the limit", in: "\x00\x10\x00\x00\x01\x04\x00\x00", want: 4 + 1<<20},
		{name: "refuses on the length alone", in: "\x00\x10\x00\x01", err: ErrMalformed},
		{name: "refuses a negative length", in: "\xff\xff\xff\xff", err: ErrMalformed},
		{name: "needs room for the header's length", in: "\x00\x00\x00\x03", err: ErrMalformed},
		{name: "knows two kinds", in: "\x00\x00\x00\x04\x02\x00\x00\x00", err: ErrMalformed},
		{name: "keeps the header inside", in: "\x00\x00\x00\x05\x00\x00\x00\x02", err: ErrMalformed},
		{name: "bounds the header", in: "\x00\x10\x00\x00\x00\x04\x00\x01", err: ErrMalformed},
	} {
		if got, err := Size([]byte(tc.in), 1<<20); got != tc.want || !errors.Is(err, tc.err) {
			t.Errorf("%s: got %d, %v", tc.name, got, err)
		}
	}
}

func TestHeadersAsClientsWriteThem(t *testing.T) {
	want := map[string]string{"b": "orders", "i": "TAGS\x01é😀/\x02"}
	for name, frame := range map[string][]byte{
		"Java":   framed(0, `{"code":310,"extFields":{"b":"orders","i":"TAGS\u0001é😀/\u0002"},"flag":2,"language":"JAVA","opaque":-7,"serializeTypeCurrentRPC":"JSON","version":409}`, "body"),
		"spaced": framed(0, ` { "code" : 310, "x": [{"}": 1}], "remark": null, "flag": 2, "opaque": -7, "language": "JAVA", "extFields": {"b": "orders", "j": null, "i": "TAGS\u0001\u00e9\ud83d\ude00\/\u0002"} }`+"\n", "body"),
		"binary": framed(1, "\x01\x36\x00\x01\x99\xff\xff\xff\xf9\x00\x00\x00\x02\x00\x00\x00\x00\x00\x00\x00\x21"+"\x00\x01b\x00\x00\x00\x06orders"+"\x00\x01i\x00\x00\x00\x0d"+want["i"], "body"),
	} {
		var c Command
		if err := c.Parse(frame); err != nil || c.Header != (Header{name == "binary", SendShort, -7, OneWay}) || string(c.Language) != "JAVA" || string(c.Body) != "body" || !maps.Equal(valuesOf(&c), want) {
			t.Errorf("%s: got %+v, %q, %v", name, c.Header, valuesOf(&c), err)
		}
	}
}

func TestMalformedHeadersAreRefused(t *testing.T) {
	withFields := func(count int) string {
		return `{"code":1,"extFields":{"a":1` + strings.Repeat(`,"a":1`, count-1) + `}}`
	}
	if err := new(Command).Parse(framed(0, withFields(MaxFields), "")); err != nil {
		t.Error(err)
	}
	for _, header := range []string{
		``, `{}`, `[]`, `{"code":1}x`, `{"code":1,}`, `{"code":1.5}`, `{"code":4294967296}`, `{"code":1,"remark":"\q"}`, `{"code":1,"remark":"\u12"}`,
		`{"code":1,"remark":"`, `{"code":1,"extFields":{"a":{}}}`, `{"code":1,"extFields":[]}`, `{"code":1,"x":[}`, `{"code":1,"x":nope}`, withFields(MaxFields + 1),
	} {
		if err := new(Command).Parse(framed(0, header, "")); !errors.Is(err, ErrMalformed) {
			t.Errorf("%.50s gave %v", header, err)
		}
	}
	w := Begin(nil, Header{Binary: true}, "remark")
	w.Text("name", "value")
	whole := string(w.End(nil)[prefixBytes:])
	for n := range len(whole) {
		if err := new(Command).Parse(framed(1, whole[:n], "")); !errors.Is(err, ErrMalformed) {
			t.Errorf("%d of a binary header's %d bytes gave %v", n, len(whole), err)
		}
	}
}

func TestWhatIsWrittenIsReadAgain(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func() (s string) {
		for range random.IntN(6) {
			s += []string{"a", `"`, `\`, "\x00", "\x01", "\n", "é", "😀", "u0041", "}"}[random.IntN(10)]
		}
		return s
	}
	var c Command
	for range 2000 {
		h, remark, body, want := Header{random.IntN(2) == 0, Code(random.IntN(400)), int32(random.Uint32()), random.Int32N(4)}, text(), text(), map[string]string{}
		w := Begin([]byte("before"), h, remark)
		for i := range random.IntN(4) {
			name, value, number := fmt.Sprint(i, text()), text(), int64(random.Uint64())
			w.Text(name, value)
			w.Int("n"+name, number)
			want[name], want["n"+name] = value, fmt.Sprint(number)
		}
		frame := w.End([]byte(body))[len("before"):]
		size, err := Size(frame, 1<<20)
		if err = errors.Join(err, c.Parse(frame)); err != nil || size != len(frame) || c.Header != h || string(c.Remark) != remark || string(c.Body) != body || !maps.Equal(valuesOf(&c), want) {
			t.Fatalf("%q gave %+v, %v", frame, c, err)
		} else if !h.Binary && !json.Valid(frame[prefixBytes:len(frame)-len(body)]) {
			t.Fatalf("%q is not JSON", frame)
		}
	}
}

func TestASignatureCoversEachValueOnceInTheOrderOfTheNames(t *testing.T) {
	var c Command
	err := c.Parse(framed(0, `{"code":1,"extFields":{"b":"old","a":"2","Signature":"c2ln","AccessKey":"1","b":"3"}}`, "4"))
	if signature, content := c.Signed(); err != nil || string(signature) != "sig" || string(bytes.Join(content, nil)) != "1234" || c.Text("b") != "3" {
		t.Errorf("got %q, %q, %v", signature, content, err)
	}
}

func TestIDsListABatch(t *testing.T) {
	for host, want := range map[string]string{
		"10.0.0.1:10911":          "0A00000100002A9F00000000000000FF,0A00000100002A9F0000000000000100",
		"[::ffff:10.0.0.1]:10911": "0A00000100002A9F00000000000000FF,0A00000100002A9F0000000000000100",
		"[::1]:1":                 "000000000000000000000000000000010000000100000000000000FF,00000000000000000000000000000001000000010000000000000100",
	} {
		var c Command
		w := Begin(nil, Header{}, "")
		w.IDs("msgId", netip.MustParseAddrPort(host), 255, 2)
		if err := c.Parse(w.End(nil)); err != nil || c.Text("msgId") != want {
			t.Errorf("%s gave %s, %v", host, c.Text("msgId"), err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(true, "\x00\x0a\x09\x00\x00\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x01r\x00\x00\x00\x08\x00\x01a\x00\x00\x00\x01b")
	f.Add(false, `{"code":10,"x":[1],"remark":"\ud83d\ude00\ud83d\n","extFields":{"a":"\u0001","b":2,"c":null}}`)
	f.Fuzz(func(t *testing.T, binary bool, header string) {
		var c, again Command
		frame := framed(map[bool]byte{true: binaryKind}[binary], header, "body")
		if _, err := Size(frame, 1<<20); err != nil || c.Parse(frame) != nil {
			return
		}
		w := Begin(nil, c.Header, string(c.Remark))
		for _, field := range c.Fields {
			w.Text(string(field.Name), string(field.Value))
		}
		if err := again.Parse(w.End(c.Body)); err != nil || again.Header != c.Header || !maps.Equal(valuesOf(&again), valuesOf(&c)) {
			t.Fatalf("%+v became %+v, %v", c, again, err)
		}
		var members struct{ ExtFields map[string]any }
		if binary || !utf8.ValidString(header) || !strings.Contains(header, `"extFields"`) || strings.Count(strings.ToLower(header), "ext") > 1 || json.Unmarshal([]byte(header), &members) != nil {
			return
		}
		for _, name := range slices.Sorted(maps.Keys(members.ExtFields)) {
			if want, isText := members.ExtFields[name].(string); isText && c.Text(name) != want {
				t.Fatalf("the field %q is %q, and encoding/json reads %q", name, c.Text(name), want)
			}
		}
	})
}
