package transport_test

import (
	"net"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/transport"
)

func TestLotResumesAConnectionOnce(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	lot, err := transport.OpenLot()
	check(err)
	defer lot.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	defer func() { _ = listener.Close() }()
	client, err := net.Dial("tcp", listener.Addr().String())
	check(err)
	server, err := listener.Accept()
	check(err)
	defer func() { _ = server.Close() }()

	ticket, resumed := lot.Ticket(), make(chan string, 8)
	parkUntil := func(what string, happen func()) {
		t.Helper()
		if !lot.Park(ticket, server, func() { resumed <- what }) {
			t.Fatalf("not parked before %s", what)
		}
		happen()
		select {
		case got := <-resumed:
			if got != what {
				t.Fatalf("resumed again for %s, in place of %s", got, what)
			}
		case <-time.After(20 * time.Second):
			t.Fatalf("not resumed by %s", what)
		}
	}
	parkUntil("a wake", func() { lot.Wake(ticket); lot.Wake(ticket) })
	parkUntil("data", func() { _, err = client.Write([]byte("x")) })
	parkUntil("data that came before", func() { check(err) })
	_, err = server.Read(make([]byte, 1))
	check(err)
	parkUntil("the peer's closing", func() { check(client.Close()) })
	if pipe, _ := net.Pipe(); lot.Park(lot.Ticket(), pipe, nil) {
		t.Error("a pipe was parked")
	}
}
