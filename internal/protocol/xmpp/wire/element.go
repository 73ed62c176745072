// Package wire reads and writes the XML of XMPP streams, and their addresses.
//
// It takes the subset of XML that RFC 6120 allows: no DTD, comment, processing
// instruction or entity of the sender's own. Whatever it reads it can write again,
// and whatever it writes is well-formed, with any text in it. Nothing here blocks.
package wire

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The namespaces of a stream itself.
const (
	StreamSpace = "http://etherx.jabber.org/streams"
	ClientSpace = "jabber:client"
	XMLSpace    = "http://www.w3.org/XML/1998/namespace"

	xmlnsSpace = "http://www.w3.org/2000/xmlns/"
)

// Element is an XML element, or if it has no Name a run of text. Prefixes have been
// resolved, so it means the same in any stream. A nil one has no attribute, child or text.
type Element struct {
	Space, Name string
	Attrs       []Attr
	Children    []*Element
	text        string
}

// Attr is an attribute other than a namespace declaration.
type Attr struct{ Space, Name, Value string }

// New returns an element with attributes, given as names and values. An empty value is left out.
func New(space, name string, attrs ...string) *Element {
	e := &Element{Space: space, Name: name}
	for i := 0; i < len(attrs); i += 2 {
		e.Set(attrs[i], attrs[i+1])
	}
	return e
}

// Is reports whether e has this name.
func (e *Element) Is(space, name string) bool { return e != nil && e.Name == name && e.Space == space }

// Lookup returns an attribute, and whether it is there.
func (e *Element) Lookup(space, name string) (string, bool) {
	if e != nil {
		for _, a := range e.Attrs {
			if a.Name == name && a.Space == space {
				return a.Value, true
			}
		}
	}
	return "", false
}

// Get returns an attribute that has no namespace, or "".
func (e *Element) Get(name string) string {
	value, _ := e.Lookup("", name)
	return value
}

// Set replaces an attribute, or with an empty value removes it.
func (e *Element) Set(name, value string) *Element {
	e.Attrs = slices.DeleteFunc(e.Attrs, func(a Attr) bool { return a.Name == name && a.Space == "" })
	if value != "" {
		e.Attrs = append(e.Attrs, Attr{Name: name, Value: value})
	}
	return e
}

// With is Set on a copy, which shares e's children.
func (e *Element) With(name, value string) *Element {
	other := Element{Space: e.Space, Name: e.Name, Attrs: slices.Clone(e.Attrs), Children: slices.Clip(e.Children)}
	return other.Set(name, value)
}

// Add appends the children that are not nil.
func (e *Element) Add(children ...*Element) *Element {
	for _, child := range children {
		if child != nil {
			e.Children = append(e.Children, child)
		}
	}
	return e
}

// AddText appends text.
func (e *Element) AddText(text string) *Element {
	if text != "" {
		e.Children = append(e.Children, &Element{text: text})
	}
	return e
}

// Child returns the first child of this name, or nil.
func (e *Element) Child(space, name string) *Element {
	if e != nil {
		for _, child := range e.Children {
			if child.Is(space, name) {
				return child
			}
		}
	}
	return nil
}

// Elements returns the children that are not text.
func (e *Element) Elements() (elements []*Element) {
	if e != nil {
		for _, child := range e.Children {
			if child.Name != "" {
				elements = append(elements, child)
			}
		}
	}
	return elements
}

// All returns the children of this name.
func (e *Element) All(space, name string) []*Element {
	return slices.DeleteFunc(e.Elements(), func(child *Element) bool { return !child.Is(space, name) })
}

// Text returns the text directly inside e.
func (e *Element) Text() string {
	if e == nil {
		return ""
	} else if len(e.Children) == 1 {
		return e.Children[0].text
	}
	var text strings.Builder
	for _, child := range e.Children {
		text.WriteString(child.text)
	}
	return text.String()
}

// Bytes returns e as it is written at the top of a client's stream.
func (e *Element) Bytes() []byte { return e.Append(make([]byte, 0, 256), ClientSpace) }

// Append writes e for a place whose default namespace is space.
func (e *Element) Append(dst []byte, space string) []byte {
	if e.Name == "" {
		return appendEscaped(dst, e.text, false)
	}
	dst = append(append(dst, '<'), e.Name...)
	if e.Space != space {
		dst = AppendAttr(dst, "xmlns", e.Space)
	}
	for i, a := range e.Attrs {
		switch a.Space {
		case "":
			dst = AppendAttr(dst, a.Name, a.Value)
		case XMLSpace:
			dst = AppendAttr(dst, "xml:"+a.Name, a.Value)
		default:
			prefix := "n" + strconv.Itoa(i)
			dst = AppendAttr(AppendAttr(dst, "xmlns:"+prefix, a.Space), prefix+":"+a.Name, a.Value)
		}
	}
	if len(e.Children) == 0 {
		return append(dst, "/>"...)
	}
	dst = append(dst, '>')
	for _, child := range e.Children {
		dst = child.Append(dst, e.Space)
	}
	return append(append(append(dst, "</"...), e.Name...), '>')
}

// AppendAttr writes an attribute, after a space.
func AppendAttr(dst []byte, name, value string) []byte {
	dst = append(append(append(dst, ' '), name...), "='"...)
	return append(appendEscaped(dst, value, true), '\'')
}

// appendEscaped writes U+FFFD for what XML cannot hold, and a reference for the white space that a parser would change.
func appendEscaped(dst []byte, text string, inAttr bool) []byte {
	for {
		n := plainRun(text)
		if dst = append(dst, text[:n]...); n == len(text) {
			return dst
		}
		r, size := utf8.DecodeRuneInString(text[n:])
		switch text = text[n+size:]; {
		case r == '<':
			dst = append(dst, "&lt;"...)
		case r == '>':
			dst = append(dst, "&gt;"...)
		case r == '&':
			dst = append(dst, "&amp;"...)
		case r == '\'' && inAttr:
			dst = append(dst, "&apos;"...)
		case r == '\r' || inAttr && (r == '\n' || r == '\t'):
			dst = append(strconv.AppendInt(append(dst, "&#"...), int64(r), 10), ';')
		case !isChar(r):
			dst = utf8.AppendRune(dst, utf8.RuneError)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
}

// plain marks the bytes that stand for themselves everywhere, and are no part of ]]>.
var plain = func() (table [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		table[c] = !strings.ContainsRune("<>&'", c)
	}
	return table
}()

func plainRun[T string | []byte](text T) (n int) {
	for n < len(text) && plain[text[n]] {
		n++
	}
	return n
}

func isChar(r rune) bool {
	return r >= ' ' && r < 0xD800 || r == '\n' || r == '\t' || r == '\r' || r >= 0xE000 && r <= utf8.MaxRune && r != 0xFFFE && r != 0xFFFF
}

// IsText reports whether XML can hold b unchanged.
func IsText(b []byte) bool {
	for i := plainRun(b); i < len(b); i += plainRun(b[i:]) {
		r, n := utf8.DecodeRune(b[i:])
		if !isChar(r) || r == utf8.RuneError && n == 1 {
			return false
		}
		i += n
	}
	return true
}
