package wire

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func describe(f *Frame) string {
	text := string(f.Command)
	for _, h := range f.Headers {
		text += fmt.Sprintf(" %s=%s", h.Name, h.Value)
	}
	return text + " |" + string(f.Body)
}

// decodeAll feeds stream in pieces of step bytes, moving what is left each time as a read buffer may.
func decodeAll(v Version, stream []byte, step int) (frames []string, err error) {
	d := Decoder{Version: v, MaxBodyBytes: 64}
	var buf []byte
	for piece := range slices.Chunk(stream, step) {
		moved := slices.Concat(buf, piece)
		clear(buf)
		for buf = moved; ; {
			f, n, err := d.Next(buf)
			if err != nil {
				return frames, err
			} else if n == 0 {
				break
			}
			if buf = buf[n:]; f.Command != Heartbeat {
				frames = append(frames, describe(f))
			}
		}
		d.Release()
	}
	return frames, nil
}

func TestDecoder(t *testing.T) {
	many := func(n int) (text string) {
		for i := range n {
			text += fmt.Sprintf("h%d:v\n", i)
		}
		return text
	}
	for _, tc := range []struct {
		name, in, want string
		version        Version
		err            error
	}{
		{name: "reads to the NUL", in: "SEND\na:1\n\nhi\x00", want: "SEND a=1 |hi"},
		{name: "waits for the NUL", in: "SEND\na:1\n\nhi"},
		{name: "reads past NULs by content-length", in: "SEND\ncontent-length:3\n\na\x00b\x00", want: "SEND content-length=3 |a\x00b"},
		{name: "skips heart-beats", in: "\n\r\nACK\n\n\x00\nACK\n\n\x00", want: "ACK |;ACK |"},
		{name: "takes CRLF", version: V12, in: "SEND\r\na:1\r\n\r\nx\r\n\x00", want: "SEND a=1 |x\r\n"},
		{name: "keeps the first of a name", in: "SEND\na:1\na:2\n\n\x00", want: "SEND a=1 |"},
		{name: "keeps the first of a name among many", in: "SEND\n" + many(40) + "h39:x\nh0:x\n\n\x00",
			want: "SEND " + strings.NewReplacer(":", "=", "\n", " ").Replace(many(40)) + "|"},
		{name: "undoes escapes from 1.1", version: V11, in: "SEND\na\\c:\\n\\r\\\\:\n\n\x00", want: "SEND a:=\n\r\\: |"},
		{name: "has no escapes in 1.0", in: "SEND\na:\\n\\x\n\n\x00", want: "SEND a=\\n\\x |"},
		{name: "has no escapes in CONNECT", version: V12, in: "CONNECT\npasscode: \\x\n\n\x00", want: "CONNECT passcode= \\x |"},
		{name: "trims in 1.0", in: "SEND\na: 1 \n\n\x00", want: "SEND a=1 |"},
		{name: "does not trim later", version: V11, in: "SEND\na: 1 \n\n\x00", want: "SEND a= 1  |"},
		{name: "takes a body at the limit", in: "SEND\n\n" + strings.Repeat("x", 64) + "\x00", want: "SEND |" + strings.Repeat("x", 64)},
		{name: "refuses a body past the limit", in: "SEND\n\n" + strings.Repeat("x", 65), err: ErrTooLarge},
		{name: "refuses on content-length alone", in: "SEND\ncontent-length:65\n\n", err: ErrTooLarge},
		{name: "refuses endless headers", in: "SEND\na:" + strings.Repeat("x", MaxHeadBytes), err: ErrTooLarge},
		{name: "refuses too many headers", in: "SEND\n" + many(MaxHeaders+1) + "\n", err: ErrTooLarge},
		{name: "refuses HTTP at its first line", in: "POST / HTTP/1.1\r\n", err: ErrMalformed},
		{name: "refuses an endless command", in: strings.Repeat("A", 40), err: ErrMalformed},
		{name: "refuses an unknown escape", version: V12, in: "SEND\na:\\t\n\n\x00", err: ErrMalformed},
		{name: "refuses a last backslash", version: V12, in: "SEND\na:\\\n\n\x00", err: ErrMalformed},
		{name: "refuses a header with no colon", in: "SEND\nabc\n\n\x00", err: ErrMalformed},
		{name: "refuses a frame with no blank line", in: "DISCONNECT\n\x00", err: ErrMalformed},
		{name: "refuses a negative length", in: "SEND\ncontent-length:-1\n\n", err: ErrMalformed},
		{name: "refuses a wrong length", in: "SEND\ncontent-length:1\n\nab\x00", err: ErrMalformed},
	} {
		t.Run(tc.name, func(t *testing.T) {
			for _, step := range []int{len(tc.in), 1 + len(tc.in)/200} {
				frames, err := decodeAll(tc.version, []byte(tc.in), step)
				if got := strings.Join(frames, ";"); got != tc.want || !errors.Is(err, tc.err) {
					t.Errorf("in pieces of %d: %q, %v; want %q, %v", step, got, err, tc.want, tc.err)
				}
			}
		})
	}
}

func TestNegotiate(t *testing.T) {
	for offer, want := range map[string]string{"1.0": "1.0", "1.1, 1.0": "1.1", "9.9,1.2,1.1": "1.2", "2.0": "", "": ""} {
		if got, ok := Negotiate(offer); ok != (want != "") || ok && got.String() != want {
			t.Errorf("Negotiate(%q) = %v, %t; want %q", offer, got, ok, want)
		}
	}
}

func TestDecodingAllocatesNothing(t *testing.T) {
	d, frame := Decoder{Version: V12, MaxBodyBytes: 64}, []byte("SEND\ndestination:/queue/a\nid:a\\cb\ncontent-length:2\n\nhi\x00")
	if n := testing.AllocsPerRun(100, func() { _, _, _ = d.Next(frame) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestHeaderTextNeverBecomesPartOfTheFrame(t *testing.T) {
	text := rapid.StringOfN(rapid.SampledFrom([]rune("ac n\\:\r\n\x00é")), 1, 8, -1)
	rapid.Check(t, func(t *rapid.T) {
		v := rapid.SampledFrom([]Version{V10, V11, V12}).Draw(t, "version")
		name, value, body := "h"+text.Draw(t, "name"), text.Draw(t, "value"), text.Draw(t, "body")
		frame := AppendHeader(AppendCommand(nil, Message), v, name, []byte(value))
		frame = AppendBody(AppendNumber(frame, ContentLength, int64(len(body))), body)
		f, n, err := (&Decoder{Version: v, MaxBodyBytes: 64}).Next(frame)
		if err != nil || n != len(frame) || len(f.Headers) != 2 || string(f.Body) != body || Cut(append(frame, frame...)) != n {
			t.Fatalf("%q came back as %+v, %d, %v", frame, f, n, err)
		}
		exact := v > V10 && !strings.Contains(name+value, "\x00") && (v == V12 || !strings.Contains(name+value, "\r"))
		if exact && f.Text(name) != value {
			t.Fatalf("%q came back as %s", frame, describe(f))
		}
	})
}

func FuzzDecoder(f *testing.F) {
	f.Add([]byte("\nSEND\r\na:\\c\ncontent-length:1\n\n\x00\x00ACK\nid:1\n\nx\x00"), uint8(2), uint8(3))
	f.Fuzz(func(t *testing.T, stream []byte, version, step uint8) {
		whole, wholeErr := decodeAll(Version(version%3), bytes.Clone(stream), len(stream)+1)
		cut, cutErr := decodeAll(Version(version%3), stream, int(step)+1)
		if !slices.Equal(whole, cut) || (wholeErr == nil) != (cutErr == nil) {
			t.Fatalf("whole: %q, %v; in pieces: %q, %v", whole, wholeErr, cut, cutErr)
		}
	})
}
