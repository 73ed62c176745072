package api

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// object is a JSON object. Unlike a struct it can be cut down to columns and
// sorted by any key, and unlike a map it is quick to build and to write.
type object []field

type field struct {
	key   string
	value any
}

func (o object) with(key string, value any) object { return append(o, field{key, value}) }

// withText leaves out an empty text.
func (o object) withText(key, text string) object {
	if text == "" {
		return o
	}
	return o.with(key, text)
}

// withNulls adds those of the keys that are absent, for scripts that index without asking.
func (o object) withNulls(keys ...string) object {
	for _, key := range keys {
		if !slices.ContainsFunc(o, func(f field) bool { return f.key == key }) {
			o = o.with(key, nil)
		}
	}
	return o
}

func (o object) MarshalJSON() ([]byte, error) { return appendJSON(nil, o), nil }

func appendJSON(dst []byte, value any) []byte {
	switch v := value.(type) {
	case object:
		dst = append(dst, '{')
		for i, f := range v {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendJSON(append(appendText(dst, f.key), ':'), f.value)
		}
		return append(dst, '}')
	case []any:
		dst = append(dst, '[')
		for i, item := range v {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendJSON(dst, item)
		}
		return append(dst, ']')
	case string:
		return appendText(dst, v)
	case bool:
		return strconv.AppendBool(dst, v)
	case int:
		return strconv.AppendInt(dst, int64(v), 10)
	case int64:
		return strconv.AppendInt(dst, v, 10)
	case perSecond:
		if v == 0 {
			return append(dst, "0.0"...)
		}
		return strconv.AppendFloat(dst, float64(v), 'f', 1, 64)
	}
	return appendEncoded(dst, value)
}

// perSecond always has a decimal point, which clients in typed languages expect of a rate.
type perSecond float64

func appendText(dst []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			return appendEncoded(dst, text)
		}
	}
	return append(append(append(dst, '"'), text...), '"')
}

func appendEncoded(dst []byte, value any) []byte {
	out := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil { // Such as a number that is not finite.
		return append(dst, "null"...)
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

func objectOf[V any](m map[string]V) object {
	var o object
	if len(m) > 0 {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			o = o.with(key, m[key])
		}
	}
	return o
}

// generic returns a value as an object, a []any or a scalar.
func generic(value any) any {
	switch v := value.(type) {
	case nil, object, []any, string, bool, int, int64, perSecond, json.Number:
		return v
	case map[string]any:
		return objectOf(v)
	}
	var decoded any
	_ = decodeJSON(appendJSON(nil, value), &decoded) // It reads what has just been written.
	return generic(decoded)
}

func decodeJSON(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// columns is a tree of the keys to keep. Nil keeps all.
type columns map[string]columns

func (r *request) columns() columns {
	if r.query.Get("columns") == "" {
		return nil
	}
	root := columns{}
	for column := range strings.SplitSeq(r.query.Get("columns"), ",") {
		root.add(strings.TrimSpace(column))
	}
	return root
}

func (c columns) add(path string) {
	key, rest, nested := strings.Cut(path, ".")
	below, known := c[key]
	switch {
	case !nested:
		c[key] = nil
	case !known:
		c[key] = columns{}
		c[key].add(rest)
	case below != nil:
		below.add(rest)
	}
}

func (c columns) keep(value any) any {
	if c == nil {
		return value
	}
	switch v := generic(value).(type) {
	case object:
		var kept object
		for _, f := range v {
			if below, wanted := c[f.key]; wanted {
				kept = kept.with(f.key, below.keep(f.value))
			}
		}
		return kept
	case []any:
		return mapped(v, c.keep)
	}
	return value
}

// sortKey orders the values of one column: absent ones, then numbers, then texts.
type sortKey struct {
	number float64
	text   string
}

func sortKeyAt(value any, path string) sortKey {
	for key := range strings.SplitSeq(path, ".") {
		o, _ := generic(value).(object)
		i := slices.IndexFunc(o, func(f field) bool { return f.key == key })
		if i < 0 {
			return sortKey{number: math.Inf(-1)}
		}
		value = o[i].value
	}
	if text, ok := value.(string); ok {
		return sortKey{math.Inf(1), text}
	}
	text := string(appendJSON(nil, value))
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		return sortKey{number: number}
	}
	return sortKey{math.Inf(1), text}
}

// mapped is never nil, so it is never written as null.
func mapped[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

func filtered[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
