package definitions

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns data as UTF-8, whichever byte order mark it was saved with.
func Decode(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // What it cannot decode, it replaces.
	return text
}

// Explain says where and why text is not JSON, and how to mend the usual
// mistakes. It quotes none of the text, which may hold passwords.
func Explain(text []byte, err error) (line int, reason string) {
	var syntax *json.SyntaxError
	if !errors.As(err, &syntax) {
		return 0, "not valid JSON"
	}
	at := min(max(int(syntax.Offset)-1, 0), len(text))
	before, rest := text[:at], text[at:]
	trimmed := bytes.TrimRight(before, " \t\r\n")
	startsWith := func(chars string) bool { return bytes.IndexAny(rest, chars) == 0 }
	switch {
	case len(bytes.TrimSpace(text)) == 0:
		return 0, "there is no JSON in it"
	case syntax.Error() == "unexpected end of JSON input":
		reason = "the text ends too soon; is it cut short?"
	case bytes.HasSuffix(before, []byte(`\`)):
		reason = `a backslash must be doubled, as in "^amq\\."`
	case startsWith("}]") && bytes.HasSuffix(trimmed, []byte(",")):
		reason = "remove the comma after the last item"
	case startsWith("/#"):
		reason = "JSON has no comments"
	case startsWith("'“”‘’"):
		reason = `JSON needs straight double quotes (")`
	case startsWith("`"):
		reason = "remove the Markdown fence"
	case startsWith("\x00"):
		reason = "the text is not UTF-8; save it as UTF-8"
	case startsWith("\u00a0"):
		reason = "there is a no-break space"
	case startsWith("\r\n\t"):
		reason = "a string has no closing quote, or holds a tab or a line break"
	case json.Valid(before):
		reason = "there is more text after the end"
	case startsWith(`"{[`):
		reason = "a comma, a colon or a closing bracket is missing before here"
	default:
		reason = "unexpected character"
	}
	line, column := position(text, at)
	return line, fmt.Sprintf("not valid JSON at column %d: %s", column, reason)
}

func position(text []byte, at int) (line, column int) {
	before := text[:at]
	return bytes.Count(before, []byte("\n")) + 1, utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
}

// checkText refuses what is not JSON in UTF-8. The decoder would replace bad bytes, and so rename things.
func checkText(name string, text []byte) error {
	refuse := func(line int, reason string) error {
		return &Error{Problems: []Finding{{Place{File: name, Line: line}, reason}}, NotJSON: true}
	}
	if !json.Valid(text) {
		return refuse(Explain(text, json.Unmarshal(text, new(json.RawMessage))))
	}
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) {
			return refuse(number, "the text is not UTF-8; save it as UTF-8")
		}
	}
	return nil
}
