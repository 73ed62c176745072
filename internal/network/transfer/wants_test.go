package transfer

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestTooManySelectorsTakeTurnsInFramesThatFit(t *testing.T) {
	for _, tc := range []struct{ count, bytes int }{{3, 10}, {2*maxWants + 1, 10}, {40, 32 << 10}} {
		var wants []Want
		for i := range tc.count {
			wants = append(wants, Want{Selector: fmt.Sprint(i, strings.Repeat("x", tc.bytes)), Count: 1, Open: true})
		}
		var turn turn
		offered := map[string]bool{}
		for i := range 6 {
			frame := control{wants: turn.take(wants, time.Unix(0, 0).Add(time.Duration(i)*wantsTurn))}.appendTo(nil)
			c, err := decodeControl(frame)
			if err != nil {
				t.Fatalf("%+v: a frame of %d bytes: %v", tc, len(frame), err)
			}
			for _, w := range c.wants {
				offered[w.Selector] = true
			}
		}
		if len(offered) != tc.count {
			t.Errorf("%+v: %d had a turn", tc, len(offered))
		}
	}
}
