package routing

import (
	"testing"
)

func TestABrokersRecordsAreBoundedInBytes(t *testing.T) {
	m, err := New(Config{Self: 1})
	wantError(t, err, "")
	m.stagedUsage.bytes = 128<<20 - len("last"+"value")
	wantError(t, m.Set("last", []byte("value"), false), "")
	wantError(t, m.Set("k", nil, false), "134217728 bytes")
	m.Delete("last")
	wantError(t, m.Set("k", nil, false), "")
}
