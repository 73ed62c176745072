package pass

import (
	"bytes"
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/transport"
)

func socketPair(t *testing.T) (dialled, accepted net.Conn) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = l.Close() }()
	dialled, err = net.Dial("tcp", l.Addr().String())
	must(t, err)
	accepted, err = l.Accept()
	must(t, err)
	t.Cleanup(func() { abort(dialled, accepted) })
	return dialled, accepted
}

func tlsPair(t *testing.T) (dialled, accepted net.Conn) {
	dialled, accepted = socketPair(t)
	pair := keyPair(t)
	return tls.Client(dialled, &tls.Config{InsecureSkipVerify: true}), tls.Server(accepted, &tls.Config{Certificates: []tls.Certificate{pair}})
}

func TestAClientThatClosesItsHalfStillGetsAllOfTheAnswer(t *testing.T) {
	for name, pair := range map[string]func(*testing.T) (net.Conn, net.Conn){"plain": socketPair, "TLS": tlsPair} {
		t.Run(name, func(t *testing.T) {
			c, r := newFakeCell(t, "b", always(func(conn net.Conn) {
				all, _ := io.ReadAll(conn)
				_, _ = conn.Write(all)
			}))
			ours, theirs := tlsPair(t)
			c.connect = func() (net.Conn, net.Conn) { return ours, theirs }
			client, accepted := pair(t)
			served := make(chan error, 1)
			go func() { served <- r.Serve(t.Context(), accepted, plainClient) }()

			random := rand.NewChaCha8([32]byte{})
			sent := make([]byte, 4<<20)
			_, _ = random.Read(sent)
			must(t, client.SetDeadline(time.Now().Add(time.Minute)))
			for rest := sent; len(rest) > 0; {
				n, err := client.Write(rest[:min(len(rest), 1<<(random.Uint64()%18))])
				must(t, err)
				rest = rest[n:]
			}
			must(t, transport.CloseWrite(client))
			if got, err := io.ReadAll(client); err != nil || !bytes.Equal(got, sent) {
				t.Errorf("%d of %d bytes came back, or not the same: %v", len(got), len(sent), err)
			}
			must(t, <-served)
		})
	}
}

func TestALeaderThatDoesNotReadHoldsTheClientBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, client := net.Pipe()
		toLeader, leader := net.Pipe()
		go pipe(ours, toLeader)
		must(t, client.SetDeadline(time.Now().Add(time.Hour)))
		if n, _ := client.Write(make([]byte, 8<<20)); n > gatherBytes {
			t.Errorf("the node took %d bytes", n)
		}
		abort(client, leader)
	})
}
