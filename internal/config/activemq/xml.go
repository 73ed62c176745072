package activemq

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

	"github.com/weftmq/weft/internal/config"
)

const (
	maxDepth      = 64
	maxAttributes = 256 // Of one element.
)

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// XML reads a line break or a tab inside an attribute as a space.
	attributeSpaces = strings.NewReplacer("\n", " ", "\t", " ")
	// writtenAttribute finds the attributes in a tag that is known to be well formed.
	writtenAttribute = regexp.MustCompile(`([^\s=<]+)\s*=\s*("[^"]*"|'[^']*')`)
)

// parseXML returns the root element, or nil after a refusal. Namespaces are
// dropped: no name means two things in the schemas that ActiveMQ's files use.
func (t *translator) parseXML(path string, text []byte) *element {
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
	top := &element{t: t, file: path}
	current, depth := top, 0
	for {
		line, _ := decoder.InputPos()
		start := decoder.InputOffset()
		token, err := decoder.Token()
		switch token := token.(type) {
		case xml.StartElement:
			e := &element{t: t, file: path, line: line, name: token.Name.Local, parent: current}
			current.children = append(current.children, e)
			if current, depth = e, depth+1; depth > maxDepth {
				err = fmt.Errorf("elements are nested more than %d deep", maxDepth)
			} else if len(top.children) > 1 {
				err = errors.New("a second root element")
			} else {
				err = e.setAttributes(token.Attr, text[start:decoder.InputOffset()])
			}
		case xml.EndElement:
			current, depth = current.parent, depth-1
		case xml.CharData:
			current.content = append(current.content, token...)
			if depth == 0 && len(bytes.TrimSpace(token)) > 0 {
				err = errors.New("there is text outside the root element")
			}
		}
		switch {
		case errors.Is(err, io.EOF) && len(top.children) == 1:
			return top.children[0]
		case errors.Is(err, io.EOF):
			t.add(path, 0, "", config.Refused, "not valid XML: there is no element")
			return nil
		case err != nil:
			line, cause := explainSyntax(text, line, err)
			t.add(path, line, "", config.Refused, "not valid XML: "+cause)
			return nil
		}
	}
}

func (e *element) setAttributes(attributes []xml.Attr, tag []byte) error {
	if len(attributes) > maxAttributes {
		return fmt.Errorf("<%s> has more than %d attributes", e.name, maxAttributes)
	}
	written := writtenAttribute.FindAllIndex(tag, -1)
	line, counted := e.line, 0
	for i, a := range attributes {
		if i < len(written) {
			line, counted = line+bytes.Count(tag[counted:written[i][0]], []byte("\n")), written[i][0]
		}
		if a.Name.Space == "xmlns" || a.Name.Local == "xmlns" || a.Name.Local == "schemaLocation" {
			continue
		}
		if slices.ContainsFunc(e.attributes, func(other *attribute) bool { return other.name == a.Name.Local }) {
			return fmt.Errorf("<%s> has the attribute %s twice", e.name, a.Name.Local)
		}
		e.attributes = append(e.attributes, &attribute{of: e, line: line, name: a.Name.Local, raw: attributeSpaces.Replace(a.Value)})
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
