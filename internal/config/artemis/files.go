package artemis

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/config/javaconf"
)

const (
	maxFiles      = 64 // XML files in one configuration, which also ends a circle of includes.
	maxValueBytes = 1 << 20
	hidden        = "********"
)

// parse returns the root element with its includes in place, or nil after a refusal.
func (t *translator) parse(path string, text []byte) *node {
	t.files++
	root, err := javaconf.ParseXML(text)
	if err != nil {
		t.add(path, cmp.Or(err.Unclosed, err.Line), "", config.Refused, err.Error())
		return nil
	}
	return t.nodeOf(path, root)
}

func (t *translator) nodeOf(path string, e *javaconf.Element) *node {
	n := &node{t: t, file: path, line: e.Line, name: e.Name, raw: string(e.Text)}
	for _, a := range e.Attributes {
		n.children = append(n.children, &node{t: t, file: path, line: a.Line, name: a.Name, raw: a.Value})
	}
	for _, inner := range e.Children {
		if child := t.nodeOf(path, inner); isXInclude(inner) {
			n.children = append(n.children, t.include(child)...)
		} else {
			n.children = append(n.children, child)
		}
	}
	return n
}

// isXInclude tells xi:include from the <include> of a federation's policy.
func isXInclude(e *javaconf.Element) bool {
	return e.Name == "include" && (strings.HasSuffix(e.Space, "/XInclude") || slices.ContainsFunc(e.Attributes, func(a javaconf.Attribute) bool { return a.Name == "href" }))
}

// include returns what takes the place of an xi:include.
func (t *translator) include(n *node) []*node {
	href := n.require("href")
	path, ok := href.path(filepath.Dir(n.file))
	if n.one("xpointer") != nil || n.one("parse").text() == "text" {
		n.refuse("Weft includes only a whole XML file; remove xpointer and parse")
		return nil
	} else if !ok {
		return nil
	}
	text, err := config.ReadText(path)
	switch fallback := n.one("fallback"); {
	case os.IsNotExist(err) && fallback != nil:
		return fallback.children
	case err != nil:
		href.refuse("%v; a relative path starts at the working directory, or else at the including file's", err)
	case t.files >= maxFiles:
		href.refuse("more than %d files are included; does one include itself?", maxFiles)
	default:
		if root := t.parse(path, text); root != nil {
			return []*node{root}
		}
	}
	return nil
}

var urlScheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+]+:`)

// path returns the file that the node names.
func (n *node) path(dir string) (string, bool) {
	if n == nil {
		return "", false
	}
	name := n.checked(func(string) error { return nil })
	if rest, found := strings.CutPrefix(name, "file:"); found {
		if name = rest; !exists(name) {
			name, _ = url.PathUnescape(rest)
		}
	} else if urlScheme.MatchString(name) {
		n.refuse("Weft reads only local files; copy this one here, and name its path")
		return "", false
	}
	return n.t.find(name, dir), name != ""
}

// find looks in the working directory, as Artemis does; dir comes next.
func (t *translator) find(name, dir string) string {
	path := filepath.Clean(javaconf.LocalPath(name))
	for _, from := range []string{".", dir, filepath.Dir(dir), t.instance} {
		if !filepath.IsAbs(path) && exists(filepath.Join(from, path)) {
			return filepath.Join(from, path)
		}
	}
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

var (
	variable   = regexp.MustCompile(`\$\{([^{}]*)\}`)
	secretWord = regexp.MustCompile(`(?i)pass|secret|token|key`)
)

// expand replaces ${name} and ${name:default}. What a variable holds is plain text.
func (n *node) expand() string {
	size := 0
	return variable.ReplaceAllStringFunc(n.raw, func(written string) string {
		name, fallback, hasFallback := strings.Cut(written[2:len(written)-1], ":")
		name = strings.TrimSpace(name)
		value, known := n.lookup(name)
		if !known && !hasFallback {
			n.report(config.Risky, "${%.80s} has no value, and is empty as in Artemis; give it one with -D %.80[1]s=VALUE or in the environment", name)
		}
		if !known {
			value = strings.TrimSpace(fallback)
		}
		if size += len(value); size > maxValueBytes {
			n.refuse("its variables expand to more than %d bytes", maxValueBytes)
			return ""
		}
		return value
	})
}

func (n *node) lookup(name string) (string, bool) {
	t := n.t
	value, given := t.opts.Variables[name]
	if !given {
		value, given = os.LookupEnv(name)
	}
	if given && t.Variables[name] != hidden {
		if t.Variables[name] = value; secretWord.MatchString(name + n.name + n.raw + value) {
			t.Variables[name] = hidden
		}
	}
	if given {
		return value, true
	}
	dir, known := map[string]string{"artemis.instance": t.instance, "artemis.instance.etc": t.etc, "data.dir": filepath.Join(t.instance, "data")}[name]
	dir, _ = filepath.Abs(dir)
	return dir, known
}
