package definitions

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/message"
)

// object reads the fields of one entry, and notes what is wrong with them. A
// field that is null counts as absent. Each is read once, and then forgotten.
type object struct {
	fields   map[string]any
	place    Place
	findings *findings
}

func (o *object) refuse(format string, args ...any) { o.findings.refuse(o.place, format, args...) }
func (o *object) warn(format string, args ...any)   { o.findings.warn(o.place, format, args...) }

func (o *object) has(key string) bool { return o.fields[key] != nil }

func (o *object) take(key string) any {
	value := o.fields[key]
	delete(o.fields, key)
	return value
}

func (o *object) unread() []string { return slices.Sorted(maps.Keys(o.fields)) }

func (o *object) require(keys ...string) {
	for _, key := range keys {
		if !o.has(key) {
			o.refuse("%q is missing", key)
		}
	}
}

func (o *object) text(key string) string {
	value := o.take(key)
	text, ok := value.(string)
	if !ok && value != nil {
		o.refuse("%q must be a string", key)
	}
	return text
}

func (o *object) flag(key string, fallback bool) bool {
	switch value := o.take(key); value {
	case true, "true":
		return true
	case false, "false":
		return false
	case nil:
	default:
		o.refuse("%q must be true or false", key)
	}
	return fallback
}

func (o *object) integer(key string) int { return o.wholeNumber(key, o.take(key)) }

func (o *object) wholeNumber(key string, value any) int {
	number, _ := value.(json.Number)
	if text, ok := value.(string); ok {
		number = json.Number(text)
	}
	n, err := number.Float64()
	if value != nil && (err != nil || !isWhole(n)) {
		o.refuse("%.80q must be a whole number", key)
		return 0
	}
	return int(n)
}

// mapping reads an object. Erlang writes an empty one as [].
func (o *object) mapping(key string) map[string]any {
	value := o.take(key)
	fields, ok := value.(map[string]any)
	if list, isList := value.([]any); !ok && value != nil && (!isList || len(list) > 0) {
		o.refuse("%q must be an object, in { }", key)
	}
	return fields
}

// tags reads a list, or the comma-separated string of older files.
func (o *object) tags() (tags []string) {
	var items []any
	switch value := o.take("tags").(type) {
	case nil:
	case []any:
		items = value
	default:
		items = []any{value}
	}
	for _, item := range items {
		text, ok := item.(string)
		if !ok {
			o.refuse(`"tags" must be a list of strings, or one string with commas`)
		}
		for tag := range strings.SplitSeq(text, ",") {
			if tag = strings.TrimSpace(tag); tag != "" {
				tags = append(tags, tag)
			}
		}
	}
	return tags
}

// limits returns nil if there are none.
func (o *object) limits() map[string]int {
	fields := o.mapping("limits")
	if len(fields) == 0 {
		return nil
	}
	limits := map[string]int{}
	for name, value := range fields {
		limits[name] = o.wholeNumber(name, value)
	}
	return limits
}

func (o *object) arguments() message.Table {
	table, err := toTable(o.mapping("arguments"), 1)
	if err != nil {
		o.refuse(`"arguments": %v`, err)
	}
	return table
}

// settings is arguments for a queue or an exchange, where 1.0 can only mean 1.
func (o *object) settings() message.Table {
	table := o.arguments()
	for name, value := range table {
		if n, ok := value.(float64); ok && strings.HasPrefix(name, "x-") && isWhole(n) {
			table[name] = int64(n)
		}
	}
	return table
}

func isWhole(n float64) bool { return n == math.Trunc(n) && math.Abs(n) <= 1<<53 }

func (o *object) raw(key string) json.RawMessage {
	text, _ := marshal(o.take(key), "") // It came from JSON.
	return text
}
