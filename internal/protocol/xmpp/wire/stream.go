package wire

import "fmt"

// End closes a stream.
const End = "</stream:stream>"

const streamErrorSpace = "urn:ietf:params:xml:ns:xmpp-streams"

// The conditions of the stream errors that a Decoder reports.
const (
	BadFormat           = "bad-format"
	NotWellFormed       = "not-well-formed"
	PolicyViolation     = "policy-violation"
	RestrictedXML       = "restricted-xml"
	UnsupportedEncoding = "unsupported-encoding"
)

// StreamError is a fault that ends a stream.
type StreamError struct {
	Condition, Text string
	Detail          *Element // An extension's own condition, or nil.
}

// Errorf returns a stream error.
func Errorf(condition, format string, args ...any) *StreamError {
	return &StreamError{Condition: condition, Text: fmt.Sprintf(format, args...)}
}

func (e *StreamError) Error() string { return e.Condition + ": " + e.Text }

// Append writes the error, and the end of the stream.
func (e *StreamError) Append(dst []byte) []byte {
	text := New(streamErrorSpace, "text").AddText(e.Text)
	text.Attrs = []Attr{{XMLSpace, "lang", "en"}}
	return append(appendOfStream(dst, "error", New(streamErrorSpace, e.Condition), text, e.Detail), End...)
}

// AppendHeader opens a server's stream. to may be empty.
func AppendHeader(dst []byte, from, to, id string) []byte {
	dst = append(dst, "<?xml version='1.0'?><stream:stream xmlns='"+ClientSpace+"' xmlns:stream='"+StreamSpace+"'"...)
	if dst = AppendAttr(AppendAttr(dst, "from", from), "id", id); to != "" {
		dst = AppendAttr(dst, "to", to)
	}
	return append(dst, " version='1.0' xml:lang='en'>"...)
}

// AppendFeatures writes the features that are not nil.
func AppendFeatures(dst []byte, features ...*Element) []byte {
	return appendOfStream(dst, "features", features...)
}

// appendOfStream uses the prefix, which many clients look for instead of the namespace.
func appendOfStream(dst []byte, name string, children ...*Element) []byte {
	dst = append(dst, "<stream:"+name+">"...)
	for _, child := range children {
		if child != nil {
			dst = child.Append(dst, ClientSpace)
		}
	}
	return append(dst, "</stream:"+name+">"...)
}
