package ctl

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// This file writes values as rabbitmqctl does, which is as Erlang terms.

// plain returns the text of a cell.
func plain(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case []any:
		return "[" + joinEach(value, ", ", plain) + "]"
	case object:
		return "#{" + joinPairs(value, ", ", func(key string, v any) string { return key + " => " + plain(v) }) + "}"
	}
	return fmt.Sprint(value)
}

func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func joinEach[T any](items []T, separator string, text func(T) string) string {
	return strings.Join(each(items, text), separator)
}

func sortedKeys(o object) []string { return slices.Sorted(maps.Keys(o)) }

func joinPairs(o object, separator string, text func(string, any) string) string {
	return joinEach(sortedKeys(o), separator, func(key string) string { return text(key, o[key]) })
}

var termQuotes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func binary(text string) string {
	if text == "" {
		return "<<>>"
	}
	return `<<"` + termQuotes.Replace(text) + `">>`
}

// asJSONText is for policies' definitions and parameters' values, which are text even within JSON.
func asJSONText(value any) any { return compact(value) }

// fieldTable is an AMQP table: [{"key",1}] as text, and [["key","long",1]] in JSON.
type fieldTable object

func asFieldTable(value any) any {
	table, _ := value.(object)
	return fieldTable(table)
}

func (t fieldTable) String() string { return fieldText(object(t)) }

func fieldText(value any) string {
	switch value := value.(type) {
	case nil:
		return "undefined"
	case string:
		if value == "" {
			return "[]"
		}
		return `"` + termQuotes.Replace(value) + `"`
	case []any:
		return "[" + joinEach(value, ",", fieldText) + "]"
	case object:
		return "[" + joinPairs(value, ",", func(key string, v any) string { return "{" + fieldText(key) + "," + fieldText(v) + "}" }) + "]"
	}
	return fmt.Sprint(value)
}

func (t fieldTable) MarshalJSON() ([]byte, error) { return []byte(compact(typed(object(t))[1])), nil }

// typed returns a field's type and value. The API does not tell an integer's width.
func typed(value any) []any {
	switch value := value.(type) {
	case string:
		return []any{"longstr", value}
	case bool:
		return []any{"bool", value}
	case json.Number:
		if strings.ContainsAny(value.String(), ".eE") {
			return []any{"double", value}
		}
		return []any{"long", value}
	case []any:
		return []any{"array", each(value, typed)}
	case object:
		return []any{"table", each(sortedKeys(value), func(key string) []any { return append([]any{key}, typed(value[key])...) })}
	}
	return []any{"void", nil}
}

// propertyList is [{<<"key">>, 1}] as text, and [["key",1]] in JSON.
type propertyList object

func asPropertyList(value any) any {
	list, _ := value.(object)
	return propertyList(list)
}

func (l propertyList) String() string {
	return "[" + joinPairs(l, ", ", func(key string, v any) string { return "{" + binary(key) + ", " + plain(v) + "}" }) + "]"
}

func (l propertyList) MarshalJSON() ([]byte, error) {
	return []byte(compact(each(sortedKeys(l), func(key string) []any { return []any{key, l[key]} }))), nil
}
