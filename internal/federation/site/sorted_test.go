package site

import (
	"bytes"
	"net"
	"slices"
	"testing"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
)

type recorder struct {
	net.Conn
	written []byte
}

func (r *recorder) Write(b []byte) (int, error) {
	r.written = append(r.written, b...)
	return len(b), nil
}

func TestAnUnbindIsSortedHoweverItsWritesAreSplit(t *testing.T) {
	unbind := &wire.ExchangeUnbind{Arguments: message.Table{"list": []any{message.Table{"aa": true, "bb": true}}}}
	want := wire.AppendHeartbeat(wire.AppendMethod(wire.AppendAck(nil, 1, 7, true), 2, unbind))
	unsorted := bytes.Replace(want, []byte("aat\x01\x02bb"), []byte("bbt\x01\x02aa"), 1)
	if bytes.Equal(unsorted, want) {
		t.Fatal("the names were not swapped")
	}
	for size := 1; size <= len(want); size++ {
		r := new(recorder)
		socket := &sortedBindings{Conn: r}
		for piece := range slices.Chunk(unsorted, size) {
			if n, err := socket.Write(piece); n != len(piece) || err != nil {
				t.Fatal(n, err)
			}
		}
		if !bytes.Equal(r.written, want) {
			t.Fatalf("in pieces of %d bytes: got %q, want %q", size, r.written, want)
		}
	}
}
