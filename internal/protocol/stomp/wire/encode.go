package wire

import (
	"bytes"
	"strconv"
)

// Beat is a heart-beat.
const Beat = "\n"

// Text is what a header can be written from.
type Text interface{ ~string | ~[]byte }

// special marks the bytes that may not stand for themselves in a header.
var special = [256]bool{0: true, '\n': true, '\r': true, ':': true, '\\': true}

// AppendCommand starts a frame.
func AppendCommand(dst []byte, c Command) []byte { return append(append(dst, c...), '\n') }

// AppendHeader appends one line, whatever name and value hold. CONNECTED is
// written as V10 in every version.
func AppendHeader[N, V Text](dst []byte, v Version, name N, value V) []byte {
	return append(AppendValue(AppendName(dst, v, name), v, value), '\n')
}

// AppendName starts a header line.
func AppendName[N Text](dst []byte, v Version, name N) []byte {
	return append(appendEscaped(dst, v, name, true), ':')
}

// AppendValue appends part of a header's value. What the version has no escape
// for is changed so that it cannot end the line or the frame: a line end becomes
// the two characters \n or \r, and NUL becomes U+FFFD.
func AppendValue[V Text](dst []byte, v Version, value V) []byte {
	return appendEscaped(dst, v, value, false)
}

// AppendNumber appends a line whose name needs no escapes.
func AppendNumber(dst []byte, name string, n int64) []byte {
	return append(strconv.AppendInt(append(append(dst, name...), ':'), n, 10), '\n')
}

func appendEscaped[T Text](dst []byte, v Version, text T, isName bool) []byte {
	start := 0
	for i := range len(text) {
		b := text[i]
		if !special[b] || v == V10 && (b == '\\' || b == ':' && !isName) {
			continue
		}
		dst, start = append(dst, text[start:i]...), i+1
		switch {
		case b == 0:
			dst = append(dst, "\uFFFD"...)
		case b == '\n':
			dst = append(dst, `\n`...)
		case b == ':':
			dst = append(dst, `\c`...)
		case b == '\\':
			dst = append(dst, `\\`...)
		case v == V11:
			dst = append(dst, `\\r`...)
		default:
			dst = append(dst, `\r`...)
		}
	}
	return append(dst, text[start:]...)
}

// AppendBody ends a frame. A body with a NUL needs a content-length header.
func AppendBody[B Text](dst []byte, body B) []byte {
	return append(append(append(dst, '\n'), body...), 0)
}

// Cut returns the length of the first frame or heart-beat in b, which holds whole
// frames that this package wrote.
func Cut(b []byte) int {
	if b[0] == '\n' {
		return 1
	}
	end := bytes.Index(b, []byte("\n\n")) + 2
	if _, rest, sized := bytes.Cut(b[:end], []byte("\n"+ContentLength+":")); sized {
		length, _ := strconv.Atoi(string(rest[:bytes.IndexByte(rest, '\n')]))
		end += length
	}
	return end + bytes.IndexByte(b[end:], 0) + 1
}
