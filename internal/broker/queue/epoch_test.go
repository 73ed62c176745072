package queue

import (
	"slices"
	"testing"
)

func TestEpochsOutlastRestartsAndAreBounded(t *testing.T) {
	var epochs []epoch
	restart := func(id, mark, last uint64) {
		epochs = decodeEpochs((&Queue{epoch: id}).encodeMark(&band{mark: markWith(epochs)}, mark), last)
	}
	restart(1, 64, 10) // A crash leaves the mark past the end.
	restart(2, 10, 20) // This run delivered nothing new.
	restart(3, 15, 20)
	if want := []epoch{{10, 1}, {15, 3}}; !slices.Equal(epochs, want) {
		t.Fatalf("got %v, want %v", epochs, want)
	}
	q := &Queue{epoch: 4, bands: []band{{mark: markWith(epochs)}}}
	if got := []uint64{q.Epoch(0, 10), q.Epoch(0, 11), q.Epoch(0, 16), q.Epoch(1, 1)}; !slices.Equal(got, []uint64{1, 3, 4, 4}) {
		t.Errorf("got the ids %v", got)
	}
	for n := range uint64(2 * maxEpochs) {
		restart(5+n, 16+n, 100)
	}
	if len(epochs) != maxEpochs || epochs[maxEpochs-1].id != 4+2*maxEpochs {
		t.Errorf("got %v, want the latest %d", epochs, maxEpochs)
	}
}

func markWith(epochs []epoch) mark { return mark{epochs: epochs} }
