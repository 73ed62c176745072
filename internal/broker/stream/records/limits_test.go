package records

import (
	"errors"
	"testing"
)

func TestTheBatchesOfARequestShareWhatTheyMayExpandTo(t *testing.T) {
	for _, codec := range codecs[1:] {
		budget := 25_000
		for i, want := range []error{nil, nil, ErrTooLarge} {
			if _, err := Check(build(codec, Record{Value: make([]byte, 10_000)}), anyBatch, &budget); !errors.Is(err, want) {
				t.Errorf("codec %v, batch %d: got %v, want %v", codec, i, err, want)
			}
		}
	}
}
