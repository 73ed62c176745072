package wire

import (
	"bytes"
	"regexp"
	"strings"
)

// The limits on a stanza's shape.
const (
	MaxDepth = 64
	MaxAttrs = 128 // Of one element.
)

const cdataOpen, cdataClose = "<![CDATA[", "]]>"

// Event is what a Decoder has found.
type Event uint8

// The events.
const (
	NeedMore Event = iota
	Opened         // The stream's header.
	Stanza         // A whole element at the top of the stream.
	Closed
)

// Decoder reads one stream, which may be cut anywhere. It looks at each byte a
// bounded number of times. After an error it must not be used again.
type Decoder struct {
	// MaxBytes bounds a stanza. A namespace that an element or attribute
	// only refers to counts in full, as it will when the stanza is written.
	MaxBytes int

	open     []openElement // The stream, and then what is open of the stanza.
	spaces   map[string]string
	shadowed []binding
	size     int
	declared bool
	spare    int // Attributes beyond MaxAttrs.

	// How far the incomplete token at the front has been searched, and in which quotes that ended.
	searched int
	quote    byte
	written  []Attr // Scratch.
}

type openElement struct {
	*Element
	tag      string // With its prefix.
	shadowed int    // len(Decoder.shadowed) before it.
}

type binding struct{ prefix, space string }

// DefaultSpace returns the stream's content namespace, when it has just been opened.
func (d *Decoder) DefaultSpace() string { return d.spaces[""] }

// Next reads from the front of buf. The caller drops n bytes, even after NeedMore,
// and calls again with the rest. Nothing that it returns refers to buf.
func (d *Decoder) Next(buf []byte) (event Event, e *Element, n int, err error) {
	for event == NeedMore && err == nil {
		if len(d.open) <= 1 {
			n = len(buf) - len(skipSpace(buf[n:]))
			d.size = 0
		}
		if n == len(buf) {
			break
		}
		var length int
		if length, err = d.measure(buf[n:]); err != nil {
			break
		} else if length == 0 {
			return NeedMore, nil, n, d.fits(len(buf) - n)
		}
		d.searched, d.quote = 0, 0
		if err = d.charge(length); err == nil {
			event, e, err = d.read(buf[n : n+length])
		}
		n += length
	}
	return event, e, n, err
}

func (d *Decoder) fits(more int) error {
	if d.size+more > d.MaxBytes {
		return Errorf(PolicyViolation, "a stanza is larger than the limit of %d bytes", d.MaxBytes)
	}
	return nil
}

func (d *Decoder) charge(n int) error {
	d.size += n
	return d.fits(0)
}

// measure returns the length of the token at the front of b, or zero if it is incomplete.
func (d *Decoder) measure(b []byte) (int, error) {
	switch {
	case b[0] != '<' && len(d.open) == 0:
		return 0, Errorf(NotWellFormed, "this is not an XMPP stream")
	case b[0] != '<' && len(d.open) == 1:
		return 0, Errorf(BadFormat, "text between stanzas")
	case b[0] != '<':
		return max(0, d.search(b, "<")), nil
	case len(b) < 2:
		return 0, nil
	case b[1] == '?' && (len(d.open) > 0 || d.declared):
		return 0, Errorf(RestrictedXML, "processing instructions are not allowed")
	case b[1] != '!':
		return d.measureTag(b)
	case !strings.HasPrefix(cdataOpen, string(b[:min(len(b), len(cdataOpen))])):
		return 0, Errorf(RestrictedXML, "DTDs and comments are not allowed")
	case len(b) < len(cdataOpen):
		return 0, nil
	case len(d.open) <= 1:
		return 0, Errorf(BadFormat, "text between stanzas")
	}
	if i := d.search(b, cdataClose); i >= 0 {
		return i + len(cdataClose), nil
	}
	return 0, nil
}

func (d *Decoder) search(b []byte, end string) int {
	if i := bytes.Index(b[d.searched:], []byte(end)); i >= 0 {
		return d.searched + i
	}
	d.searched = max(0, len(b)-len(end)+1)
	return -1
}

func (d *Decoder) measureTag(b []byte) (int, error) {
	for i := max(d.searched, 1); i < len(b); i++ {
		switch c := b[i]; {
		case c == '<':
			return 0, Errorf(NotWellFormed, "a < inside a tag")
		case d.quote != 0:
			if c == d.quote {
				d.quote = 0
			}
		case c == '\'' || c == '"':
			d.quote = c
		case c == '>':
			return i + 1, nil
		}
	}
	d.searched = len(b)
	return 0, nil
}

func (d *Decoder) read(token []byte) (Event, *Element, error) {
	switch {
	case token[0] != '<':
		return NeedMore, nil, d.addText(token, inText)
	case token[1] == '!':
		return NeedMore, nil, d.addText(token[len(cdataOpen):len(token)-len(cdataClose)], inCDATA)
	case token[1] == '?':
		d.declared = true
		return NeedMore, nil, checkDeclaration(token)
	case token[1] == '/':
		tag := trimSpace(token[2 : len(token)-1])
		if len(d.open) == 0 || d.open[len(d.open)-1].tag != string(tag) {
			return NeedMore, nil, Errorf(NotWellFormed, "the end tag %.80q closes nothing that is open", tag)
		}
		event, e := d.closeElement()
		return event, e, nil
	}
	inside, empty := bytes.CutSuffix(token[1:len(token)-1], []byte("/"))
	e, err := d.openElement(inside)
	switch {
	case err != nil:
		return NeedMore, nil, err
	case empty:
		event, e := d.closeElement()
		return event, e, nil
	case len(d.open) == 1:
		return Opened, e, nil
	}
	return NeedMore, nil, nil
}

func (d *Decoder) addText(raw []byte, place place) error {
	text, err := unescape(raw, place)
	d.open[len(d.open)-1].AddText(text)
	return err
}

func (d *Decoder) closeElement() (Event, *Element) {
	last := d.open[len(d.open)-1]
	d.open[len(d.open)-1], d.open = openElement{}, d.open[:len(d.open)-1]
	for i := len(d.shadowed) - 1; i >= last.shadowed; i-- {
		if b := d.shadowed[i]; b.space == "" {
			delete(d.spaces, b.prefix)
		} else {
			d.spaces[b.prefix] = b.space
		}
	}
	clear(d.shadowed[last.shadowed:])
	d.shadowed = d.shadowed[:last.shadowed]
	switch len(d.open) {
	case 0:
		return Closed, nil
	case 1:
		return Stanza, last.Element
	}
	d.open[len(d.open)-1].Add(last.Element)
	return NeedMore, nil
}

var declaredEncoding = regexp.MustCompile(`\sencoding\s*=\s*['"]([^'"]*)`)

func checkDeclaration(token []byte) error {
	if rest, ok := bytes.CutPrefix(token, []byte("<?xml")); !ok || !isSpace(rest[0]) {
		return Errorf(RestrictedXML, "processing instructions are not allowed")
	} else if !bytes.HasSuffix(rest, []byte("?>")) {
		return Errorf(NotWellFormed, "the XML declaration does not end with ?>")
	}
	if found := declaredEncoding.FindSubmatch(token); found != nil && !strings.EqualFold(string(found[1]), "UTF-8") {
		return Errorf(UnsupportedEncoding, "the encoding must be UTF-8, not %.40q", found[1])
	}
	return nil
}

// Parse reads text that is exactly one element, for a place whose default namespace is space.
func Parse(text []byte, space string) (*Element, error) {
	const stamps = 3 // A server adds from, to and xml:lang to a stanza that it has accepted.
	d := Decoder{MaxBytes: 2*len(text) + 1024, spare: stamps, open: []openElement{{Element: &Element{Space: space}, tag: "<"}}, spaces: map[string]string{"": space}}
	event, e, n, err := d.Next(text)
	if err == nil && (event != Stanza || len(skipSpace(text[n:])) > 0) {
		return nil, Errorf(NotWellFormed, "not one whole element")
	}
	return e, err
}

// ParseDocument is Parse for XML as it is saved, which may begin with a byte order mark and a declaration.
func ParseDocument(text []byte) (*Element, error) {
	text = skipSpace(bytes.TrimPrefix(text, []byte("\uFEFF")))
	if end := bytes.IndexByte(text, '>') + 1; end > 0 && bytes.HasPrefix(text, []byte("<?")) {
		if err := checkDeclaration(text[:end]); err != nil {
			return nil, err
		}
		text = text[end:]
	}
	return Parse(text, "")
}
