package wire

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const header = "<?xml version='1.0'?><stream:stream xmlns='jabber:client' xmlns:stream='http://etherx.jabber.org/streams'>"

// read feeds a stream in pieces, and returns its stanzas written again, and then how it ended.
func read(stream string, piece, maxBytes int) string {
	d := Decoder{MaxBytes: maxBytes}
	var out, held []byte
	for rest := []byte(stream); ; {
		event, e, n, err := d.Next(held)
		held = held[n:]
		if fault, ok := errors.AsType[*StreamError](err); ok {
			return string(out) + fault.Condition
		}
		switch {
		case event == Stanza:
			out = e.Append(out, ClientSpace)
		case event == Closed:
			return string(out) + "closed"
		case event == NeedMore && len(rest) == 0:
			return string(out)
		case event == NeedMore:
			n := min(piece, len(rest))
			held, rest = append(held, rest[:n]...), rest[n:]
		}
	}
}

var streams = []struct{ name, in, want string }{
	{"skips white space between stanzas", " <a/>\r\n\t<b></b > </stream:stream>", "<a/><b/>closed"},
	{"waits for the end", "<a><b/>", ""},
	{"reads references", "<a x='&#x41;&quot;&apos;'>&lt;&#66;&amp;&gt;</a>", `<a x='A"&apos;'>&lt;B&amp;&gt;</a>`},
	{"takes > in a value", `<a x=">" y = '"'/>`, `<a x='&gt;' y='"'/>`},
	{"reads CDATA as text", "<a><![CDATA[<b>&x;]]]]></a>", "<a>&lt;b&gt;&amp;x;]]</a>"},
	{"normalises line ends", "<a x='1\r\n2\t3&#10;'>1\r\n2\r3&#13;</a>", "<a x='1 2 3&#10;'>1\n2\n3&#13;</a>"},
	{"resolves prefixes", "<p:a xmlns:p='u' p:x='1' xml:lang='de'><p:b/><c/></p:a>", "<a xmlns='u' xmlns:n0='u' n0:x='1' xml:lang='de'><b/><c xmlns='jabber:client'/></a>"},
	{"restores a shadowed namespace", "<a><b xmlns=''><c/></b><d/></a>", "<a><b xmlns=''><c/></b><d/></a>"},
	{"takes letters of any script", "<größe 温='1'/>", "<größe 温='1'/>"},
	{"forgets a prefix", "<a xmlns:p='u'/><p:a/>", "<a/>" + NotWellFormed},
	{"refuses a DTD", "<!DOCTYPE a>", RestrictedXML},
	{"refuses a comment", "<a><!-- x --></a>", RestrictedXML},
	{"refuses an instruction", "<?xml version='1.0'?>", RestrictedXML},
	{"refuses an entity", "<a>&nbsp;</a>", RestrictedXML},
	{"refuses a lone ampersand", "<a>x & y</a>", NotWellFormed},
	{"refuses a reference to NUL", "<a>&#0;</a>", NotWellFormed},
	{"refuses a surrogate", "<a>&#xD800;</a>", NotWellFormed},
	{"refuses a control character", "<a>\x01</a>", NotWellFormed},
	{"refuses bytes that are not UTF-8", "<a x='\xff'/>", NotWellFormed},
	{"refuses a wrong end tag at once", "<a><b></a>", NotWellFormed},
	{"refuses an attribute twice", "<a x='1' x='2'/>", NotWellFormed},
	{"refuses it under two prefixes", "<a xmlns:p='u' xmlns:q='u' p:x='1' q:x='2'/>", NotWellFormed},
	{"refuses attributes that touch", "<a x='1'y='2'/>", NotWellFormed},
	{"refuses a value without quotes", "<a x=1/>", NotWellFormed},
	{"refuses a name with two colons", "<a xmlns:p='u'><p:b:c/></a>", NotWellFormed},
	{"refuses a name that is no letter", "<a><🙂/></a>", NotWellFormed},
	{"refuses XML's own namespace", "<a xmlns='" + XMLSpace + "'/>", NotWellFormed},
	{"refuses an element in it", "<a><xml:b/></a>", NotWellFormed},
	{"refuses a namespace that expat would", "<a xmlns='u}v'/>", NotWellFormed},
	{"refuses text between stanzas", "<a/>x", "<a/>" + BadFormat},
	{"takes the greatest depth", strings.Repeat("<a>", MaxDepth), ""},
	{"refuses more", strings.Repeat("<a>", MaxDepth+1), PolicyViolation},
	{"takes the greatest size", "<a>" + strings.Repeat("x", 1993) + "</a>", "<a>" + strings.Repeat("x", 1993) + "</a>"},
	{"refuses more before it ends", "<a>" + strings.Repeat("x", 1998), PolicyViolation},
	{"counts a namespace for each use", "<a xmlns:p='" + strings.Repeat("u", 500) + "'><p:b/><p:b/><p:b/></a>", PolicyViolation},
}

func TestDecoder(t *testing.T) {
	for _, tc := range streams {
		t.Run(tc.name, func(t *testing.T) {
			for _, piece := range []int{1, 7, 1 << 20} {
				if got := read(header+tc.in, piece, 2000); got != tc.want {
					t.Errorf("in pieces of %d: got %.200q, want %.200q", piece, got, tc.want)
				}
			}
		})
	}
}

func TestBeforeTheHeader(t *testing.T) {
	for in, want := range map[string]string{
		"GET / HTTP/1.1": NotWellFormed,
		"<?xml version='1.0' encoding='ISO-8859-1'?>": UnsupportedEncoding,
		`<?xml version="1.0" encoding="utf-8"?>`:      "",
		"<?xml-stylesheet href='x'?>":                 RestrictedXML,
		"<?xml version='1.0'?><!DOCTYPE a>":           RestrictedXML,
		"</a>":                                        NotWellFormed,
	} {
		if got := read(in, 1, 2000); got != want {
			t.Errorf("%s: got %q, want %q", in, got, want)
		}
	}
}

func TestTooManyAttributes(t *testing.T) {
	tag := "<a"
	for i := range MaxAttrs {
		tag += fmt.Sprintf(" x%d='1'", i)
	}
	if got := read(header+tag+"/>"+tag+" y='1'/>", 100, 2000); got != tag+"/>"+PolicyViolation {
		t.Errorf("got %q", got)
	}
}

func TestAnyTextStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SampledFrom([]string{"<", ">", "&", "'", `"`, "]]>", "\r", "\n", "\t", "\x00", "\xff", "é", "&amp;", "</a>", " "})
		text := strings.Join(rapid.SliceOf(pieces).Draw(t, "text"), "")
		var got struct {
			Attr string `xml:"x,attr"`
			Text string `xml:",chardata"`
		}
		err := xml.Unmarshal(New("u", "a", "x", text).AddText(text).Bytes(), &got)
		if want := strings.NewReplacer("\x00", "\uFFFD", "\xff", "\uFFFD").Replace(text); err != nil || got.Attr != want || got.Text != want {
			t.Fatalf("got %+q, %v; want %+q", got, err, want)
		}
	})
}

func TestJID(t *testing.T) {
	for in, want := range map[string]string{"Bob@LocalHost./My Desk": "bob@localhost/My Desk", "a/b@c/d": "a/b@c/d", "@a": "", "a b@c": "", "a/": "", "": ""} {
		if j, err := ParseJID(in); j.String() != want || (err == nil) != (want != "") {
			t.Errorf("ParseJID(%q) = %q, %v; want %q", in, j, err, want)
		}
	}
	if got := WrittenLocal(`My\20Orders@queue.localhost/x`); got != "My Orders" {
		t.Errorf("WrittenLocal = %q", got)
	}
}

// FuzzDecoder checks that cuts make no difference, and that what is accepted is written as XML that reads back the same.
func FuzzDecoder(f *testing.F) {
	for _, tc := range streams {
		f.Add(tc.in, uint8(3))
	}
	f.Fuzz(func(t *testing.T, in string, piece uint8) {
		if whole, cut := read(header+in, 1<<20, 1<<20), read(header+in, int(piece)+1, 1<<20); whole != cut {
			t.Fatalf("whole %q, cut %q", whole, cut)
		}
		e, err := Parse([]byte(in), ClientSpace)
		if err != nil {
			return
		}
		written := e.Bytes()
		if again, err := Parse(written, ClientSpace); err != nil || !bytes.Equal(again.Bytes(), written) {
			t.Fatalf("%q does not read back: %v", written, err)
		}
		for d := xml.NewDecoder(bytes.NewReader(written)); err == nil; {
			_, err = d.Token()
		}
		if !errors.Is(err, io.EOF) {
			t.Fatalf("encoding/xml refuses %q: %v", written, err)
		}
	})
}
