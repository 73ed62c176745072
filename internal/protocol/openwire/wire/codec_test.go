package wire

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func everyFormat(yield func(Format) bool) {
	for version := int32(1); version <= MaxVersion; version++ {
		for flags := range 16 {
			f := Format{Version: version, Tight: flags&1 != 0, NoSizePrefix: flags&2 != 0, StackTraces: flags&4 != 0, CacheSize: flags & 8 / 2}
			if !yield(f) {
				return
			}
		}
	}
}

// blank returns an object of a type with no field set.
func blank(t Type) Object {
	return (&Decoder{format: Format{Version: MaxVersion}, cursor: cursor{rest: make([]byte, 256)}}).object(t)
}

// maker fills objects at random. Strings come from a small set, so that the cache has hits.
type maker struct {
	*rapid.T
	format Format
}

func (m maker) object(depth int, wanted func(Type) bool) Object {
	var choices []Type
	for t := range Type(255) {
		if t.In(m.format.Version) && wanted(t) {
			choices = append(choices, t)
		}
	}
	o := blank(rapid.SampledFrom(choices).Draw(m.T, "type"))
	v := reflect.New(reflect.TypeOf(o)).Elem()
	v.Set(reflect.ValueOf(o))
	m.fields(reflect.Indirect(v), depth)
	filled, _ := v.Interface().(Object)
	return filled
}

func (m maker) fields(v reflect.Value, depth int) {
	for i := range v.NumField() {
		if name := v.Type().Field(i).Name; name != "Kind" {
			m.value(v.Field(i), name, depth)
		}
	}
}

func (m maker) value(v reflect.Value, name string, depth int) {
	present := depth < 3 && rapid.Bool().Draw(m.T, name)
	switch t := v.Type(); {
	case !present:
	case t == reflect.TypeFor[*Throwable]():
		v.Set(reflect.ValueOf(&Throwable{Class: "a.B", Message: "é"}))
	case t == reflect.TypeFor[[]byte]():
		v.SetBytes(bytes.Repeat([]byte{7}, rapid.SampledFrom([]int{0, 3, spliceBytes}).Draw(m.T, name)))
	case t.Kind() == reflect.Slice:
		item := reflect.New(t.Elem()).Elem()
		if m.value(item, name, depth); !item.IsZero() {
			v.Set(reflect.Append(v, item, item))
		}
	case t.Kind() == reflect.Interface:
		onlyIDs := strings.HasSuffix(name, "ID")
		v.Set(reflect.ValueOf(m.object(depth+1, func(t Type) bool { return !onlyIDs || t >= Queue })))
	case t.Implements(reflect.TypeFor[Object]()):
		v.Set(reflect.ValueOf(m.object(depth+1, func(c Type) bool { return reflect.TypeOf(blank(c)) == t })))
	case t.Kind() == reflect.Struct:
		m.fields(v, depth)
	case t.Kind() == reflect.String:
		v.SetString(rapid.SampledFrom([]string{"a", "b", "nul\x00 中 😀", strings.Repeat("x", maxCachedBytes+1)}).Draw(m.T, name))
	case t.Kind() == reflect.Bool:
		v.SetBool(true)
	case t.Kind() == reflect.Uint8:
		v.SetUint(200)
	default:
		v.SetInt(rapid.SampledFrom([]int64{1, 65535, 65536, 1<<32 - 1, 1 << 32, -1}).Draw(m.T, name))
	}
}

func decodeWhole(t interface{ Fatalf(string, ...any) }, d *Decoder, frame []byte) Object {
	o, n, err := d.Next(frame)
	if err != nil || n != len(frame) {
		t.Fatalf("decoding %x took %d bytes: %v", frame, n, err)
	}
	return o
}

// The plain loose encoding of the same version says which fields should survive.
func TestEveryEncodingCarriesTheSameObjects(t *testing.T) {
	var formats []Format
	for f := range everyFormat {
		formats = append(formats, f)
	}
	rapid.Check(t, func(t *rapid.T) {
		version := rapid.Int32Range(1, MaxVersion).Draw(t, "version")
		m, plain := maker{t, Format{Version: version}}, Format{Version: version}
		var objects []Object
		for range 8 {
			objects = append(objects, m.object(0, func(Type) bool { return true }))
		}
		for _, f := range formats[(version-1)*16:][:16] {
			e, d := NewEncoder(f), NewDecoder(f)
			for _, o := range objects {
				want := decodeWhole(t, NewDecoder(plain), NewEncoder(plain).Append(nil, o))
				frame := e.Append(nil, o)
				for _, cut := range []int{len(frame) / 2, len(frame) - 1} {
					if _, n, err := d.Next(frame[:cut]); n != 0 || err != nil {
						t.Fatalf("%+v: %d of %d bytes gave %d, %v", f, cut, len(frame), n, err)
					}
				}
				if got := decodeWhole(t, d, frame); !reflect.DeepEqual(got, want) {
					t.Fatalf("%+v:\n got %+v\nwant %+v", f, got, want)
				}
			}
		}
	})
}

func TestTheNewestVersionLosesNoField(t *testing.T) {
	f := Format{Version: MaxVersion, Tight: true, CacheSize: DefaultCacheSize}
	rapid.Check(t, func(t *rapid.T) {
		o := maker{t, f}.object(1, func(Type) bool { return true })
		if text := fmt.Sprintf("%#v", o); o.Type() == TypeNetworkBridgeFilter || strings.Contains(text, ")(0x") {
			return // It has a field that ended at version 9, or holds an object that may.
		}
		if m, ok := o.(*Message); ok && m.Kind != BlobMessage {
			m.RemoteBlobURL, m.MimeType, m.DeletedByBroker = "", "", false
		}
		if got := decodeWhole(t, NewDecoder(f), NewEncoder(f).Append(nil, o)); !reflect.DeepEqual(got, o) {
			t.Fatalf("\n got %+v\nwant %+v", got, o)
		}
	})
}

func unhex(t *testing.T, text string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestFramesHaveTheBytesOfTheProtocol(t *testing.T) {
	removal := &RemoveInfo{Header: Header{5, true}, ObjectID: SessionID{"c", 2}, LastDeliveredSequenceID: -1}
	for _, tc := range []struct {
		name   string
		format Format
		want   string
	}{
		{"loose", Format{Version: 12}, "0000001c 0c 00000005 01 01 79 01 0001 63 0000000000000002 ffffffffffffffff"},
		{"loose, before the last field came", Format{Version: 4}, "00000014 0c 00000005 01 01 79 01 0001 63 0000000000000002"},
		{"tight", Format{Version: 12, Tight: true}, "00000015 0c 01ef 00000005 79 0001 63 0002 ffffffffffffffff"},
		{"tight with no size", Format{Version: 4, Tight: true, NoSizePrefix: true}, "0c 012f 00000005 79 0001 63 0002"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := NewEncoder(tc.format).Append(nil, removal); !bytes.Equal(got, unhex(t, tc.want)) {
				t.Errorf("got %x, want %s", got, tc.want)
			}
		})
	}
}

func TestLongRunsOfBooleansUseEachFormOfLength(t *testing.T) {
	f := Format{Version: MaxVersion, Tight: true}
	for _, n := range []int{100, 300, 3000} {
		info := &ConnectionInfo{BrokerPath: make([]BrokerID, n)}
		for i := range n {
			info.BrokerPath[i].Value = "b"
		}
		if got := decodeWhole(t, NewDecoder(f), NewEncoder(f).Append(nil, info)); !reflect.DeepEqual(got, info) {
			t.Errorf("a path of %d came back changed", n)
		}
	}
}

func TestBadFramesAreRefused(t *testing.T) {
	loose, cached := Format{Version: 12, MaxFrameBytes: 1 << 10}, Format{Version: 12, CacheSize: 4}
	var deep Object
	for range MaxDepth + 2 {
		deep = &DataResponse{Data: deep}
	}
	for _, tc := range []struct {
		name   string
		format Format
		frame  []byte
		want   error
		says   string
	}{
		{"too large, on its size alone", loose, unhex(t, "00000401"), ErrTooLarge, "1025"},
		{"too large, with no size", Format{Version: 12, NoSizePrefix: true, MaxFrameBytes: 99}, unhex(t, "0e 00000000 00 01 ffff"), ErrTooLarge, "99"},
		{"an unknown type", loose, unhex(t, "00000001 ee"), ErrMalformed, "type 238"},
		{"a type from a later version", Format{Version: 2}, unhex(t, "00000001 13"), ErrMalformed, "ProducerAck"},
		{"cut short", loose, unhex(t, "00000002 0a 00"), ErrMalformed, "EOF"},
		{"bytes left over", loose, unhex(t, "00000007 0a 00000000 00 00"), ErrMalformed, "after the last field"},
		{"too few booleans", Format{Version: 12, Tight: true}, unhex(t, "00000006 0a 00 00000000"), ErrMalformed, "booleans"},
		{"a slot beyond the cache", cached, unhex(t, "00000009 04 00000000 00 00 0004"), ErrMalformed, "slot 4"},
		{"another type in a field", loose, unhex(t, "00000009 04 00000000 00 01 7c 00"), ErrMalformed, "BrokerID"},
		{"a command in the cache", cached, unhex(t, "00000010 0c 00000000 00 01 0001 01 0a 00000000 00"), ErrMalformed, "place of an id"},
		{"nested too deep", loose, NewEncoder(loose).Append(nil, deep), ErrMalformed, "deep"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if _, _, err := NewDecoder(tc.format).Next(tc.frame); !errors.Is(err, tc.want) || !strings.Contains(err.Error(), tc.says) {
				t.Errorf("got %v, want %v about %q", err, tc.want, tc.says)
			}
		})
	}
}

func TestAPeerCannotFillTheCacheWithoutBound(t *testing.T) {
	d := NewDecoder(Format{Version: 12, CacheSize: DefaultCacheSize, NoSizePrefix: true})
	for slot := range DefaultCacheSize {
		frame := append([]byte{byte(TypeSessionInfo), 0, 0, 0, 0, 0, 1, byte(slot >> 8), byte(slot), 1, byte(TypeSessionID), 1, 0xff, 0xff}, make([]byte, MaxStringBytes+8)...)
		if _, _, err := d.Next(frame); err != nil {
			if slot < MaxCacheBytes/MaxStringBytes-1 {
				t.Errorf("refused at slot %d: %v", slot, err)
			}
			return
		}
	}
	t.Error("the decoder remembered 64 MB")
}

func TestTheHotCommandsAllocateNothing(t *testing.T) {
	f := Format{Version: MaxVersion, Tight: true, CacheSize: DefaultCacheSize}
	producer, queue := ProducerID{"ID:c", 1, 1}, Destination{Queue, "q"}
	m := &Message{Kind: BytesMessage, ProducerID: producer, Destination: queue, MessageID: MessageID{ProducerID: producer}, Content: make([]byte, 1000)}
	for _, o := range []Object{m, &MessageAck{Destination: queue, LastMessageID: m.MessageID}, &Response{CorrelationID: 1}} {
		e, d, buf := NewEncoder(f), NewDecoder(f), make([]byte, 0, 2000)
		allocations := testing.AllocsPerRun(10, func() { decodeWhole(t, d, e.Append(buf, o)) })
		// Two ids share a slot in one process out of 255, and are then sent every time.
		if allocations > 0 && cachedCount(d) != 1 {
			t.Errorf("%s: %v allocations", o.Type(), allocations)
		}
	}
}

func cachedCount(d *Decoder) (n int) {
	for _, s := range d.cache {
		if s.object != nil {
			n++
		}
	}
	return n
}

func FuzzDecoder(f *testing.F) {
	producer := ProducerID{"ID:c", 1, 1}
	m := &Message{Kind: TextMessage, ProducerID: producer, MessageID: MessageID{ProducerID: producer}, Content: NewText("x"), DataStructure: &ConsumerInfo{Selector: "a"}}
	format := func(flags byte) Format {
		return Format{Version: 1 + int32(flags>>4)%MaxVersion, Tight: flags&1 != 0, NoSizePrefix: flags&2 != 0, StackTraces: flags&4 != 0, CacheSize: int(flags & 8)}
	}
	for flags := range byte(16) {
		e := NewEncoder(format(0xB0 | flags))
		f.Add(0xB0|flags, e.Append(e.Append(nil, &MessageDispatch{Message: m}), &MessageAck{PoisonCause: &Throwable{Class: "a"}}))
	}
	f.Fuzz(func(t *testing.T, flags byte, data []byte) {
		d, plain := NewDecoder(format(flags)), Format{Version: format(flags).Version}
		for {
			o, n, _ := d.Next(data)
			if n == 0 {
				return
			}
			if data = data[n:]; o != nil {
				once := NewEncoder(plain).Append(nil, o)
				if twice := NewEncoder(plain).Append(nil, decodeWhole(t, NewDecoder(plain), once)); !bytes.Equal(once, twice) {
					t.Fatalf("%x became %x", once, twice)
				}
			}
		}
	})
}

func TestIDsThatHashAlikeAreBothCached(t *testing.T) {
	const connection = "ID:shared"
	dispatch := &MessageDispatch{
		ConsumerID: ConsumerID{connection, 1, 1},
		Message:    &Message{Kind: TextMessage, ProducerID: ProducerID{connection, 1, 1}},
	}
	e := NewEncoder(Format{Version: MaxVersion, Tight: true, CacheSize: DefaultCacheSize})
	e.Encode(dispatch)
	if again := e.Append(nil, dispatch); bytes.Contains(again, []byte(connection)) {
		t.Errorf("the second frame spells an id out again: %q", again)
	}
}
