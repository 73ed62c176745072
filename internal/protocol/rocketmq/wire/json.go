package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// This file reads JSON headers in place. encoding/json would cost more than all else that a send does.

// scanner reads from the front, and is empty after its first failure.
type scanner struct {
	rest      []byte
	unescaped []byte // It has room for the whole header, so what aliases it stays valid.
	problem   string
}

func (c *Command) parseJSON(header []byte) (err error) {
	s := scanner{rest: header, unescaped: slices.Grow(c.unescaped, len(header))}
	c.unescaped = s.unescaped
	var coded bool
	for more := s.open(); more; more = s.another() {
		switch name := s.name(); string(name) {
		case "code":
			c.Code, coded = Code(s.integer()), true
		case "opaque":
			c.Opaque = s.integer()
		case "flag":
			c.Flag = s.integer()
		case "version":
			c.Version = int(s.integer())
		case "language":
			c.Language = s.scalar()
		case "remark":
			c.Remark = s.scalar()
		case "extFields":
			for more := !s.null() && s.open(); more && err == nil; more = s.another() {
				if name, value := s.name(), s.scalar(); value != nil {
					err = c.add(name, value)
				}
			}
		default:
			s.skip()
		}
	}
	if s.space(); len(s.rest) > 0 {
		s.fail("something follows its end")
	} else if !coded {
		s.fail("it has no code")
	}
	if err == nil && s.problem != "" {
		err = fmt.Errorf("%w JSON header: %s", ErrMalformed, s.problem)
	}
	return err
}

func (s *scanner) fail(problem string) {
	if s.rest = nil; s.problem == "" {
		s.problem = problem
	}
}

func (s *scanner) space() {
	for len(s.rest) > 0 && (s.rest[0] == ' ' || s.rest[0] == '\n' || s.rest[0] == '\t' || s.rest[0] == '\r') {
		s.rest = s.rest[1:]
	}
}

func (s *scanner) next(b byte) bool {
	s.space()
	return len(s.rest) > 0 && s.rest[0] == b
}

func (s *scanner) take(b byte) bool {
	found := s.next(b)
	if found {
		s.rest = s.rest[1:]
	}
	return found
}

func (s *scanner) expect(b byte) bool {
	found := s.take(b)
	if !found {
		s.fail(fmt.Sprintf("expected %q", b))
	}
	return found
}

// open starts an object, and reports whether it has a member.
func (s *scanner) open() bool { return s.expect('{') && !s.take('}') }

// another ends a member, and reports whether one follows.
func (s *scanner) another() bool { return !s.take('}') && s.expect(',') }

func (s *scanner) name() []byte {
	name := s.text()
	s.expect(':')
	return name
}

func (s *scanner) null() (found bool) {
	s.space()
	s.rest, found = bytes.CutPrefix(s.rest, []byte("null"))
	return found
}

func (s *scanner) integer() int32 {
	value := s.scalar()
	n, err := strconv.ParseInt(string(value), 10, 32)
	if err != nil && value != nil {
		s.fail("expected a whole number of 32 bits")
	}
	return int32(n)
}

// scalar returns a string, a number or a boolean as text, or nil for null.
func (s *scanner) scalar() []byte {
	if s.next('"') {
		return s.text()
	} else if s.null() {
		return nil
	}
	end := max(0, bytes.IndexAny(s.rest, ",}{[\" \n\t\r"))
	value := s.rest[:end:end]
	if s.rest = s.rest[end:]; !json.Valid(value) {
		s.fail("expected a string, a number or a boolean")
	}
	return value
}

func (s *scanner) skip() {
	if !s.next('{') && !s.next('[') {
		s.scalar()
		return
	}
	d := json.NewDecoder(bytes.NewReader(s.rest))
	if d.Decode(new(json.RawMessage)) != nil {
		s.fail("an unknown member is not JSON")
		return
	}
	s.rest = s.rest[d.InputOffset():]
}

func (s *scanner) text() []byte {
	if !s.expect('"') {
		return nil
	}
	start := len(s.unescaped)
	for i := 0; i < len(s.rest); i++ {
		switch plain := s.rest[:i:i]; s.rest[i] {
		case '"':
			if s.rest = s.rest[i+1:]; len(s.unescaped) == start {
				return plain
			}
			s.unescaped = append(s.unescaped, plain...)
			return slices.Clip(s.unescaped[start:])
		case '\\':
			s.rest, s.unescaped, i = s.rest[i+1:], append(s.unescaped, plain...), -1
			r := s.escape()
			s.unescaped = utf8.AppendRune(s.unescaped, r)
		}
	}
	s.fail("a string has no end")
	return nil
}

// escape reads what follows a backslash.
func (s *scanner) escape() rune {
	const letters, meanings = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
	if r, found := codeUnit(s.rest); found {
		if s.rest = s.rest[5:]; len(s.rest) > 0 && s.rest[0] == '\\' {
			if low, found := codeUnit(s.rest[1:]); found && utf16.DecodeRune(r, low) != utf8.RuneError {
				r, s.rest = utf16.DecodeRune(r, low), s.rest[6:]
			}
		}
		return r
	}
	for i := range letters {
		if len(s.rest) > 0 && s.rest[0] == letters[i] {
			s.rest = s.rest[1:]
			return rune(meanings[i])
		}
	}
	s.fail("a string has an unknown escape")
	return 0
}

func codeUnit(b []byte) (rune, bool) {
	if len(b) < 5 || b[0] != 'u' {
		return 0, false
	}
	n, err := strconv.ParseUint(string(b[1:5]), 16, 16)
	return rune(n), err == nil
}

func appendQuoted[S string | []byte](dst []byte, text S) []byte {
	dst = append(dst, '"')
	for i := range len(text) {
		switch b := text[i]; {
		case b == '"' || b == '\\':
			dst = append(dst, '\\', b)
		case b < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hexDigits[b>>4], hexDigits[b&15])
		default:
			dst = append(dst, b)
		}
	}
	return append(dst, '"')
}
