package mqtt

import (
	"net"
	"testing"

	"github.com/weftmq/weft/internal/transport"
)

func TestAConnectionThatCannotBeWrittenToTakesNoDeliveries(t *testing.T) {
	ours, theirs := net.Pipe()
	_ = theirs.Close()
	h := &handler{out: transport.NewOutbound(ours, nil)}
	if h.Full() {
		t.Fatal("it is full from the start")
	}
	if h.out.Send(pong); h.out.Wait() == nil || !h.Full() {
		t.Error("after a failed write, a whole backlog could be sent at QoS 0 into a dead socket")
	}
}
