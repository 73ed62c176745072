package wire

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestAFrameHasOnlySoManyObjects(t *testing.T) {
	format := Format{Version: MaxVersion}
	quarter := &DataArrayResponse{Data: slices.Repeat([]Object{BrokerID{Value: "b"}}, MaxObjects/4)}
	frame := NewEncoder(format).Append(nil, &DataArrayResponse{Data: []Object{quarter, quarter, quarter, quarter}})
	if _, _, err := NewDecoder(format).Next(frame); !errors.Is(err, ErrMalformed) || !strings.Contains(err.Error(), "65536 objects") {
		t.Errorf("got %v, want a refusal that names the limit", err)
	}
}
