// Command gen writes package wire's method structs from methods.txt.
package main

import (
	_ "embed"
	"fmt"
	"go/format"
	"log"
	"os"
	"strings"
)

//go:embed methods.txt
var definitions string

const outputFile = "methods_generated.go"

type class struct {
	name, id string
	methods  []method
}

type method struct {
	name, goName, id string
	fields           []field
}

type field struct{ name, kind string }

func (f field) reserved() bool { return f.name == "_" }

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
	classes, err := parse(definitions)
	if err != nil {
		return nil, err
	}
	var out printer
	out.file(classes)
	return format.Source(out.Bytes())
}

func parse(text string) ([]class, error) {
	var classes []class
	for i, line := range strings.Split(text, "\n") {
		words := strings.Fields(line)
		switch {
		case len(words) == 0 || strings.HasPrefix(line, "#"):
		case words[0] == "class" && len(words) == 3:
			classes = append(classes, class{name: words[1], id: words[2]})
		case len(words) < 2 || len(classes) == 0:
			return nil, fmt.Errorf("methods.txt:%d: neither a class nor a method of one", i+1)
		default:
			c := &classes[len(classes)-1]
			m := method{name: c.name + "." + words[0], goName: camel(c.name + "-" + words[0]), id: words[1]}
			for _, word := range words[2:] {
				name, kind, _ := strings.Cut(word, ":")
				if _, ok := kinds[kind]; !ok {
					return nil, fmt.Errorf("methods.txt:%d: field %s has the unknown type %q", i+1, name, kind)
				}
				m.fields = append(m.fields, field{name, kind})
			}
			c.methods = append(c.methods, m)
		}
	}
	return classes, nil
}

// camel turns "basic-get-ok" into "BasicGetOk".
func camel(name string) string {
	var b strings.Builder
	for word := range strings.SplitSeq(name, "-") {
		b.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return b.String()
}
