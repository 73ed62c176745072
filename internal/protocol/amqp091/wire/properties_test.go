package wire

import (
	"bytes"
	"errors"
	"testing"

	"pgregory.net/rapid"

	"github.com/weftmq/weft/internal/message"
)

// sample has a content type, headers z and a in that order, delivery mode 2, priority 7 and an expiration.
const sample = "\xb9\x00" + "\x04text" + "\x00\x00\x00\x0f\x01zL\x00\x00\x00\x00\x00\x00\x00\x09\x01at\x07" + "\x02\x07" + "\x0260"

func TestPropertiesGiveEachField(t *testing.T) {
	var p Properties
	if err := p.Parse([]byte(sample)); err != nil {
		t.Fatal(err)
	}
	if string(p.Get(ContentType)) != "text" || string(p.Get(Expiration)) != "60" || !p.Persistent() || p.Priority() != 7 || p.Has(ReplyTo) {
		t.Errorf("misread %q as %+v", sample, p)
	}
	if z, ok := p.Headers().Lookup("z"); !ok || z.Decode() != int64(9) {
		t.Errorf("header z = %+v, %v", z, ok)
	}
	if err := p.Parse(noProperties[:]); err != nil || p.Persistent() || p.Get(ContentType) != nil {
		t.Errorf("a reused view kept old fields: %+v, %v", p, err)
	}
}

func TestPropertiesRefuse(t *testing.T) {
	for name, raw := range map[string]string{
		"no flags":               "",
		"a second word of flags": "\x00\x01\x00\x00",
		"a missing value":        "\x10\x00",
		"bytes left over":        "\x10\x00\x02\x02",
		"a bad header":           "\x20\x00\x00\x00\x00\x03\x01a?",
	} {
		var p Properties
		if err := p.Parse([]byte(raw)); !errors.Is(err, ErrSyntax) || p.flags != 0 {
			t.Errorf("%s: got %v and flags %#x, want ErrSyntax and none", name, err, p.flags)
		}
	}
}

func TestAppendEdited(t *testing.T) {
	for _, tc := range []struct {
		name, in string
		edit     Edit
		want     string
	}{
		{"no edit keeps every byte", sample, Edit{}, sample},
		{
			"a new header goes last and the others keep their encoding", sample,
			Edit{SetHeaders: message.Table{"a": nil}, Remove: []Property{Expiration, ContentType}},
			"\x38\x00\x00\x00\x00\x0e\x01zL\x00\x00\x00\x00\x00\x00\x00\x09\x01aV\x02\x07",
		},
		{
			"removes a header and sets a property", sample,
			Edit{RemoveHeaders: []string{"z"}, Set: map[Property][]byte{ReplyTo: []byte("r")}},
			"\xbb\x00\x04text\x00\x00\x00\x04\x01at\x07\x02\x07\x01r\x0260",
		},
		{"adds a table where there was none", "\x00\x00", Edit{SetHeaders: message.Table{"a": nil}}, "\x20\x00\x00\x00\x00\x03\x01aV"},
		{"adds no table just to remove from it", "\x00\x00", Edit{RemoveHeaders: []string{"a"}}, "\x00\x00"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var p Properties
			if err := p.Parse([]byte(tc.in)); err != nil {
				t.Fatal(err)
			}
			if got := p.AppendEdited([]byte("before"), tc.edit); string(got) != "before"+tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestAnySetOfPropertiesSurvivesTheRoundTrip(t *testing.T) {
	fixedBytes := map[Property]int{DeliveryMode: 1, Priority: 1, Timestamp: 8}
	rapid.Check(t, func(t *rapid.T) {
		want := map[Property][]byte{}
		for f := range propertyCount {
			switch n := fixedBytes[f]; {
			case !rapid.Bool().Draw(t, "present"):
			case f == Headers:
				want[f] = entriesOf(tables(2).Draw(t, "headers"))
			case n > 0:
				want[f] = rapid.SliceOfN(rapid.Byte(), n, n).Draw(t, "number")
			default:
				want[f] = []byte(shortStrings.Draw(t, "string"))
			}
		}
		var p Properties
		if err := p.Parse(new(Properties).AppendEdited(nil, Edit{Set: want})); err != nil {
			t.Fatal(err)
		}
		for f := range propertyCount {
			if value, present := want[f]; p.Has(f) != present || !bytes.Equal(p.Get(f), value) {
				t.Fatalf("property %d is %q (%v), want %q (%v)", f, p.Get(f), p.Has(f), value, present)
			}
		}
	})
}

func FuzzProperties(f *testing.F) {
	f.Add([]byte(sample))
	f.Add(new(Properties).AppendEdited(nil, Edit{SetHeaders: everyKind}))
	f.Fuzz(func(t *testing.T, raw []byte) {
		var p, edited Properties
		if p.Parse(raw) != nil {
			return
		}
		if again := p.AppendEdited(nil, Edit{}); !bytes.Equal(again, raw) {
			t.Fatalf("%x came back as %x", raw, again)
		}
		if err := edited.Parse(p.AppendEdited(nil, Edit{SetHeaders: message.Table{"a": "new"}, RemoveHeaders: []string{"z"}})); err != nil {
			t.Fatal(err)
		}
		headers := edited.Headers().Decode()
		if _, kept := headers["z"]; kept || headers["a"] != "new" {
			t.Fatalf("headers after the edit: %v", headers)
		}
	})
}
