package amqp091

import (
	"net"
	"testing"
)

func TestAConnectionThatCannotBeWrittenToTakesNoDeliveries(t *testing.T) {
	ours, theirs := net.Pipe()
	_ = theirs.Close()
	c := newConn(t.Context(), NewServer(Options{}), ours)
	if c.Out.Send(heartbeatFrame); c.Out.Wait() == nil {
		t.Fatal("the write did not fail")
	}
	if h := (&handler{conn: c}); !h.Full() {
		t.Error("a whole backlog could be delivered into a dead socket")
	}
}
