package params

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/message"
)

const (
	maxValueBytes = 1 << 20
	maxNameBytes  = 255
	maxURIs       = 100
	maxPrefetch   = math.MaxUint16
	maxMillis     = 315_360_000_000 // Ten years, the most that a queue takes.
	maxArgsDepth  = 16
)

func decode(value json.RawMessage, into *any) error {
	if len(value) > maxValueBytes {
		return fmt.Errorf("the value has %d bytes, and the limit is %d", len(value), maxValueBytes)
	}
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	if decoder.Decode(into) != nil {
		return errors.New("the value is not JSON") // The decoder's own words may quote a password.
	}
	return nil
}

// fields reads an object's keys one at a time, and keeps the first fault.
// Each method leaves its destination alone if the key is absent.
type fields struct {
	values map[string]any
	known  []string
	err    error
}

func readFields(value json.RawMessage) *fields {
	var decoded any
	if err := decode(value, &decoded); err != nil {
		return &fields{err: err}
	}
	return fieldsOf("the value", decoded)
}

func fieldsOf(what string, v any) *fields {
	values, ok := v.(map[string]any)
	if list, isList := v.([]any); !ok && (!isList || len(list) > 0) { // RabbitMQ exports an empty object as [].
		return &fields{err: fmt.Errorf("%s should be an object, and is %s", what, describe(v))}
	}
	return &fields{values: values}
}

// describe does not quote a string that might be a URI.
func describe(v any) string {
	switch v := v.(type) {
	case nil:
		return "null"
	case string:
		if len(v) > 40 || strings.ContainsAny(v, ":@") {
			return "a string"
		}
		return fmt.Sprintf("the string %q", v)
	case []any:
		return "a list"
	case map[string]any:
		return "an object"
	}
	return fmt.Sprintf("%.40s", fmt.Sprint(v))
}

func (f *fields) fail(format string, args ...any) {
	if f.err == nil {
		f.err = fmt.Errorf(format, args...)
	}
}

func (f *fields) wrong(key, want string) {
	f.fail("%s should be %s, and is %s", key, want, describe(f.values[key]))
}

func (f *fields) has(key string) bool {
	_, given := f.values[key]
	return given
}

func (f *fields) take(key string) (v any, given bool) {
	f.known = append(f.known, key)
	v, given = f.values[key]
	return v, given
}

func (f *fields) require(key string) {
	if !f.has(key) {
		f.fail("the key %s is missing", key)
	}
}

// end reports the first fault, or else a key that nothing has read.
func (f *fields) end() error {
	for _, key := range slices.Sorted(maps.Keys(f.values)) {
		if !slices.Contains(f.known, key) {
			f.fail("the key %.60q is not known; the keys are %s", RedactURI(key), strings.Join(f.known, ", "))
		}
	}
	return f.err
}

func (f *fields) name(key string, into *string) (given bool) {
	v, given := f.take(key)
	if text, ok := v.(string); ok && len(text) <= maxNameBytes {
		*into = text
	} else if given {
		f.wrong(key, fmt.Sprintf("a string of at most %d bytes", maxNameBytes))
	}
	return given
}

func (f *fields) optionalName(key string) *string {
	if name := new(string); f.name(key, name) {
		return name
	}
	return nil
}

func (f *fields) flag(key string, into *bool) {
	v, given := f.take(key)
	if b, ok := v.(bool); ok {
		*into = b
	} else if given {
		f.wrong(key, "true or false")
	}
}

func whole(v any) (int64, bool) {
	number, _ := v.(json.Number)
	if n, err := number.Int64(); err == nil {
		return n, true
	}
	x, err := number.Float64()
	return int64(x), err == nil && x == math.Trunc(x) && math.Abs(x) < 1<<62
}

func integer[N int | int64](f *fields, key string, least, most int64, into *N) (given bool) {
	v, given := f.take(key)
	if n, ok := whole(v); ok && n >= least && n <= most {
		*into = N(n)
	} else if given {
		f.wrong(key, fmt.Sprintf("a whole number from %d to %d", least, most))
	}
	return given
}

func (f *fields) seconds(key string, into *time.Duration) {
	v, given := f.take(key)
	number, _ := v.(json.Number)
	if x, err := number.Float64(); err == nil && x >= 0 && x <= maxMillis/1000 {
		*into = time.Duration(x * float64(time.Second))
	} else if given {
		f.wrong(key, "a number of seconds from 0 to ten years")
	}
}

func choice[S ~string](f *fields, key string, into *S, choices ...S) {
	v, given := f.take(key)
	if text, _ := v.(string); slices.Contains(choices, S(text)) {
		*into = S(text)
	} else if given {
		f.wrong(key, fmt.Sprintf("one of %q", choices))
	}
}

func (f *fields) uris(key, defaultVHost string, into *[]URI) {
	v, given := f.take(key)
	if !given {
		return
	}
	list, isList := v.([]any)
	if !isList {
		list = []any{v}
	}
	if len(list) == 0 || len(list) > maxURIs {
		f.fail("%s should hold from 1 to %d URIs, and holds %d", key, maxURIs, len(list))
		return
	}
	*into = nil
	for _, item := range list {
		text, ok := item.(string)
		if !ok {
			f.wrong(key, "a URI or a list of URIs")
			return
		}
		uri, err := ParseURI(text, defaultVHost)
		if err != nil {
			f.fail("%s is not a valid URI: %w", key, err)
		}
		*into = append(*into, uri)
	}
}

func (f *fields) arguments(key string, into *message.Table) {
	v, given := f.take(key)
	if !given {
		return
	}
	object := fieldsOf(key, v)
	table, err := tableValue(object.values, 0)
	if err = errors.Join(object.err, err); err != nil {
		f.fail("%s: %w", key, err)
		return
	}
	*into = table.(message.Table)
}

func tableValue(v any, depth int) (converted any, err error) {
	if depth > maxArgsDepth {
		return nil, fmt.Errorf("it is nested more than %d deep", maxArgsDepth)
	}
	switch v := v.(type) {
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return n, nil
		}
		return v.Float64()
	case []any:
		list := make([]any, len(v))
		for i := 0; i < len(v) && err == nil; i++ {
			list[i], err = tableValue(v[i], depth+1)
		}
		return list, err
	case map[string]any:
		table := message.Table{}
		for name, item := range v {
			if len(name) > maxNameBytes {
				return nil, fmt.Errorf("a name in it is longer than %d bytes", maxNameBytes)
			}
			if table[name], err = tableValue(item, depth+1); err != nil {
				return nil, err
			}
		}
		return table, nil
	}
	return v, nil
}
