package openwire

import (
	"net"
	"testing"

	"github.com/weftmq/weft/internal/transport"
)

func TestAConnectionThatCannotBeWrittenToTakesNoDeliveries(t *testing.T) {
	ours, theirs := net.Pipe()
	_ = theirs.Close()
	out := transport.NewOutbound(ours, nil)
	h := &handler{conn: &Conn{out: out}}
	if h.Full() {
		t.Fatal("it is full from the start")
	}
	if out.Send([]byte("x")); out.Wait() == nil || !h.Full() {
		t.Error("after a failed write, messages that nobody can see could be counted as delivered")
	}
}
