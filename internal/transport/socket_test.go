package transport

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"
)

func socketPair(t *testing.T) (ours, theirs net.Conn) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = l.Close() }()
	if theirs, err = net.Dial("tcp", l.Addr().String()); err != nil {
		t.Fatal(err)
	}
	if ours, err = l.Accept(); err != nil {
		t.Fatal(err)
	}
	for _, conn := range []net.Conn{ours, theirs} {
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		t.Cleanup(func() { _ = conn.Close() })
	}
	return ours, theirs
}

func TestGatheringNeverKeepsBytesBack(t *testing.T) {
	ours, theirs := socketPair(t)
	var in Inbound
	defer in.Release()
	for i, step := range []struct{ want, sent int }{{1000, 1}, {1000, 1000}, {0, 1}, {maxGatherBytes, 999}, {10, 5000}, {1000, 1}} {
		go func() { _, _ = theirs.Write(make([]byte, step.sent)) }()
		for len(in.Bytes()) < step.sent {
			in.want = step.want
			if err := in.Fill(ours); err != nil {
				t.Fatalf("step %d: %v", i, err)
			}
		}
		in.Consume(step.sent)
	}
	_ = theirs.Close()
	in.want = 1000
	if err := in.Fill(ours); !errors.Is(err, io.EOF) {
		t.Errorf("after the close: %v", err)
	}
}

func TestSmallWritesGoOnWhereAFullSocketCutThem(t *testing.T) {
	ours, theirs := socketPair(t)
	_ = ours.(*net.TCPConn).SetWriteBuffer(4 << 10)
	sent := make([]byte, 16*chunkBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() {
		out := NewOutbound(ours, nil)
		for piece := range slices.Chunk(sent, chunkBytes-1) {
			out.Send(piece)
			_ = out.Wait()
		}
		_ = ours.Close()
	}()
	if got, err := io.ReadAll(theirs); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("%d of %d bytes came, or not the same: %v", len(got), len(sent), err)
	}
}
