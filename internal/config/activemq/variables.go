package activemq

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/config/javaconf"
)

// These bound what one value's variables may expand to.
const (
	maxValueBytes = 1 << 20
	maxExpansions = 4096
	maxNesting    = 32
)

const masked = "********"

// variables holds what ${...} can stand for.
type variables struct {
	system    map[string]string // -D, and the directories that ActiveMQ's start script sets.
	lookupEnv func(string) (string, bool)
	sources   []source // One for each placeholder bean. The first that knows a name decides.
}

// source is what one placeholder bean reads.
type source struct {
	values        map[string]string
	systemFirst   bool
	noSystem      bool
	noEnvironment bool
}

func newVariables(path string, opts Options) variables {
	conf, _ := filepath.Abs(filepath.Dir(path))
	base := conf
	if filepath.Base(conf) == "conf" {
		base = filepath.Dir(conf)
	}
	base = cmp.Or(opts.Variables["activemq.base"], opts.Variables["activemq.home"], base)
	v := variables{lookupEnv: opts.LookupEnv, system: map[string]string{
		"activemq.home": base, "activemq.base": base, "activemq.conf": conf,
		"activemq.data": cmp.Or(opts.DataDir, filepath.Join(base, "data")),
	}}
	maps.Copy(v.system, opts.Variables)
	if v.lookupEnv == nil {
		v.lookupEnv = os.LookupEnv
	}
	return v
}

func isPlaceholder(e *element) bool {
	class := e.attribute("class")
	return e.name == "property-placeholder" || class != nil && strings.HasSuffix(strings.TrimSpace(class.raw), "PlaceholderConfigurer")
}

// readPlaceholder reads a PropertyPlaceholderConfigurer, one of its relatives,
// or <context:property-placeholder>.
func (t *translator) readPlaceholder(e *element) {
	class := e.attribute("class")
	s := source{values: map[string]string{}, systemFirst: class == nil || strings.Contains(class.raw, "PropertySources")}
	var locations []*attribute
	optional := false
	for _, a := range placeholderSettings(e) {
		switch strings.ToLower(strings.ReplaceAll(a.name, "-", "")) {
		case "location", "locations":
			locations = append(locations, a)
		case "ignoreresourcenotfound":
			optional = a.flag(false)
		case "searchsystemenvironment":
			s.noEnvironment = !a.flag(true)
		case "systempropertiesmode", "systempropertiesmodename":
			mode := strings.TrimPrefix(a.text(), "SYSTEM_PROPERTIES_MODE_")
			s.noSystem, s.systemFirst = mode == "0" || mode == "NEVER", mode == "2" || mode == "OVERRIDE" || mode == "ENVIRONMENT"
		case "placeholderprefix", "placeholdersuffix", "valueseparator":
			a.refuse("only the form ${name:default} is supported")
		case "id", "name", "class":
		default:
			a.report(config.Meaningless, "Weft reads the files, -D and the environment, and refuses a variable that none of them has")
		}
	}
	for _, property := range e.all("property") {
		for _, prop := range property.path("props", "prop") {
			s.values[prop.require("key").text()] = strings.TrimSpace(string(prop.content))
		}
		for _, bean := range property.all("bean", "ref") {
			bean.report(config.Unsupported, "Weft runs no Java beans; give the values that it supplied with -D name=value")
		}
	}
	for _, a := range locations {
		for _, name := range a.list() {
			path, ok := a.locate(name, t.variables.system["activemq.conf"])
			if !ok {
				continue
			}
			values, err := javaconf.ReadProperties(path)
			if err != nil && (!optional || !errors.Is(err, fs.ErrNotExist)) {
				a.refuse("%v", err)
			}
			maps.Copy(s.values, values)
		}
	}
	t.variables.sources = append(t.variables.sources, s)
}

// placeholderSettings flattens the ways in which Spring lets a bean's values be written.
func placeholderSettings(e *element) []*attribute {
	settings := e.attributes
	for _, property := range e.all("property") {
		name := property.require("name").text()
		if a := property.attribute("value"); a != nil && len(property.all("value")) == 0 {
			settings = append(settings, &attribute{of: e, line: a.line, name: name, raw: a.raw})
		}
		values := property.all("value")
		for _, list := range property.all("list", "array", "set") {
			values = append(values, list.all("value")...)
		}
		for _, value := range values {
			settings = append(settings, &attribute{of: e, line: value.line, name: name, raw: string(value.content)})
		}
	}
	return settings
}

// expansion is the replacing of one attribute's variables.
type expansion struct {
	*translator
	at     *attribute
	secret bool
	count  int
}

var (
	// systemExpression is the one use of Spring's expression language that is understood.
	systemExpression = regexp.MustCompile(`#\{\s*system(?:Environment|Properties)\[\s*'([^']+)'\s*\]\s*\}`)
	secretWord       = regexp.MustCompile(`(?i)pass|secret|token|@`)
)

func (t *translator) expand(a *attribute, secret bool) (string, error) {
	x := expansion{translator: t, at: a, secret: secret}
	text, err := x.replace(systemExpression.ReplaceAllString(a.raw, "$${$1}"), 0)
	switch {
	case err != nil:
		return "", err
	case encrypted(text):
		return "", errors.New("values in ENC(...) cannot be decrypted; give the plain value in the environment or with -D")
	case strings.Contains(systemExpression.ReplaceAllString(a.raw, ""), "#{"):
		return "", errors.New("Spring's #{...} expressions are not supported; use ${...}") //nolint:staticcheck // It starts with a name.
	}
	return text, nil
}

func encrypted(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "ENC(") && strings.HasSuffix(text, ")")
}

// quoted is true of a value that was written as if properties files had quotes.
func quoted(text string) bool {
	return len(text) > 1 && (text[0] == '"' || text[0] == '\'') && text[len(text)-1] == text[0]
}

func (x *expansion) replace(text string, depth int) (string, error) {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "${")
		end := closingBrace(rest)
		if !found || end < 0 {
			return out.String() + text, nil
		}
		if x.count++; depth > maxNesting {
			return "", fmt.Errorf("its variables refer to each other without end, or more than %d deep", maxNesting)
		} else if x.count > maxExpansions {
			return "", fmt.Errorf("it takes more than %d variables to expand", maxExpansions)
		}
		inner, err := x.replace(rest[:end], depth+1)
		if err != nil {
			return "", err
		}
		name, fallback, hasFallback := strings.Cut(inner, ":")
		value, known := x.lookup(name)
		if !known && !hasFallback {
			return "", fmt.Errorf("${%s} has no value; give it one with -D %[1]s=VALUE, in the environment or in a properties file", name)
		}
		if !known {
			value = fallback
		} else if value, err = x.replace(value, depth+1); err != nil {
			return "", err
		}
		if out.WriteString(before + value); out.Len() > maxValueBytes {
			return "", fmt.Errorf("its variables expand to more than %d bytes", maxValueBytes)
		}
		text = rest[end+1:]
	}
}

// closingBrace finds the brace that closes one which stood before text, or -1.
func closingBrace(text string) int {
	open := 1
	for i := range len(text) {
		if text[i] == '{' {
			open++
		} else if text[i] == '}' {
			if open--; open == 0 {
				return i
			}
		}
	}
	return -1
}

func (x *expansion) lookup(name string) (string, bool) {
	sources := x.variables.sources
	if len(sources) == 0 {
		sources = []source{{}}
	}
	for _, s := range sources {
		own, isOwn := s.values[name]
		outer, isOuter := x.variables.system[name]
		_, given := x.opts.Variables[name]
		if !isOuter && !s.noEnvironment {
			outer, isOuter = x.variables.lookupEnv(name)
			given = isOuter
		}
		switch {
		case isOuter && !s.noSystem && (!isOwn || s.systemFirst || encrypted(own)):
			if given && x.Variables[name] != masked {
				x.Variables[name] = outer
				if x.secret || secretWord.MatchString(name+outer) {
					x.Variables[name] = masked
				}
			}
			return outer, true
		case isOwn:
			if _, given := x.opts.Variables[name]; given {
				x.at.report(config.Translated, "${%s} comes from a properties file, which outranks -D unless systemPropertiesMode is 2", name)
			}
			if quoted(own) {
				x.at.report(config.Translated, "the quotes around the value of ${%s} are part of it, as they are in ActiveMQ", name)
			}
			return own, true
		}
	}
	return "", false
}
