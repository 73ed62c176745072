package federation_test

import (
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weftmq/weft/internal/federation"
)

func TestAnUpstreamThatDoesNotAnswerInTimeIsTriedAgain(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = silent.Close() }()
	var givenUp atomic.Int32
	go func() {
		for socket, err := silent.Accept(); err == nil; socket, err = silent.Accept() {
			_, _ = io.Copy(io.Discard, socket)
			_ = socket.Close()
			givenUp.Add(1)
		}
	}()
	down := serve(t, "down")
	down.bind("x", "inbox", "k")
	down.upstream("up", object{"uri": down.uriAt(silent.Addr().String()) + "?connection_timeout=50"})
	down.federate("^x$")
	down.awaitLink("the reason", func(l federation.LinkStatus) bool {
		return strings.Contains(l.Error+l.LastError, "no answer within 50ms")
	})
	down.await("a second attempt", func() bool { return givenUp.Load() >= 2 })
}

func TestALinkWhoseUpstreamQueueCannotBeNamedSaysWhy(t *testing.T) {
	up, down := pair(t)
	down.follow(up, object{})
	var queue string
	for _, name := range up.names("queues", "federation: ") {
		queue = name
	}
	// The exchange's name stands in it as often as x does, and its internal exchange's has two bytes more.
	times := strings.Count(queue+" ", " x ") + strings.Count(queue+" ", ":x ")
	longest := strings.Repeat("x", 1+(255-len(" A")-len(queue))/times)
	down.bind(longest, "inbox", "k")
	down.federate("^x+$")
	down.awaitRunning(2)
	down.bind(longest+"x", "inbox", "k")
	down.awaitLink("the reason", func(l federation.LinkStatus) bool {
		return l.Exchange == longest+"x" && strings.Contains(l.Error+l.LastError, "is too long: shorten the exchange's name")
	})
}
