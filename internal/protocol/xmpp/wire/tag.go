package wire

import (
	"bytes"
	"encoding/xml"
	"strconv"
	"strings"
	"unicode/utf8"
)

// openElement reads what stands between the brackets of a start tag.
func (d *Decoder) openElement(inside []byte) (*Element, error) {
	if len(d.open) > MaxDepth {
		return nil, Errorf(PolicyViolation, "elements are nested deeper than the limit of %d", MaxDepth)
	}
	end := 0
	for end < len(inside) && !isSpace(inside[end]) {
		end++
	}
	opened := openElement{Element: new(Element), tag: string(inside[:end]), shadowed: len(d.shadowed)}
	outer := d.spaces[""]
	defer func() { clear(d.written) }()
	prefix, name, err := splitName(opened.tag)
	if err == nil {
		err = d.readAttrs(inside[end:])
	}
	if err == nil {
		opened.Space, err = d.resolve(prefix)
	}
	if opened.Name = name; err != nil {
		return nil, err
	} else if opened.Space == XMLSpace {
		return nil, Errorf(NotWellFormed, "an element with the prefix xml")
	}
	spelt := prefix == "" && opened.Space != outer
	if len(d.open) > 1 && !spelt && opened.Space != d.open[len(d.open)-1].Space {
		d.size += len(opened.Space)
	}
	d.open = append(d.open, opened)
	return opened.Element, d.resolveAttrs(opened.Element)
}

// readAttrs puts the attributes into d.written, with prefixes in the place of namespaces, and obeys the declarations.
func (d *Decoder) readAttrs(rest []byte) error {
	d.written = d.written[:0]
	for count := 0; ; {
		trimmed := skipSpace(rest)
		if len(trimmed) == 0 {
			return nil
		}
		left, right, _ := bytes.Cut(trimmed, []byte("="))
		if right = skipSpace(right); len(trimmed) == len(rest) || len(right) == 0 || right[0] != '\'' && right[0] != '"' {
			return Errorf(NotWellFormed, "%.40q is not an attribute", trimmed)
		}
		var raw []byte
		raw, rest, _ = bytes.Cut(right[1:], right[:1])
		var a Attr
		var err error
		if a.Space, a.Name, err = splitName(string(trimSpace(left))); err != nil {
			return err
		} else if a.Value, err = unescape(raw, inAttr); err != nil {
			return err
		}
		if a.Space != "xmlns" {
			count++
		}
		if limit := MaxAttrs + d.spare; count > limit || len(d.written) >= 2*limit { // Each may need a declaration.
			return Errorf(PolicyViolation, "an element has more than the limit of %d attributes", MaxAttrs)
		}
		if err := checkRepeat(d.written, a); err != nil {
			return err
		}
		if d.written = append(d.written, a); isDeclaration(a) {
			if err := d.declare(a); err != nil {
				return err
			}
		}
	}
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

func skipSpace(b []byte) []byte {
	for len(b) > 0 && isSpace(b[0]) {
		b = b[1:]
	}
	return b
}

func trimSpace(b []byte) []byte {
	for len(b) > 0 && isSpace(b[len(b)-1]) {
		b = b[:len(b)-1]
	}
	return b
}

func isDeclaration(a Attr) bool { return a.Space == "xmlns" || a.Space == "" && a.Name == "xmlns" }

func checkRepeat(earlier []Attr, a Attr) error {
	for _, other := range earlier {
		if other.Name == a.Name && other.Space == a.Space {
			return Errorf(NotWellFormed, "the attribute %.40q is given twice", a.Name)
		}
	}
	return nil
}

// declare refuses what a recipient's parser might, or one client could end another's stream.
func (d *Decoder) declare(a Attr) error {
	prefix, space := a.Name, a.Value
	if a.Space == "" {
		prefix = ""
	}
	if (prefix == "xml") != (space == XMLSpace) || prefix == "xmlns" || space == xmlnsSpace || prefix != "" && space == "" || strings.ContainsAny(space, " \t\r\n{}") {
		return Errorf(NotWellFormed, "%.80q cannot be declared as a namespace here", space)
	}
	if d.spaces == nil {
		d.spaces = map[string]string{}
	}
	d.shadowed = append(d.shadowed, binding{prefix, d.spaces[prefix]})
	d.spaces[prefix] = space
	return nil
}

func (d *Decoder) resolve(prefix string) (string, error) {
	if prefix == "xml" {
		return XMLSpace, nil
	} else if space := d.spaces[prefix]; space != "" || prefix == "" {
		return space, nil
	}
	return "", Errorf(NotWellFormed, "the prefix %.40q is not declared", prefix)
}

func (d *Decoder) resolveAttrs(e *Element) (err error) {
	if len(d.written) > 0 {
		e.Attrs = make([]Attr, 0, len(d.written)+1) // A stanza is about to be stamped.
	}
	for _, a := range d.written {
		if isDeclaration(a) {
			continue
		}
		if a.Space != "" {
			if a.Space, err = d.resolve(a.Space); err != nil {
				return err
			} else if err := checkRepeat(e.Attrs, a); err != nil {
				return err
			} else if a.Space != XMLSpace {
				d.size += len(a.Space)
			}
		}
		e.Attrs = append(e.Attrs, a)
	}
	return d.fits(0)
}

func splitName(written string) (prefix, name string, err error) {
	prefix, name, prefixed := strings.Cut(written, ":")
	if !prefixed {
		prefix, name = "", written
	}
	if !isName(name) || prefixed && !isName(prefix) {
		return "", "", Errorf(NotWellFormed, "%.40q is not a name", written)
	}
	return prefix, name, nil
}

func isName(name string) bool {
	ascii := true
	for i := range len(name) {
		switch c := name[i]; {
		case c >= utf8.RuneSelf:
			ascii = false
		case c|0x20 >= 'a' && c|0x20 <= 'z', c == '_':
		case i == 0 || (c < '0' || c > '9') && c != '-' && c != '.':
			return false
		}
	}
	if !ascii { // The library has the tables of letters.
		_, err := xml.NewDecoder(strings.NewReader("<" + name + ">")).RawToken()
		return err == nil
	}
	return name != ""
}

type place uint8

const (
	inText place = iota
	inAttr
	inCDATA
)

var entities = map[string]rune{"lt": '<', "gt": '>', "amp": '&', "apos": '\'', "quot": '"'}

// unescape also normalises white space, as XML requires.
func unescape(raw []byte, where place) (string, error) {
	switch {
	case plainRun(raw) == len(raw):
		return string(raw), nil
	case !IsText(raw):
		return "", Errorf(NotWellFormed, "a control character, or bytes that are not UTF-8")
	case where == inText && bytes.Contains(raw, []byte(cdataClose)):
		return "", Errorf(NotWellFormed, "%s in text", cdataClose)
	}
	special := [...]string{inText: "&\r", inAttr: "&\r\n\t", inCDATA: "\r"}[where]
	var text strings.Builder
	text.Grow(len(raw))
	for {
		i := bytes.IndexAny(raw, special)
		if i < 0 {
			text.Write(raw)
			return text.String(), nil
		}
		c := raw[i]
		text.Write(raw[:i])
		switch raw = raw[i+1:]; {
		case c == '&':
			name, rest, ended := bytes.Cut(raw, []byte(";"))
			r, err := reference(string(name), ended)
			if err != nil {
				return "", err
			}
			text.WriteRune(r)
			raw = rest
		case c == '\r' && len(raw) > 0 && raw[0] == '\n':
		case where == inAttr:
			text.WriteByte(' ')
		default:
			text.WriteByte('\n')
		}
	}
}

func reference(name string, ended bool) (rune, error) {
	digits, numeric := strings.CutPrefix(name, "#")
	switch r := entities[name]; {
	case !ended:
	case r != 0:
		return r, nil
	case numeric:
		base := 10
		if hex, found := strings.CutPrefix(digits, "x"); found {
			digits, base = hex, 16
		}
		if n, err := strconv.ParseUint(digits, base, 31); err == nil && isChar(rune(n)) {
			return rune(n), nil
		}
	case isName(name):
		return 0, Errorf(RestrictedXML, "the entity %.40q is not one of XML's own", name)
	}
	return 0, Errorf(NotWellFormed, "%.40q is not a reference to a character", "&"+name)
}
