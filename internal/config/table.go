package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// table is a TOML table being read. Asking for a key makes it a known one,
// and finish reports the rest. A wrong value is noted and then reads as absent.
type table struct {
	doc    *document
	name   string // Dotted, and empty for the root.
	values map[string]any
	place  *place
	known  []string
}

func (t *table) qualified(key string) string {
	return strings.Trim(t.name+"."+key, ".")
}

// problem notes what is wrong with key, or with the table itself if key is empty.
func (t *table) problem(key, format string, args ...any) {
	t.problemAt(t.place.key(key), key, fmt.Sprintf(format, args...))
}

func (t *table) problemAt(p *place, key, text string) {
	t.doc.add(p.line, t.qualified(key), Refused, text)
}

// note tells of a key that is accepted.
func (t *table) note(key string, verdict Verdict, reason string) {
	t.doc.add(t.place.key(key).line, t.qualified(key), verdict, reason)
}

// exclusive notes if both keys are written.
func (t *table) exclusive(key, other string) {
	if t.has(key) && t.has(other) {
		t.problem(key, "cannot be used together with %s", other)
	}
}

func (t *table) has(key string) bool {
	_, ok := t.values[key]
	return ok
}

func (t *table) get(key string) (any, bool) {
	if !slices.Contains(t.known, key) {
		t.known = append(t.known, key)
	}
	value, ok := t.values[key]
	return value, ok
}

// require notes each of keys that is not written.
func (t *table) require(keys ...string) {
	for _, key := range keys {
		if !t.has(key) {
			t.problem(key, "is missing")
		}
	}
}

// finish notes every key that nobody asked for.
func (t *table) finish() {
	for key := range t.values {
		if slices.Contains(t.known, key) {
			continue
		}
		hint := "the keys here are " + strings.Join(t.known, ", ")
		for _, known := range t.known {
			if looseKey(known) == looseKey(key) {
				hint = fmt.Sprintf("write it as %q", known)
			}
		}
		text := fmt.Sprintf("unknown key %q; %s", t.qualified(key), hint)
		t.doc.add(t.place.key(key).line, "", Refused, text)
	}
}

var withoutSeparators = strings.NewReplacer("_", "", "-", "", " ", "")

// looseKey forgets letter case, separators and a plural.
func looseKey(key string) string {
	return strings.TrimSuffix(withoutSeparators.Replace(strings.ToLower(key)), "s")
}

// verbatim returns a string exactly as written, and whether there is one.
func (t *table) verbatim(key string) (string, bool) {
	value, written := t.get(key)
	text, ok := value.(string)
	if written && !ok {
		t.problem(key, "must be text in quotes")
	}
	return text, ok
}

// text returns a string without its surrounding spaces, if check accepts it.
// A nil check accepts any that is not empty.
func (t *table) text(key string, check func(string) error) string {
	text, ok := t.verbatim(key)
	if !ok {
		return ""
	}
	return t.checked(t.place.key(key), key, text, check)
}

func (t *table) checked(p *place, key, text string, check func(string) error) string {
	text = strings.TrimSpace(text)
	if text == "" {
		t.problemAt(p, key, "must not be empty")
	} else if check != nil {
		if err := check(text); err != nil {
			t.problemAt(p, key, err.Error())
			return ""
		}
	}
	return text
}

// texts is text for a list. A lone string is a list of one.
func (t *table) texts(key string, check func(string) error) []string {
	value, written := t.get(key)
	if !written {
		return nil
	}
	items, ok := value.([]any)
	if !ok {
		items = []any{value}
	}
	var texts []string
	seen := make(map[string]bool)
	for i, item := range items {
		p := t.place.key(key).item(i)
		text, ok := item.(string)
		if !ok {
			t.problemAt(p, key, "must be text in quotes, or a list of such")
		} else if text = t.checked(p, key, text, check); seen[text] {
			t.problemAt(p, key, fmt.Sprintf("lists %q twice", text))
		} else if text != "" {
			texts, seen[text] = append(texts, text), true
		}
	}
	return texts
}

// refuseEmpty notes a list that is written with nothing in it.
func (t *table) refuseEmpty(key string) {
	if items, ok := t.values[key].([]any); ok && len(items) == 0 {
		t.problem(key, "must list at least one")
	}
}

// table calls read with the table under key, if it is written.
func (t *table) table(key string, read func(*table)) {
	value, written := t.get(key)
	if values, ok := value.(map[string]any); ok {
		t.enter(key, values, t.place.key(key), read)
	} else if written {
		t.problem(key, "must be a table: write [%s] on a line of its own", t.qualified(key))
	}
}

// tables calls read with each table of the array under key.
func (t *table) tables(key string, read func(*table)) {
	value, written := t.get(key)
	items, ok := value.([]any)
	for i := 0; ok && i < len(items); i++ {
		var values map[string]any
		if values, ok = items[i].(map[string]any); ok {
			t.enter(key, values, t.place.key(key).item(i), read)
		}
	}
	if written && !ok {
		t.problem(key, "must be a list of tables: write [[%s]] above each", t.qualified(key))
	}
}

// keys returns the written keys, for a table whose keys are the user's own names.
func (t *table) keys() []string {
	return slices.Sorted(maps.Keys(t.values))
}

func (t *table) enter(key string, values map[string]any, p *place, read func(*table)) {
	inner := &table{doc: t.doc, name: t.qualified(key), values: values, place: p}
	read(inner)
	inner.finish()
}
