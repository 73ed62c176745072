package amqp10

import (
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/weftmq/weft/internal/protocol/amqp10/wire"
	"github.com/weftmq/weft/test/amqp10/raw"
	"github.com/weftmq/weft/test/harness"
)

// conversation returns frames that use links of both directions, a browser and a transaction.
func conversation() (frames [][]byte) {
	attach := func(handle uint32, receiver bool, source, target wire.Terminus) {
		a := wire.Attach{Name: string(rune('a' + handle)), Handle: handle, Receiver: receiver, Source: source.Encode(), Target: target.Encode()}
		frames = append(frames, wire.AppendFrame(nil, 0, a.Compose()))
	}
	transfer := func(t wire.Transfer, payload []byte) {
		frames = append(frames, append(t.Append(nil, 0, len(payload)), payload...))
	}
	control := func(id uint32, request wire.Composite) {
		transfer(wire.Transfer{Handle: 3, ID: id}, wire.Append(wire.AppendDescriptor(nil, wire.CodeValue), request))
	}
	source, target := wire.Terminus{Code: wire.CodeSource, Address: "q"}, wire.Terminus{Code: wire.CodeTarget, Address: "q"}
	attach(0, false, source, target)
	attach(1, true, source, target)
	attach(2, true, wire.Terminus{Code: wire.CodeSource, Address: "q", Distribution: "copy"}, target)
	attach(3, false, source, wire.Terminus{Code: wire.CodeCoordinator})
	attach(4, true, wire.Terminus{Code: wire.CodeSource, Dynamic: true}, target)
	control(0, wire.Compose(wire.CodeDeclare))
	id := []byte{7: 1}
	enlisted := wire.Append(nil, wire.Compose(wire.CodeTransactional, id, wire.Accepted))
	transfer(wire.Transfer{ID: 1}, raw.Message(false, make([]byte, 600)))
	transfer(wire.Transfer{ID: 2}, raw.Message(false, nil))
	transfer(wire.Transfer{ID: 3, State: enlisted}, raw.Message(false, nil))
	for handle := range uint32(3) {
		frames = append(frames, (&wire.Flow{IncomingWindow: 3 * handle, HasHandle: true, Handle: handle, Credit: 3, Drain: true}).Append(nil, 0))
	}
	modified := wire.Append(nil, wire.Compose(wire.CodeModified, true, false, wire.Map{{Key: wire.Symbol("x-a"), Value: "b"}}))
	for first, state := range []wire.Value{enlisted, modified} {
		frames = append(frames, (&wire.Disposition{Receiver: true, First: uint32(first), Last: uint32(first), State: state}).Append(nil, 0))
	}
	control(4, wire.Compose(wire.CodeDischarge, id, false))
	return append(frames, wire.AppendFrame(nil, 0, wire.Compose(wire.CodeDetach, uint32(1), true)), wire.AppendFrame(nil, 0, wire.Compose(wire.CodeEnd)))
}

func TestShuffledAndDamagedFramesEndOnlyTheirConnection(t *testing.T) {
	t.Parallel()
	w, random := harness.Serve(t, harness.Options{}), rand.New(rand.NewPCG(1, 2))
	for range 300 {
		frames := conversation()
		for range random.IntN(4) {
			i, j := random.IntN(len(frames)), random.IntN(len(frames))
			if random.IntN(2) == 0 {
				frames = slices.Insert(frames, i, frames[j])
			} else {
				frames[i][8+random.IntN(len(frames[i])-8)] = byte(random.IntN(256))
			}
		}
		p := open(t, w, raw.Options{FrameBytes: wire.MinFrameBytes, Window: 2})
		p.write(slices.Concat(frames...))
		must(t, p.Conn.Conn.(*net.TCPConn).CloseWrite())
		_, err := io.Copy(io.Discard, p.Conn.Conn)
		must(t, err)
		must(t, p.Close())
	}
	same(t, "a bug was logged", strings.Contains(w.Log(), "ended by a bug"), false)
	harness.Eventually(t, "every delivery to be given back", func() bool { return metric(t, w, "weft_messages_unacknowledged") == 0 })
	connect(t, w).from("after").expectOnly("after")
}
