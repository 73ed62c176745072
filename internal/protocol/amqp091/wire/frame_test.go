package wire

import (
	"bytes"
	"errors"
	"testing"

	"pgregory.net/rapid"
)

func TestNextFrame(t *testing.T) {
	for _, tc := range []struct {
		name, in, want string
		n              int
		err            error
	}{
		{name: "waits for the size", in: "\x03\x00\x01\x00\x00"},
		{name: "waits for the end marker", in: "\x03\x00\x01\x00\x00\x00\x02hi"},
		{name: "stops at the frame's end", in: "\x03\x00\x01\x00\x00\x00\x02hi\xce\x08", want: "hi", n: 10},
		{name: "takes a heartbeat", in: "\x08\x00\x00\x00\x00\x00\x00\xce", n: 8},
		{name: "refuses on the size alone", in: "\x03\x00\x01\x00\x00\x00\x03", err: ErrFrameTooLarge},
		{name: "refuses the largest size", in: "\x03\x00\x01\xff\xff\xff\xff", err: ErrFrameTooLarge},
		{name: "refuses an unknown type", in: "\x04\x00\x01\x00\x00\x00\x00", err: ErrBadFrame},
		{name: "refuses a wrong end marker", in: "\x03\x00\x01\x00\x00\x00\x02hi!", err: ErrBadFrame},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f, n, err := NextFrame([]byte(tc.in), 2)
			if string(f.Payload) != tc.want || n != tc.n || !errors.Is(err, tc.err) {
				t.Errorf("NextFrame(%q) = %q, %d, %v; want %q, %d, %v", tc.in, f.Payload, n, err, tc.want, tc.n, tc.err)
			}
		})
	}
}

func TestContentIsSplitAtFrameMaxAndJoinsAgain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		frameMax := rapid.IntRange(32, 64).Draw(t, "frameMax")
		body := rapid.SliceOfN(rapid.Byte(), 0, 300).Draw(t, "body")
		stream := AppendContent(nil, 7, nil, body, frameMax)
		f, n, _ := NextFrame(stream, frameMax)
		header, err := ParseContentHeader(f.Payload)
		if err != nil || f.Type != FrameHeader || header.BodyBytes != uint64(len(body)) {
			t.Fatalf("header frame %+v holds %+v, %v", f, header, err)
		}
		var joined []byte
		for stream = stream[n:]; len(stream) > 0; stream = stream[n:] {
			f, n, err = NextFrame(stream, frameMax)
			if err != nil || n <= FrameOverheadBytes || n > frameMax || f.Type != FrameBody || f.Channel != 7 {
				t.Fatalf("body frame %+v of %d bytes, %v", f, n, err)
			}
			joined = append(joined, f.Payload...)
		}
		if !bytes.Equal(joined, body) {
			t.Fatalf("body came back as %x", joined)
		}
	})
}

func TestParseContentHeaderRefuses(t *testing.T) {
	for name, payload := range map[string]string{
		"missing flags": "\x00\x3c\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01",
		"another class": "\x00\x32\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00",
	} {
		if _, err := ParseContentHeader([]byte(payload)); !errors.Is(err, ErrSyntax) {
			t.Errorf("%s: got %v, want ErrSyntax", name, err)
		}
	}
}

func FuzzNextFrame(f *testing.F) {
	f.Add(AppendContent(AppendPublish(nil, 1, "x", "k", true), 1, nil, []byte("body"), MinFrameMaxBytes))
	f.Add(AppendHeartbeat(nil))
	f.Fuzz(func(t *testing.T, stream []byte) {
		for {
			frame, n, err := NextFrame(stream, MinFrameMaxBytes)
			if err != nil || n == 0 {
				return
			}
			if again := AppendFrame(nil, frame.Type, frame.Channel, frame.Payload); !bytes.Equal(again, stream[:n]) {
				t.Fatalf("frame %x came back as %x", stream[:n], again)
			}
			if header, err := ParseContentHeader(frame.Payload); err == nil && !bytes.HasSuffix(frame.Payload, header.Properties) {
				t.Fatalf("properties %x are not the end of %x", header.Properties, frame.Payload)
			}
			stream = stream[n:]
		}
	})
}
