package rabbitmq

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/weftmq/weft/internal/config"
)

const (
	maxFiles     = 256 // With those that are included.
	maxSettings  = 10_000
	maxValueSize = 64 << 10
)

// setting is one KEY = VALUE.
type setting struct {
	file       string
	line       int
	key, value string
	used       bool
}

var (
	settingLine = regexp.MustCompile(`^((?:[\w-]|\\\.)+(?:\.(?:[\w-]|\\\.)+)*)\s*=\s*(.*)$`)
	includeLine = regexp.MustCompile(`^include\s+([^=#\s][^#]*?)\s*(?:#.*)?$`)
	quotedValue = regexp.MustCompile(`^'([^']*)'\s*(?:#.*)?$`)
	variable    = regexp.MustCompile(`\$\(([^)]*)\)`)
	lineEnds    = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

func (r *reader) parse(path string, text []byte) {
	for i, line := range strings.Split(lineEnds.Replace(string(text)), "\n") {
		s := &setting{file: path, line: i + 1}
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if len(r.settings)+len(r.Findings) >= maxSettings {
			r.refuse(s, "the limit is %d settings", maxSettings)
			return
		}
		include, match := includeLine.FindStringSubmatch(line), settingLine.FindStringSubmatch(line)
		switch {
		case !utf8.ValidString(line) || strings.ContainsRune(line, 0):
			r.refuse(s, "the text is not UTF-8; save the file as UTF-8")
			return
		case include != nil:
			r.include(s, include[1])
		case match != nil:
			s.key = match[1]
			r.define(s, match[2])
		case strings.HasPrefix(line, "[") || strings.HasPrefix(line, "%"):
			r.refuse(s, "this is not KEY = VALUE; Weft does not read sections, or the Erlang terms of advanced.config and rabbitmq.config")
			return
		default:
			r.refuse(s, "this is not KEY = VALUE")
		}
	}
}

func (r *reader) include(at *setting, pattern string) {
	names, err := filepath.Glob(at.resolve(pattern))
	if err != nil || len(names) == 0 && !strings.Contains(pattern, "*") {
		r.refuse(at, "there is no file %s to include", at.resolve(pattern))
	}
	for _, name := range names {
		r.readFile(at, name)
	}
}

// readFile reads each file once, so that files may include each other.
func (r *reader) readFile(at *setting, name string) {
	whole, _ := filepath.Abs(name)
	if r.files[whole] {
		return
	}
	r.files[whole] = true
	if len(r.files) > maxFiles {
		r.refuse(at, "the limit is %d files", maxFiles)
	} else if text, err := config.ReadText(name); err != nil {
		r.refuse(at, "%v", err)
	} else {
		r.parse(name, text)
	}
}

func (r *reader) define(s *setting, written string) {
	value, _, _ := strings.Cut(written, "#")
	if quoted := quotedValue.FindStringSubmatch(written); quoted != nil {
		value = quoted[1]
	} else if value = strings.TrimSpace(value); value == "" {
		r.refuse(s, "the value is missing; put one that starts with # in 'single quotes'")
		return
	} else if value[0] == '\'' {
		r.refuse(s, "the value has no closing quote, or text after it")
		return
	} else if isSecret(s.key) && strings.HasPrefix(written, value+"#") {
		r.note(s, config.Translated, "the value ends at its #, as in RabbitMQ; to keep the rest, put it in 'single quotes'")
	}
	if len(value) > 1 && value[0] == '"' && value[len(value)-1] == '"' {
		r.note(s, config.Risky, "the double quotes are part of the value, as in RabbitMQ; use 'single' ones, or none")
	}
	s.value = variable.ReplaceAllStringFunc(value, func(reference string) string { return r.expand(s, strings.TrimSpace(reference[2:len(reference)-1])) })
	if len(s.value) > maxValueSize {
		r.refuse(s, "the value is longer than %d KiB", maxValueSize>>10)
		return
	}
	if earlier := r.byKey[s.key]; earlier != nil {
		earlier.used = true
		r.note(earlier, config.Meaningless, fmt.Sprintf("it is set again at %s:%d", s.file, s.line))
	}
	r.byKey[s.key], r.settings = s, append(r.settings, s)
}

// expand returns what $(name) stands for: a file's text for <PATH, or else a
// variable, or else an earlier setting.
func (r *reader) expand(s *setting, name string) string {
	if r.expanded > maxSettings*maxValueSize/64 {
		r.refuse(s, "the variables add up to too much text")
		return ""
	}
	value, err := r.lookUp(s, name)
	if err != nil {
		r.refuse(s, "%v", err)
		s.used = true // What is left of it would only mislead.
	}
	r.expanded += len(value)
	return value
}

func (r *reader) lookUp(s *setting, name string) (string, error) {
	if path, isFile := strings.CutPrefix(name, "<"); isFile {
		text, err := config.ReadText(s.resolve(strings.TrimSpace(path)))
		return strings.TrimSpace(string(text)), err
	}
	value, ok := r.options.Variables[name]
	if !ok {
		value, ok = os.LookupEnv(name)
	}
	switch {
	case ok:
		if r.Variables[name] != masked {
			r.Variables[name] = value
		}
		if isSecret(s.key) || isSecret(name) {
			r.Variables[name] = masked
		}
		return value, nil
	case r.byKey[name] != nil:
		return r.byKey[name].value, nil
	}
	return "", fmt.Errorf("$(%s) has no value; set it in the environment, or with -D %[1]s=VALUE", name)
}

const masked = "****"

var secretName = regexp.MustCompile(`(?i)pass|secret|token|cookie|key$`)

func isSecret(name string) bool { return secretName.MatchString(name) }

// resolve starts a relative path at the directory of the setting's file.
func (s *setting) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(s.file), path)
}
