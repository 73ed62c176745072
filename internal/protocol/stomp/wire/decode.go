package wire

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
)

// The limits on a frame, apart from its body.
const (
	MaxHeadBytes = 128 << 10 // The command and all headers.
	MaxHeaders   = 1000

	maxCommandBytes = 32
	fewHeaders      = 32 // Up to here a scan finds a repeat faster than a map does.
)

// The errors, each wrapped with its particulars. After one, the stream cannot be
// resynchronised.
var (
	ErrMalformed = errors.New("malformed frame")
	ErrTooLarge  = errors.New("frame too large")
)

// Decoder splits one stream into frames. However the stream is cut, it looks at
// each byte only a few times.
type Decoder struct {
	Version      Version
	MaxBodyBytes int

	frame     Frame
	unescaped []byte

	// What is known of a frame that has come in part.
	searched int // Neither the head's end nor the body's is before here.
	bodyAt   int // Zero until the head is whole.
	length   int // From content-length, or -1.
}

// Next returns the first frame in buf and the bytes it spans, or n == 0 if buf
// holds only part of one. The next call must then be given the same bytes and more.
func (d *Decoder) Next(buf []byte) (f *Frame, n int, err error) {
	if len(buf) == 0 {
		return nil, 0, nil
	}
	if buf[0] == '\n' || buf[0] == '\r' {
		d.frame = Frame{Headers: d.frame.Headers[:0]}
		return &d.frame, len(buf) - len(bytes.TrimLeft(buf, "\r\n")), nil
	}
	resumed := d.bodyAt > 0
	if !resumed {
		if err := d.findHead(buf); err != nil || d.bodyAt == 0 {
			return nil, 0, err
		}
		if err := d.readHead(buf[:d.bodyAt]); err != nil {
			return nil, 0, err
		}
	}
	end, err := d.findEnd(buf)
	if err != nil || end == 0 {
		clear(d.frame.Headers) // They would keep the caller's old buffer alive.
		return nil, 0, err
	}
	if resumed { // The bytes may have moved.
		if err := d.readHead(buf[:d.bodyAt]); err != nil {
			return nil, 0, err
		}
	}
	d.frame.Body = buf[d.bodyAt:end:end]
	d.searched, d.bodyAt = 0, 0
	return &d.frame, end + 1, nil
}

// Release drops the last frame, so that an idle stream holds no buffer.
func (d *Decoder) Release() {
	d.frame.Body = nil
	clear(d.frame.Headers[:cap(d.frame.Headers)])
	if cap(d.frame.Headers) > fewHeaders || cap(d.unescaped) > 1024 {
		d.frame.Headers, d.unescaped = nil, nil
	}
}

// findHead sets bodyAt if the blank line has come.
func (d *Decoder) findHead(buf []byte) error {
	if err := d.readCommand(buf); err != nil {
		return err
	}
	from, window := d.searched, buf[:min(len(buf), MaxHeadBytes)]
	for d.searched < len(window) && d.bodyAt == 0 {
		i := bytes.IndexByte(window[d.searched:], '\n')
		if i < 0 {
			d.searched = len(window)
			break
		}
		before := bytes.TrimSuffix(window[:d.searched+i], []byte{'\r'})
		if d.searched += i + 1; len(before) > 0 && before[len(before)-1] == '\n' {
			d.bodyAt = d.searched
		}
	}
	switch {
	case bytes.IndexByte(window[from:d.searched], 0) >= 0:
		return fmt.Errorf("%w: a NUL before the blank line that ends the headers", ErrMalformed)
	case d.bodyAt == 0 && len(buf) >= MaxHeadBytes:
		return fmt.Errorf("%w: headers of more than the limit of %d bytes", ErrTooLarge, MaxHeadBytes)
	}
	return nil
}

// readCommand refuses another protocol as soon as its first line is in.
func (d *Decoder) readCommand(buf []byte) error {
	line, _, whole := bytes.Cut(buf[:min(len(buf), maxCommandBytes)], []byte{'\n'})
	if !whole && len(buf) < maxCommandBytes {
		return nil
	}
	name := bytes.TrimRight(line, "\r ")
	for _, command := range commands {
		if whole && string(name) == string(command) {
			d.frame.Command = command
			return nil
		}
	}
	return fmt.Errorf("%w: unknown command %q", ErrMalformed, line)
}

func (d *Decoder) readHead(head []byte) (err error) {
	f := &d.frame
	f.Headers, d.unescaped, d.length = f.Headers[:0], d.unescaped[:0], -1
	head = head[bytes.IndexByte(head, '\n')+1:]
	trims := d.Version == V10 && !f.Command.isHandshake()
	escapes := d.Version > V10 && !f.Command.isHandshake() && bytes.IndexByte(head, '\\') >= 0
	var seen map[string]bool
	for count := 1; ; count++ {
		end := bytes.IndexByte(head, '\n')
		line := bytes.TrimSuffix(head[:end], []byte{'\r'})
		if head = head[end+1:]; len(line) == 0 {
			return d.readLength()
		}
		colon := bytes.IndexByte(line, ':')
		switch {
		case count > MaxHeaders:
			return fmt.Errorf("%w: more than the limit of %d headers", ErrTooLarge, MaxHeaders)
		case colon <= 0: // The line is not quoted, as it could be a mistyped passcode.
			return fmt.Errorf("%w: header %d of %s is not a name, a colon and a value", ErrMalformed, count, f.Command)
		}
		h := Header{line[:colon], line[colon+1:]}
		if trims {
			h = Header{bytes.Trim(h.Name, " "), bytes.Trim(h.Value, " ")}
		} else if escapes {
			if h.Name, err = d.unescape(h.Name); err == nil {
				h.Value, err = d.unescape(h.Value)
			}
			if err != nil {
				return fmt.Errorf("%w: header %d of %s: %w", ErrMalformed, count, f.Command, err)
			}
		}
		if !f.repeats(h.Name, &seen) {
			f.Headers = append(f.Headers, h)
		}
	}
}

// repeats keeps the names after the first few in later.
func (f *Frame) repeats(name []byte, later *map[string]bool) bool {
	for i := range min(len(f.Headers), fewHeaders) {
		if bytes.Equal(f.Headers[i].Name, name) {
			return true
		}
	}
	if len(f.Headers) < fewHeaders || (*later)[string(name)] {
		return len(f.Headers) >= fewHeaders
	}
	if *later == nil {
		*later = map[string]bool{}
	}
	(*later)[string(name)] = true
	return false
}

func (d *Decoder) unescape(text []byte) ([]byte, error) {
	if bytes.IndexByte(text, '\\') < 0 {
		return text, nil
	}
	start := len(d.unescaped)
	for i := 0; i < len(text); i++ {
		b := text[i]
		if b == '\\' {
			which := -1
			if i++; i < len(text) {
				which = bytes.IndexByte([]byte(`nrc\`), text[i])
			}
			if which < 0 {
				return nil, errors.New(`a backslash must be followed by n, r, c or \`)
			}
			b = "\n\r:\\"[which]
		}
		d.unescaped = append(d.unescaped, b)
	}
	return d.unescaped[start:], nil
}

func (d *Decoder) readLength() error {
	text, given := d.frame.Lookup(ContentLength)
	if !given {
		return nil
	}
	length, err := strconv.ParseUint(string(bytes.TrimSpace(text)), 10, 63)
	if err != nil {
		return fmt.Errorf("%w: content-length %.40q is not a number of bytes", ErrMalformed, text)
	}
	if length > uint64(d.MaxBodyBytes) { // Before waiting for the body: a peer must not size our buffer.
		return fmt.Errorf("%w: a body of %d bytes, limit %d", ErrTooLarge, length, d.MaxBodyBytes)
	}
	d.length = int(length)
	return nil
}

// findEnd returns where the closing NUL is, or zero if it has not come.
func (d *Decoder) findEnd(buf []byte) (int, error) {
	if d.length >= 0 {
		switch end := d.bodyAt + d.length; {
		case len(buf) <= end:
			return 0, nil
		case buf[end] == 0:
			return end, nil
		}
		return 0, fmt.Errorf("%w: no NUL after the %d bytes of content-length", ErrMalformed, d.length)
	}
	limit := d.bodyAt + d.MaxBodyBytes
	if i := bytes.IndexByte(buf[d.searched:min(len(buf), limit+1)], 0); i >= 0 {
		return d.searched + i, nil
	}
	if d.searched = len(buf); len(buf) > limit {
		return 0, fmt.Errorf("%w: a body of more than the limit of %d bytes", ErrTooLarge, d.MaxBodyBytes)
	}
	return 0, nil
}
