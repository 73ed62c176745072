// Command gen writes package wire's structs and their codecs from commands.txt.
package main

import (
	_ "embed"
	"errors"
	"fmt"
	"go/format"
	"log"
	"os"
	"strings"
)

//go:embed commands.txt
var definitions string

const outputFile = "commands_generated.go"

type entry struct {
	class, name, doc string
	since            string
	codes            []code
	fields           []field
}

type code struct{ name, value string }

type field struct {
	name, kind  string
	of          string // What a cached, nested or array field holds.
	first, last string // Versions; empty if there is no limit.
	only        string // The one code that has it.
}

func main() {
	source, err := generate()
	if err == nil {
		err = os.WriteFile(outputFile, source, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func generate() ([]byte, error) {
	entries, err := parse(definitions)
	if err != nil {
		return nil, err
	}
	out := printer{classes: map[string]string{}}
	for _, e := range entries {
		out.classes[e.name] = e.class
	}
	out.file(entries)
	return format.Source(out.Bytes())
}

func parse(text string) (entries []entry, err error) {
	for i, line := range strings.Split(text, "\n") {
		switch {
		case line == "" || line[0] == '#':
		case line[0] != '\t':
			entries = append(entries, entry{since: "1"})
			err = entries[len(entries)-1].parseHead(line)
		case len(entries) == 0:
			err = errors.New("a field before any entry")
		default:
			err = entries[len(entries)-1].parseField(strings.Fields(line))
		}
		if err != nil {
			return nil, fmt.Errorf("commands.txt:%d: %w", i+1, err)
		}
	}
	return entries, nil
}

func (e *entry) parseHead(line string) error {
	head, doc, _ := strings.Cut(line, " : ")
	words := strings.Fields(head)
	if len(words) < 3 || doc == "" {
		return errors.New("an entry needs a class, a name, a code and a description")
	}
	e.class, e.name, e.doc = words[0], words[1], doc
	for word := range strings.SplitSeq(words[2], ",") {
		name, value, named := strings.Cut(word, "=")
		if !named {
			name, value = "Type"+e.name, word
		}
		e.codes = append(e.codes, code{name, value})
	}
	if len(words) > 3 {
		e.since = words[3]
	}
	return nil
}

func (e *entry) parseField(words []string) error {
	if len(words) < 2 {
		return errors.New("a field needs a name and a type")
	}
	words = append(words, "", "")
	f := field{name: words[0], only: words[3]}
	f.kind, f.of, _ = strings.Cut(words[1], ":")
	f.first, f.last, _ = strings.Cut(words[2], "-")
	if _, known := scalars[f.kind]; !known && f.of == "" {
		return fmt.Errorf("field %s has the unknown type %q", f.name, f.kind)
	}
	e.fields = append(e.fields, f)
	return nil
}
