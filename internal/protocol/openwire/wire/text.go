package wire

import (
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
)

// Java writes strings in modified UTF-8: NUL is C0 80, and a character beyond
// U+FFFF is two surrogates of three bytes each.

// isPlain reports whether s is ASCII with no NUL.
func isPlain[S string | []byte](s S) bool {
	for i := range len(s) {
		if s[i]-1 >= utf8.RuneSelf-1 {
			return false
		}
	}
	return true
}

func decodeString(b []byte) string { return string(standardUTF8(b)) }

// standardUTF8 converts modified UTF-8, and returns b itself if that changes
// nothing. It accepts standard UTF-8 too. What is neither becomes U+FFFD.
func standardUTF8(b []byte) []byte {
	if utf8.Valid(b) {
		return b
	}
	out := make([]byte, 0, len(b))
	for len(b) > 0 {
		r, n := utf8.DecodeRune(b)
		if len(b) >= 2 && b[0] == 0xC0 && b[1] == 0x80 {
			r, n = 0, 2
		} else if high := surrogate(b); high != 0 {
			n = 3
			if r = utf16.DecodeRune(high, surrogate(b[3:])); r != utf8.RuneError {
				n = 6
			}
		}
		out, b = utf8.AppendRune(out, r), b[n:]
	}
	return out
}

// surrogate returns the surrogate that b starts with, or 0.
func surrogate(b []byte) rune {
	if len(b) < 3 || b[0] != 0xED || b[1]&0xE0 != 0xA0 || b[2]&0xC0 != 0x80 {
		return 0
	}
	return 0xD000 | rune(b[1]&0x3F)<<6 | rune(b[2]&0x3F)
}

// appendModified appends as many of s's characters as fit in limit bytes.
func appendModified(dst []byte, s string, limit int) []byte {
	if isPlain(s) {
		return append(dst, s[:min(len(s), limit)]...)
	}
	start := len(dst)
	for _, r := range s {
		before := len(dst)
		switch {
		case r == 0:
			dst = append(dst, 0xC0, 0x80)
		case r > 0xFFFF:
			high, low := utf16.EncodeRune(r)
			for _, half := range [...]rune{high, low} {
				dst = append(dst, 0xED, 0x80|byte(half>>6)&0x3F, 0x80|byte(half)&0x3F)
			}
		default:
			dst = utf8.AppendRune(dst, r)
		}
		if len(dst)-start > limit {
			return dst[:before]
		}
	}
	return dst
}

// appendShortString appends s after a length of two bytes.
func appendShortString(dst []byte, s string) []byte {
	at := len(dst)
	dst = appendModified(append(dst, 0, 0), s, MaxStringBytes)
	binary.BigEndian.PutUint16(dst[at:], uint16(len(dst)-at-2))
	return dst
}

// appendLongString appends s after a length of four bytes.
func appendLongString(dst []byte, s string) []byte {
	at := len(dst)
	dst = appendModified(append(dst, 0, 0, 0, 0), s, 1<<31-1)
	binary.BigEndian.PutUint32(dst[at:], uint32(len(dst)-at-4))
	return dst
}
