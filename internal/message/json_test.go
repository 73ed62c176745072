package message

import (
	"math"
	"testing"
	"time"
)

func TestJSONSpellsOutWhatItLacks(t *testing.T) {
	got, err := JSON(Table{"a": []any{math.NaN(), float32(math.Inf(1)), float32(0.1)}, "b": Table{"at": time.Unix(7, 0)}})
	if want := `{"a":["NaN","+Inf",0.1],"b":{"at":7}}`; string(got) != want || err != nil {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}
