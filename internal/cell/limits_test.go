package cell

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestACellHasOnlySoManySeats(t *testing.T) {
	f := newFixture(t, 1)
	f.write(1)
	add := func() error {
		n := f.add() // It is never started, so the majority stays one.
		return f.operate(func(ctx context.Context, leader *testNode) error { return leader.Add(ctx, n.name, f.addresses[n.name]) })
	}
	for range MaxNodes - 1 {
		f.must(add())
	}
	if err := add(); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), fmt.Sprint("at most ", MaxNodes)) {
		t.Errorf("got %v, want a refusal that names the limit", err)
	}
}
