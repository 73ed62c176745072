package activemq

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weftmq/weft/internal/config"
)

// element is an XML element that remembers what has been read of it.
type element struct {
	t          *translator
	file       string
	line       int
	name       string
	parent     *element
	attributes []*attribute
	children   []*element
	content    []byte
	read       bool // Its attributes and children still need reading.
	settled    bool // Nothing inside it needs a finding.
}

// attribute is a value with its place. The methods that read one accept nil, as not written.
type attribute struct {
	of        *element
	line      int
	name, raw string
	read      bool
	expanded  bool // Raw has had its variables replaced.
}

// all returns the children with one of the names.
func (e *element) all(names ...string) []*element {
	var found []*element
	for _, child := range e.children {
		if slices.Contains(names, child.name) {
			child.read = true
			found = append(found, child)
		}
	}
	return found
}

// path returns the descendants that the names lead to.
func (e *element) path(names ...string) []*element {
	if len(names) == 0 {
		return []*element{e}
	}
	var found []*element
	for _, child := range e.all(names[0]) {
		found = append(found, child.path(names[1:]...)...)
	}
	return found
}

// attribute returns the named attribute, which may also be written as a child
// with text, or nil.
func (e *element) attribute(name string) *attribute {
	for _, a := range e.attributes {
		if a.name == name {
			a.read = true
			return a
		}
	}
	for _, child := range e.children {
		if child.name == name && len(child.children)+len(child.attributes) == 0 {
			child.settled = true
			return &attribute{of: e, line: child.line, name: name, raw: strings.TrimSpace(string(child.content))}
		}
	}
	return nil
}

func (e *element) require(name string) *attribute {
	a := e.attribute(name)
	if a == nil {
		e.report(config.Refused, "needs the attribute %s", name)
	}
	return a
}

// label names the element in a finding. A bean is known by its id and class.
func (e *element) label() string {
	label := e.name
	for _, a := range e.attributes {
		if a.name == "id" && e.name != "broker" || a.name == "class" || a.name == "name" && e.name == "property" {
			label += fmt.Sprintf(" %s=%q", a.name, a.raw)
		}
	}
	return label
}

func (e *element) report(verdict config.Verdict, format string, args ...any) {
	e.t.add(e.file, e.line, e.label(), verdict, fmt.Sprintf(format, args...))
}

// refuse speaks for all that is inside the element too.
func (e *element) refuse(format string, args ...any) {
	e.settled = true
	e.report(config.Refused, format, args...)
}

func (a *attribute) report(verdict config.Verdict, format string, args ...any) {
	a.of.t.add(a.of.file, a.line, a.of.name+" "+a.name, verdict, fmt.Sprintf(format, args...))
}

func (a *attribute) refuse(format string, args ...any) { a.report(config.Refused, format, args...) }

// value returns the text with its variables replaced, and false if it is not
// written or has been refused.
func (a *attribute) value(secret bool) (string, bool) {
	if a == nil {
		return "", false
	}
	if a.expanded {
		return a.raw, true
	}
	text, err := a.of.t.expand(a, secret)
	if err != nil {
		a.refuse("%v", err)
		return "", false
	}
	if secret {
		return text, true
	}
	return strings.TrimSpace(text), true
}

func (a *attribute) text() string {
	text, _ := a.value(false)
	return text
}

// password keeps the spaces around the text.
func (a *attribute) password() string {
	text, _ := a.value(true)
	return text
}

// checked returns text that is not empty and that check accepts, or else "".
func (a *attribute) checked(check func(string) error) string {
	text, ok := a.value(false)
	if !ok {
		return ""
	}
	if text == "" {
		a.refuse("must not be empty")
	} else if err := check(text); err != nil {
		a.refuse("%v", err)
		return ""
	}
	return text
}

// list splits the text at its commas.
func (a *attribute) list() []string { return splitList(a.text()) }

// flag reads the words that Spring takes for true and false.
func (a *attribute) flag(fallback bool) bool {
	text, ok := a.value(false)
	switch word := strings.ToLower(text); {
	case word == "true" || word == "on" || word == "yes" || word == "1":
		return true
	case word == "false" || word == "off" || word == "no" || word == "0":
		return false
	case ok:
		a.refuse("%q is neither true nor false", text)
	}
	return fallback
}

func (a *attribute) number(fallback int64) int64 {
	text, ok := a.value(false)
	if !ok {
		return fallback
	}
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		a.refuse("%q is not a whole number", text)
		return fallback
	}
	return number
}

// mostBytes bounds a size.
const mostBytes = 1 << 50

var sizePattern = regexp.MustCompile(`^(\d+)\s*([kmg]?)b?$`)

// size reads "64 mb" and the like, in which ActiveMQ counts in 1024s. It is 0 if there is none.
func (a *attribute) size() int64 {
	text, ok := a.value(false)
	if !ok {
		return 0
	}
	if parts := sizePattern.FindStringSubmatch(strings.ToLower(text)); parts != nil {
		shift := map[string]int{"k": 10, "m": 20, "g": 30}[parts[2]]
		if number, err := strconv.ParseInt(parts[1], 10, 64); err == nil && number <= mostBytes>>shift {
			return number << shift
		}
	}
	a.refuse(`%q is not a size; write a whole number with b, kb, mb or gb, like "512 mb"`, text)
	return 0
}

var urlScheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+*]+:`)

// resource returns the path of the file that a Spring resource names.
func (a *attribute) resource(dir string) (string, bool) {
	text, ok := a.value(false)
	if !ok {
		return "", false
	}
	return a.locate(text, dir)
}

// locate looks for a bare name in dir and then in the working directory. The
// class path is ActiveMQ's conf directory.
func (a *attribute) locate(name, dir string) (string, bool) {
	scheme := urlScheme.FindString(name)
	path := localPath(name[len(scheme):])
	switch scheme {
	case "file:":
		if unescaped, err := url.PathUnescape(path); err == nil && !exists(path) {
			path = unescaped
		}
		return filepath.Clean(path), true
	case "classpath:", "classpath*:":
		return filepath.Join(a.of.t.variables.system["activemq.conf"], path), true
	case "":
		if inDir := filepath.Join(dir, path); !filepath.IsAbs(path) && (exists(inDir) || !exists(path)) {
			return inDir, true
		}
		return path, true
	}
	a.refuse("Weft reads only local files, not %s resources", scheme)
	return "", false
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
