//go:build unix

package insight_test

import (
	"syscall"
	"testing"

	"github.com/weftmq/weft/internal/insight"
)

func TestAFrozenBrokerIsNamedAndTheOthersAnswer(t *testing.T) {
	t.Parallel()
	a, hub, b := chain(t)
	a.connect().declare("q", nil).send("q", 1)
	hub.awaitQueue("q", func(q insight.Queue) bool { return len(q.Missing) == 0 })
	must(t, b.Signal(syscall.SIGSTOP))
	q := hub.awaitQueue("q", func(q insight.Queue) bool { return len(q.Missing) > 0 })
	if q.Totals.Ready != 1 || len(q.Missing) != 1 || q.Missing[0] != (insight.Missing{Broker: "b", Reason: "it did not answer within 2s"}) {
		t.Errorf("got %+v", q)
	}
}
