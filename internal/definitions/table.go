package definitions

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/weftmq/weft/internal/message"
)

// toTable turns JSON into arguments, and gives nil for none.
func toTable(fields map[string]any, depth int) (table message.Table, err error) {
	if len(fields) > 0 || depth > 1 {
		table = make(message.Table, len(fields))
	}
	for name, value := range fields {
		if len(name) > math.MaxUint8 {
			return nil, errors.New("a name is longer than 255 bytes")
		}
		if table[name], err = toValue(value, depth); err != nil {
			return nil, err
		}
	}
	return table, nil
}

func toValue(value any, depth int) (_ any, err error) {
	if depth >= message.MaxTableDepth {
		return nil, fmt.Errorf("they are nested more than %d deep", message.MaxTableDepth-1)
	}
	switch v := value.(type) {
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return n, nil
		}
		n, err := v.Float64()
		if err != nil {
			return nil, errors.New("a number is too large")
		}
		return n, nil
	case map[string]any:
		return toTable(v, depth+1)
	case []any:
		for i := range v {
			if v[i], err = toValue(v[i], depth+1); err != nil {
				return nil, err
			}
		}
	}
	return value, nil
}

// fromTable turns arguments into JSON, which has no bytes, times or decimals.
func fromTable(table message.Table) map[string]any {
	fields := make(map[string]any, len(table))
	for name, value := range table {
		fields[name] = fromValue(value)
	}
	return fields
}

func fromValue(value any) any {
	switch v := value.(type) {
	case message.Table:
		return fromTable(v)
	case []any:
		items := make([]any, len(v))
		for i := range v {
			items[i] = fromValue(v[i])
		}
		return items
	case []byte:
		return string(v)
	case time.Time:
		return v.Unix()
	case message.Decimal:
		return fromValue(float64(v.Value) / math.Pow10(int(v.Scale)))
	case float32:
		return fromValue(float64(v))
	case float64:
		switch {
		case math.IsNaN(v) || math.IsInf(v, 0):
			return nil
		case v == math.Trunc(v): // Or it would come back as an integer, which a header of 1.0 does not match.
			return json.Number(fmt.Sprintf("%.1f", v))
		}
	}
	return value
}

func marshal(value any, indent string) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	err := encoder.Encode(value)
	return text.Bytes(), err
}
