package api

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/weftmq/weft/internal/message"
)

// tableOf makes arguments or headers of a JSON object.
func tableOf(values map[string]any) (message.Table, error) {
	if len(values) == 0 {
		return nil, nil
	}
	table := make(message.Table, len(values))
	for key, value := range values {
		if len(key) > maxNameBytes {
			return nil, fmt.Errorf("a key has %d bytes, and the limit is %d", len(key), maxNameBytes)
		}
		var err error
		if table[key], err = tableValue(value); err != nil {
			return nil, err
		}
	}
	return table, nil
}

func tableValue(value any) (_ any, err error) {
	switch v := value.(type) {
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return n, nil
		}
		return v.Float64()
	case map[string]any:
		return tableOf(v)
	case []any:
		for i := range v {
			if v[i], err = tableValue(v[i]); err != nil {
				return nil, err
			}
		}
	}
	return value, nil
}

// tableRow is arguments or headers as JSON.
func tableRow(table message.Table) object {
	row := objectOf(table)
	for i := range row {
		row[i].value = jsonValue(row[i].value)
	}
	return row
}

func jsonValue(value any) any {
	switch v := value.(type) {
	case message.Table:
		return tableRow(v)
	case []any:
		return mapped(v, jsonValue)
	case []byte:
		return jsonValue(string(v))
	case string:
		if !utf8.ValidString(v) {
			return "Not UTF-8, base64 is: " + base64.StdEncoding.EncodeToString([]byte(v))
		}
	case time.Time:
		return v.Unix()
	case message.Decimal:
		return float64(v.Value) / math.Pow10(int(v.Scale))
	}
	return value
}
