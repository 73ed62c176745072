package transport

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net"
	"testing"
	"time"
)

func TestBytesCrossBothBuffersUnchanged(t *testing.T) {
	ours, theirs := net.Pipe()
	room := make(chan struct{}, 1)
	out := NewOutbound(ours, func() { room <- struct{}{} })
	random, sent := rand.NewChaCha8([32]byte{}), []byte(nil)
	for !out.Full() {
		piece := make([]byte, 2+random.Uint64()%(2*chunkBytes))
		_, _ = random.Read(piece)
		if sent = append(sent, piece...); len(piece)%2 == 0 {
			out.End(append(out.Begin(len(piece)), piece...))
		} else {
			out.End(out.Share(append(out.Begin(1), piece[0]), piece[1:]))
		}
	}
	out.Flush()
	var in Inbound
	defer in.Release()
	for len(in.Bytes()) < len(sent) {
		if err := in.Fill(theirs); err != nil {
			t.Fatal(err)
		}
	}
	<-room
	if !bytes.Equal(in.Bytes(), sent) || out.Wait() != nil || out.Buffered() != 0 {
		t.Error("what was read is not what was written")
	}
}

func TestAListenerClosesConnectionsPastItsLimit(t *testing.T) {
	greet := func(ctx context.Context, conn net.Conn, opening Opening) {
		_, _ = conn.Write(opening[:])
		<-ctx.Done()
	}
	l, err := Listen("127.0.0.1:0", Options{MaxConnections: 1, Protocols: []Protocol{{Serve: greet}}})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = l.Close() }()
	for i := range 2 {
		conn, err := net.Dial("tcp", l.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		_, _ = conn.Write([]byte("12345678"))
		if _, err := io.ReadFull(conn, make([]byte, 8)); (err == nil) != (i == 0) {
			t.Errorf("connection %d: %v", i, err)
		}
	}
}
