package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxFileBytes bounds the configuration file and each file that it names.
	maxFileBytes = 4 << 20
	// maxProblems bounds the problems that one error lists.
	maxProblems = 20
)

// Parse lays text, which is the weft.toml at path, over base.
func Parse(path string, text []byte, base Config) *Report {
	var values map[string]any
	if err := toml.Unmarshal(text, &values); err != nil {
		return &Report{Findings: []Finding{syntaxError(path, text, err)}}
	}
	doc := &document{path: path, Report: Report{Config: base, Blank: len(values) == 0}}
	readRoot(&table{doc: doc, values: values, place: locate(text)}, &doc.Config)
	doc.Sort()
	return &doc.Report
}

// ReadText returns a file as UTF-8, whichever byte order mark it was saved with.
func ReadText(path string) ([]byte, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFileBytes>>20)
	}
	return data, err
}

// absolute makes a path that is not empty independent of the working directory.
func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil && path != "" {
		return whole
	}
	return path
}

// quotedInput matches from where a parser's message starts to quote the file,
// which may be at a password.
var quotedInput = regexp.MustCompile(`(:| but got| but found)? (U\+|strconv|["']).*`)

func syntaxError(path string, text []byte, err error) Finding {
	var at *toml.DecodeError
	if !errors.As(err, &at) {
		return Finding{File: path, Verdict: Refused, Reason: "not valid TOML: " + err.Error()}
	}
	number, column := at.Position()
	lines := bytes.Split(text, []byte("\n"))
	line := lines[min(number, len(lines))-1]
	cause := quotedInput.ReplaceAllString(strings.TrimPrefix(at.Error(), "toml: "), "")
	switch {
	case !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0:
		cause = "the text is not UTF-8; save the file as UTF-8"
	case bytes.ContainsRune(bytes.TrimSuffix(line, []byte("\r")), '\r'):
		cause = "a line ends in CR alone; save the file with LF or CRLF"
	case bytes.HasPrefix(line, []byte("```")):
		cause = "the line is a Markdown fence; remove it"
	case bytes.ContainsAny(line, "“”‘’"):
		cause += "; TOML needs straight quotes, not curly ones"
	case bytes.ContainsRune(line, '\u00a0'):
		cause += "; the line has a no-break space"
	case bytes.ContainsRune(line, '\\'):
		cause += "; put text with backslashes in 'single quotes'"
	case bytes.ContainsRune(line, '=') && !bytes.ContainsAny(line, `"'`):
		cause += `; text, sizes and durations go in "quotes"`
	}
	return Finding{File: path, Line: number, Verdict: Refused, Reason: fmt.Sprintf("not valid TOML at column %d: %s", column, cause)}
}

// document gathers what one file yields.
type document struct {
	path string
	Report
}

func (d *document) add(line int, setting string, verdict Verdict, reason string) {
	d.Findings = append(d.Findings, Finding{File: d.path, Line: line, Setting: setting, Verdict: verdict, Reason: reason})
}
