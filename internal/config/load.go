package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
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

// Load returns base with the settings of the weft.toml at path laid over it.
// Its error has a line "FILE:LINE: what is wrong" for each problem.
func Load(path string, base Config) (Config, error) {
	text, err := readText(path)
	if err != nil {
		return Config{}, fmt.Errorf("reading the configuration: %w", err)
	}
	return parse(path, text, base)
}

func parse(path string, text []byte, base Config) (Config, error) {
	var values map[string]any
	if err := toml.Unmarshal(text, &values); err != nil {
		return Config{}, syntaxError(path, text, err)
	}
	doc := &document{path: path}
	readRoot(&table{doc: doc, values: values, place: locate(text)}, &base)
	if err := doc.err(); err != nil {
		return Config{}, err
	}
	return base, nil
}

// readText returns a file as UTF-8, whichever byte order mark it was saved with.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFileBytes>>20)
	}
	return text, err
}

// quotedInput matches from where a parser's message starts to quote the file,
// which may be at a password.
var quotedInput = regexp.MustCompile(`(:| but got| but found)? (U\+|strconv|["']).*`)

func syntaxError(path string, text []byte, err error) error {
	var at *toml.DecodeError
	if !errors.As(err, &at) {
		return fmt.Errorf("%s: not valid TOML: %w", path, err)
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
	return fmt.Errorf("%s:%d: not valid TOML at column %d: %s", path, number, column, cause)
}

// document gathers the problems of one file.
type document struct {
	path     string
	problems []problem
}

type problem struct {
	line int
	text string
}

func (d *document) err() error {
	slices.SortFunc(d.problems, func(a, b problem) int {
		return cmp.Or(cmp.Compare(a.line, b.line), cmp.Compare(a.text, b.text))
	})
	var errs []error
	for _, p := range d.problems[:min(len(d.problems), maxProblems)] {
		errs = append(errs, fmt.Errorf("%s:%d: %s", d.path, p.line, p.text))
	}
	if more := len(d.problems) - maxProblems; more > 0 {
		errs = append(errs, fmt.Errorf("%s: and %d more problems", d.path, more))
	}
	return errors.Join(errs...)
}
