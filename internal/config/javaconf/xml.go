// Package javaconf reads the kinds of file that Java brokers are configured
// with: XML, properties and JAAS's login.config. It gives them no meaning, loads
// no schema or URL, and quotes no password in an error.
package javaconf

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html/charset"
)

const (
	maxDepth = 64
	// MaxAttributes bounds the attributes of an element, and the options of a URL or a login module.
	MaxAttributes = 256
)

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// XML reads a line break or a tab inside an attribute as a space.
	attributeSpaces = strings.NewReplacer("\n", " ", "\t", " ")
	// writtenAttribute finds the attributes in a tag that is known to be well formed.
	writtenAttribute = regexp.MustCompile(`([^\s=<]+)\s*=\s*("[^"]*"|'[^']*')`)
)

// Element is an XML element.
type Element struct {
	Space      string // Its namespace, or its prefix if that is not declared.
	Name       string
	Line       int
	Attributes []Attribute
	Children   []*Element
	Text       []byte
	parent     *Element
}

// Attribute is one of an Element's, other than a namespace or a schema's location.
type Attribute struct {
	Name, Value string
	Line        int
}

// SyntaxError says where a file stops being well formed, and what to change.
type SyntaxError struct {
	Line  int // Zero if it concerns the whole file.
	Cause string
	// Unclosed is the line of the element whose end is missing, if that is the cause.
	Unclosed int
}

func (e *SyntaxError) Error() string { return "not valid XML: " + e.Cause }

// ParseXML returns the root element.
func ParseXML(text []byte) (*Element, *SyntaxError) {
	text = []byte(lineEnds.Replace(string(text)))
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.CharsetReader = func(label string, rest io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToLower(label), "utf-16") { // ReadText has decoded it.
			return rest, nil
		}
		converted, err := charset.NewReaderLabel(label, rest)
		if err != nil {
			return nil, err
		}
		tail, err := io.ReadAll(converted)
		text = slices.Concat(text[:decoder.InputOffset()], tail) // So that the decoder's offsets still point into text.
		return bytes.NewReader(tail), err
	}
	top := new(Element)
	current, depth := top, 0
	for {
		line, _ := decoder.InputPos()
		start := decoder.InputOffset()
		token, err := decoder.Token()
		switch token := token.(type) {
		case xml.StartElement:
			e := &Element{Line: line, Space: token.Name.Space, Name: token.Name.Local, parent: current}
			current.Children = append(current.Children, e)
			if current, depth = e, depth+1; depth > maxDepth {
				err = fmt.Errorf("elements are nested more than %d deep", maxDepth)
			} else if len(top.Children) > 1 {
				err = errors.New("a second root element")
			} else {
				err = e.setAttributes(token.Attr, text[start:decoder.InputOffset()])
			}
		case xml.EndElement:
			current, depth = current.parent, depth-1
		case xml.CharData:
			current.Text = append(current.Text, token...)
			if depth == 0 && len(bytes.TrimSpace(token)) > 0 {
				err = errors.New("there is text outside the root element")
			}
		}
		switch {
		case errors.Is(err, io.EOF) && len(top.Children) == 1:
			return top.Children[0], nil
		case errors.Is(err, io.EOF):
			return nil, &SyntaxError{Cause: "there is no element"}
		case err != nil:
			line, cause := explainSyntax(text, line, err)
			if depth > 0 && (strings.Contains(cause, " closed by ") || cause == "unexpected EOF") {
				return nil, &SyntaxError{line, fmt.Sprintf("%s; <%s> on line %d needs its </%[2]s>", cause, current.Name, current.Line), current.Line}
			}
			return nil, &SyntaxError{Line: line, Cause: cause}
		}
	}
}

func (e *Element) setAttributes(attributes []xml.Attr, tag []byte) error {
	if len(attributes) > MaxAttributes {
		return fmt.Errorf("<%s> has more than %d attributes", e.Name, MaxAttributes)
	}
	written := writtenAttribute.FindAllIndex(tag, -1)
	line, counted := e.Line, 0
	for i, a := range attributes {
		if i < len(written) {
			line, counted = line+bytes.Count(tag[counted:written[i][0]], []byte("\n")), written[i][0]
		}
		if a.Name.Space == "xmlns" || a.Name.Local == "xmlns" || a.Name.Local == "schemaLocation" {
			continue
		}
		if slices.ContainsFunc(e.Attributes, func(other Attribute) bool { return other.Name == a.Name.Local }) {
			return fmt.Errorf("<%s> has the attribute %s twice", e.Name, a.Name.Local)
		}
		e.Attributes = append(e.Attributes, Attribute{a.Name.Local, attributeSpaces.Replace(a.Value), line})
	}
	return nil
}

// explainSyntax names the likely cause, and quotes no text that may be part of a password.
func explainSyntax(text []byte, line int, err error) (int, string) {
	var syntax *xml.SyntaxError
	if !errors.As(err, &syntax) {
		return line, strings.TrimPrefix(err.Error(), "xml: ")
	}
	lines := bytes.Split(text, []byte("\n"))
	switch at := lines[min(syntax.Line, len(lines))-1]; {
	case strings.Contains(syntax.Msg, "entity"):
		return syntax.Line, "write & as &amp; (entities of a DOCTYPE are not supported)"
	case strings.Contains(syntax.Msg, "UTF-8") || bytes.IndexByte(at, 0) >= 0:
		return syntax.Line, `the text is not UTF-8; save it so, or name its encoding in <?xml version="1.0" encoding="..."?>`
	case bytes.ContainsAny(at, "“”‘’"):
		return syntax.Line, "XML needs straight quotes, not curly ones"
	case bytes.ContainsRune(at, '\u00a0'):
		return syntax.Line, "the line has a no-break space"
	}
	return syntax.Line, syntax.Msg
}
