package definitions_test

import (
	"strings"
	"testing"

	"github.com/weftmq/weft/internal/definitions"
)

func TestAHugeFileIsRefusedUnread(t *testing.T) {
	_, err := definitions.Parse("d.json", make([]byte, definitions.MaxBytes+1)) // Its pages are never touched.
	if err == nil || !strings.Contains(err.Error(), "larger than 64 MiB") {
		t.Errorf("got %v, want a refusal that names the limit", err)
	}
}
