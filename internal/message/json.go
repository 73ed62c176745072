package message

import (
	"encoding/json"
	"fmt"
	"math"
	"time"
)

// JSON writes a Table value for the protocols that have no maps or lists.
func JSON(v any) ([]byte, error) { return json.Marshal(forJSON(v)) }

// forJSON spells out the values that JSON lacks.
func forJSON(v any) any {
	switch v := v.(type) {
	case float32:
		if _, spelt := forJSON(float64(v)).(string); spelt {
			return fmt.Sprint(v)
		}
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return fmt.Sprint(v)
		}
	case time.Time:
		return v.Unix()
	case Table:
		out := make(map[string]any, len(v))
		for name, item := range v {
			out[name] = forJSON(item)
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = forJSON(item)
		}
		return out
	}
	return v
}
