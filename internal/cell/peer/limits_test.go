package peer

import (
	"bytes"
	"errors"
	"strings"
	"testing"
)

func TestALargeStepIsRefusedOnItsLength(t *testing.T) {
	framed := func(shareBytes int) *bytes.Buffer {
		var frame bytes.Buffer
		must(t, writeStep(&frame, step{stage: hello, share: make([]byte, shareBytes)}))
		return &frame
	}
	const lengthBytes = 2
	most := 1000 + lengthBytes + 1024 - framed(1000).Len()
	_, err := readStep(framed(most), hello)
	must(t, err)
	large := framed(most + 1)
	if _, err := readStep(large, hello); !errors.Is(err, errMalformed) || !strings.Contains(err.Error(), "the limit is 1024") || large.Len() != 1025 {
		t.Errorf("got %v, with %d bytes unread", err, large.Len())
	}
}
