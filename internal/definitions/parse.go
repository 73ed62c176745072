package definitions

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/catalog"
)

// MaxBytes bounds one file.
const MaxBytes = 64 << 20

// File is a definitions file whose entries each have the right shape. Whether
// they fit together, and with a broker, shows only on Import or Check.
type File struct {
	digest   [sha256.Size]byte
	warnings []Finding

	users       []entry[userEntry]
	vhosts      []entry[vhostEntry]
	permissions []entry[catalog.Permission]
	topics      []entry[catalog.TopicPermission]
	globals     []entry[catalog.GlobalParameter]
	policies    []entry[catalog.Policy]
	parameters  []entry[catalog.Parameter]
	exchanges   []entry[broker.ExchangeSpec]
	queues      []entry[queueEntry]
	bindings    []entry[broker.Binding]
}

type entry[T any] struct {
	Place
	vhost string // Empty in the file of one virtual host.
	value T
}

// section says how to read the entries of one top-level list.
type section struct {
	noun string
	read func(*File, *object)
}

var sections = map[string]section{
	"users":             {"user", func(f *File, o *object) { add(&f.users, o, readUser(o)) }},
	"vhosts":            {"virtual host", func(f *File, o *object) { add(&f.vhosts, o, readVHost(o)) }},
	"permissions":       {"permission", func(f *File, o *object) { add(&f.permissions, o, readPermission(o)) }},
	"topic_permissions": {"topic permission", func(f *File, o *object) { add(&f.topics, o, readTopicPermission(o)) }},
	"global_parameters": {"global parameter", func(f *File, o *object) { add(&f.globals, o, readGlobalParameter(o)) }},
	"policies":          {"policy", func(f *File, o *object) { add(&f.policies, o, readPolicy(o)) }},
	"parameters":        {"parameter", func(f *File, o *object) { add(&f.parameters, o, readParameter(o)) }},
	"exchanges":         {"exchange", func(f *File, o *object) { add(&f.exchanges, o, readExchange(o)) }},
	"queues":            {"queue", func(f *File, o *object) { add(&f.queues, o, readQueue(o)) }},
	"bindings":          {"binding", func(f *File, o *object) { add(&f.bindings, o, readBinding(o)) }},
}

// remarks are the top-level keys with which RabbitMQ describes an export.
var remarks = []string{
	"rabbit_version", "rabbitmq_version", "product_name", "product_version", "rabbitmq_definition_format",
	"original_cluster_name", "original_vhost_name", "explanation", "metadata", "description", "limits",
}

func add[T any](entries *[]entry[T], o *object, value T) {
	*entries = append(*entries, entry[T]{o.place, o.text("vhost"), value})
}

// parser walks a text that is known to be JSON, so its decoder cannot fail.
type parser struct {
	findings
	file    *File
	name    string
	text    []byte
	decoder *json.Decoder
	// The line at the offset up to which lines are counted.
	counted, line int
	unknown       map[string]bool // The keys that have had their warning.
}

// Parse reads the file that data holds. Name, which may be empty, is for
// messages. Its error is an *Error.
func Parse(name string, data []byte) (*File, error) {
	p := &parser{file: new(File), name: name, line: 1, unknown: map[string]bool{}}
	if len(data) > MaxBytes {
		p.refuse(Place{File: name}, "the definitions are larger than %d MiB; split them into several files", MaxBytes>>20)
		return nil, p.err()
	}
	p.text = Decode(data)
	if err := checkText(name, p.text); err != nil {
		return nil, err
	}
	p.decoder = json.NewDecoder(bytes.NewReader(p.text))
	p.decoder.UseNumber()
	if p.document(); p.err() != nil {
		return nil, p.err()
	}
	p.file.digest, p.file.warnings = sha256.Sum256(p.text), p.warnings
	return p.file, nil
}

// next returns the first byte of the coming key or value, and its place.
func (p *parser) next() (byte, Place) {
	rest := bytes.TrimLeft(p.text[p.decoder.InputOffset():], " \t\r\n,:")
	offset := len(p.text) - len(rest)
	p.line += bytes.Count(p.text[p.counted:offset], []byte("\n"))
	p.counted = offset
	return rest[0], Place{File: p.name, Line: p.line}
}

func (p *parser) token() json.Token {
	token, _ := p.decoder.Token()
	return token
}

func (p *parser) value() (value any) {
	_ = p.decoder.Decode(&value)
	return value
}

func (p *parser) document() {
	if first, at := p.next(); first != '{' {
		p.refuse(at, `definitions are one JSON object, with lists such as "queues" in it`)
		return
	}
	p.token()
	seen := map[string]bool{}
	for p.decoder.More() {
		_, at := p.next()
		key, _ := p.token().(string)
		s, isSection := sections[key]
		_, misspelt := sections[strings.ReplaceAll(strings.ToLower(strings.TrimSpace(key)), "-", "_")]
		switch first, _ := p.next(); {
		case isSection && seen[key]:
			p.refuse(at, "%q appears twice; join the two lists", key)
		case isSection && first == '[':
			seen[key] = true
			p.list(s)
			continue
		case isSection && first != 'n':
			p.refuse(at, "%q must be a list, in [ ]", key)
		case isSection || slices.Contains(remarks, key):
			seen[key] = true
		case misspelt:
			p.refuse(at, "%q must be spelt in lower case, with _ between words", key)
		default:
			p.warn(at, "the key %.80q is unknown, and is ignored", key)
		}
		p.value()
	}
	if len(seen) == 0 && len(p.warnings) > 0 && len(p.problems) == 0 {
		p.refuse(Place{File: p.name}, "these are not definitions: there is none of %s", strings.Join(slices.Sorted(maps.Keys(sections)), ", "))
	}
}

func (p *parser) list(s section) {
	p.token()
	for number := 1; p.decoder.More(); number++ {
		_, at := p.next()
		fields, isObject := p.value().(map[string]any)
		if at.Entry = describe(s.noun, number, fields); !isObject {
			p.refuse(at, "must be an object, in { }")
			continue
		}
		o := &object{fields: fields, place: at, findings: &p.findings}
		s.read(p.file, o)
		for _, key := range o.unread() {
			if !p.unknown[s.noun+key] {
				p.unknown[s.noun+key] = true
				p.warn(at, "the key %.80q is unknown, and is ignored here and in later entries", key)
			}
		}
	}
	p.token()
}

// describe names an entry by what it says, or else by its number in its list.
func describe(noun string, number int, fields map[string]any) string {
	text := func(key string) string { s, _ := fields[key].(string); return s }
	var name string
	switch {
	case text("name") != "" && text("component") != "":
		name = fmt.Sprintf("%s %.300q of %.80q", noun, text("name"), text("component"))
	case text("name") != "":
		name = fmt.Sprintf("%s %.300q", noun, text("name"))
	case text("user") != "":
		name = fmt.Sprintf("%s of %.300q", noun, text("user"))
	case text("destination") != "":
		name = fmt.Sprintf("%s from %.300q to %.300q", noun, text("source"), text("destination"))
	default:
		name = fmt.Sprintf("%s number %d", noun, number)
	}
	if vhost := text("vhost"); vhost != "" {
		name += fmt.Sprintf(" in %.300q", vhost)
	}
	return name
}
