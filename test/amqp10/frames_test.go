package amqp10

import (
	"bytes"
	"errors"
	"math"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/protocol/amqp10/wire"
	"github.com/weftmq/weft/test/amqp10/raw"
	"github.com/weftmq/weft/test/harness"
)

// peer is a client that works in frames.
type peer struct {
	*raw.Conn
	t *testing.T
}

func open(t *testing.T, w *harness.Weft, o raw.Options) peer {
	t.Helper()
	socket, err := net.Dial("tcp", w.AMQP)
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	must(t, socket.SetDeadline(time.Now().Add(harness.Patience)))
	c, err := raw.Open(socket, o)
	must(t, err)
	return peer{c, t}
}

func (p peer) write(b []byte) {
	p.t.Helper()
	_, err := p.Write(b)
	must(p.t, err)
}

func (p peer) transfer(t wire.Transfer, payload []byte) {
	p.t.Helper()
	p.Sent++
	p.write(append(t.Append(nil, 0, len(payload)), payload...))
}

func (p peer) await(code wire.Code) wire.Frame {
	p.t.Helper()
	f, err := p.Await(code)
	must(p.t, err)
	return f
}

func (p peer) outcome() (state wire.State) {
	p.t.Helper()
	var d wire.Disposition
	must(p.t, errors.Join(d.Parse(p.await(wire.CodeDisposition).Fields), state.Parse(d.State)))
	return state
}

// untilFlow sends a flow, and returns the payloads that come before the broker's next one.
func (p peer) untilFlow(request wire.Flow) (payloads []byte, reply wire.Flow) {
	p.t.Helper()
	p.write(p.AppendFlow(nil, request))
	for {
		f, err := p.Next(nil)
		must(p.t, errors.Join(err, raw.Ending(&f)))
		if payloads = append(payloads, f.Payload...); f.Code == wire.CodeFlow {
			must(p.t, reply.Parse(f.Fields))
			return payloads, reply
		}
	}
}

func TestBareMessageIsKeptByteForByte(t *testing.T) {
	p, q := open(t, shared(t), raw.Roomy), newName()
	// Wide encodings, a descriptor by name, two data sections and a footer.
	bare := wire.Append(nil, wire.Described{Descriptor: wire.Symbol("amqp:properties:list"), Value: []any{uint64(1 << 40), nil, nil, nil}})
	bare = append(bare, "\x00\x53\x75\xb0\x00\x00\x00\x01a\x00\x53\x75\xa0\x01b\x00\x53\x78\xc1\x01\x00"...)
	hop := wire.Append(wire.AppendDescriptor(nil, wire.CodeDeliveryAnnotations), wire.Map{{Key: wire.Symbol("x-hop"), Value: true}})
	must(t, p.Attach(0, false, q, wire.SendUnsettled))
	p.transfer(wire.Transfer{More: true}, bare[:5])
	p.transfer(wire.Transfer{Aborted: true}, nil)
	p.transfer(wire.Transfer{ID: 1, More: true}, hop)
	p.transfer(wire.Transfer{ID: 1}, bare)
	same(t, "the outcome", p.outcome().Outcome, wire.CodeAccepted)

	must(t, p.Attach(1, true, q, wire.SendSettled))
	got, flow := p.untilFlow(wire.Flow{HasHandle: true, Handle: 1, Credit: 5, Drain: true})
	_, got, err := wire.Cut(got) // The header is the broker's.
	must(t, err)
	same(t, "the message", string(got), string(bare))
	same(t, "the count and credit after a drain", [2]uint32{flow.Count, flow.Credit}, [2]uint32{5, 0})
}

func TestSessionWindowCountsFrames(t *testing.T) {
	w, q, body := shared(t), newName(), strings.Repeat("0123456789", 300)
	connect(t, w).send(q, body, body)
	p := open(t, w, raw.Options{FrameBytes: wire.MinFrameBytes, Window: 2})
	must(t, p.Attach(0, true, q, wire.SendSettled))
	p.write(p.AppendFlow(nil, wire.Flow{HasHandle: true, Credit: 10, Drain: true}))
	var got []byte
	for frames := 1; ; frames++ {
		f, err := p.Next(nil)
		must(t, errors.Join(err, raw.Ending(&f)))
		if got = append(got, f.Payload...); f.Code == wire.CodeFlow {
			break
		}
		if frames%2 == 0 { // An echo with the window shut shows that no third frame is on its way.
			shut := wire.Flow{NextIncoming: p.Received, OutgoingWindow: 1, Echo: true}
			p.write(shut.Append(nil, 0))
			f, err = p.Next(nil)
			must(t, err)
			same(t, "what follows a full window", f.Code, wire.CodeFlow)
			p.write(p.AppendFlow(nil, wire.Flow{}))
		}
	}
	same(t, "bodies before the end of the drain", bytes.Count(got, []byte("0123456789")), 600)
}

func TestBadMessageIsRejectedAndTheLinkGoesOn(t *testing.T) {
	w, q := shared(t), newName()
	p := open(t, w, raw.Roomy)
	must(t, p.Attach(0, false, q, wire.SendUnsettled))
	for i, payload := range []string{
		"not AMQP", "\x00\x53\x75\xa0\x09short", "\x00\x53\x77\xc0\x02\x05\x40", "\x00\x53\x77\x40\x00\x53\x70\x45",
		"\x00\x53\x77" + strings.Repeat("\x00\x40", 100) + "\x40", "\x00\x53\x77\xf0\x00\x00\x00\x05\xff\xff\xff\xff\x40",
	} {
		p.transfer(wire.Transfer{ID: uint32(i)}, []byte(payload))
		same(t, "the condition", wire.ParseError(p.outcome().Error).Condition, wire.DecodeError)
	}
	p.transfer(wire.Transfer{ID: p.Sent}, raw.Message(false, []byte("good")))
	same(t, "the outcome", p.outcome().Outcome, wire.CodeAccepted)
	connect(t, w).from(q).expectOnly(q, "good")
}

func TestFaultsAreNamedAndLoseNothing(t *testing.T) {
	w := shared(t)
	for _, tc := range []struct {
		name      string
		misbehave func(p peer, queue string)
		want      wire.Symbol
	}{
		{"a frame above the limit", func(p peer, _ string) { p.write([]byte("\x7f\x00\x00\x00\x02\x00\x00\x00")) }, wire.FramingError},
		{"a frame of noise", func(p peer, _ string) { p.write([]byte("\x00\x00\x00\x0a\x02\x00\x00\x00\xff\xff")) }, wire.DecodeError},
		{"a channel with no session", func(p peer, _ string) { p.write(new(wire.Flow).Append(nil, 9)) }, wire.IllegalState},
		{"an unknown handle", func(p peer, _ string) { p.transfer(wire.Transfer{Handle: 9}, nil) }, wire.UnattachedHandle},
		{"a transfer the wrong way", func(p peer, _ string) { p.transfer(wire.Transfer{}, nil) }, wire.IllegalState},
		{"an unknown transaction", func(p peer, _ string) {
			d := wire.Disposition{Receiver: true, State: wire.Append(nil, wire.Compose(wire.CodeTransactional, []byte("id"), wire.Accepted))}
			p.write(d.Append(nil, 0))
		}, wire.UnknownTransaction},
		{"a message above the limit", func(p peer, queue string) {
			must(p.t, p.Attach(1, false, queue, wire.SendUnsettled))
			for range 170 {
				p.transfer(wire.Transfer{Handle: 1, More: true}, make([]byte, 100_000))
			}
		}, wire.MessageSizeExceeded},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c, p, q := connect(t, w), open(t, w, raw.Roomy), newName()
			c.send(q, "held")
			must(t, p.Attach(0, true, q, wire.SendUnsettled))
			p.write(p.AppendFlow(nil, wire.Flow{HasHandle: true, Credit: 1}))
			p.await(wire.CodeTransfer)
			tc.misbehave(p, q)
			_, err := p.Await(wire.CodeOpen)
			if fault, ok := errors.AsType[*wire.Error](err); !ok || fault.Condition != tc.want {
				t.Fatalf("got %v, want %s", err, tc.want)
			}
			must(t, p.Close())
			c.from(q).expect("held")
		})
	}
}

func TestReceiverThatDoesNotReadSlowsNoOneElse(t *testing.T) {
	w, topic, body := shared(t), "topic://"+newName(), strings.Repeat("x", 256<<10)
	const messages = 100 // More than the sockets and the write buffer hold.
	slow, c := open(t, w, raw.Roomy), connect(t, w)
	must(t, slow.Attach(0, true, topic, wire.SendSettled))
	slow.untilFlow(wire.Flow{HasHandle: true, Credit: messages + 5, Echo: true})
	in, s := c.from(topic), c.sender(topic)
	for range messages {
		must(t, s.Send(c.ctx, durable(body), nil))
		in.expect(body)
	}
	got, flow := slow.untilFlow(wire.Flow{HasHandle: true, Credit: messages + 5, Drain: true})
	same(t, "what the slow one gets before its drain ends", len(got)/len(body), messages)
	same(t, "its credit", flow.Credit, 0)
}

func TestIdleTimeouts(t *testing.T) {
	t.Parallel()
	w := harness.Serve(t, harness.Options{Config: "[limits]\nheartbeat = \"1s\"\n"})
	p := open(t, w, raw.Options{FrameBytes: 1024, Window: 1, IdleMillis: 100})
	p.await(wire.Unknown) // An empty frame.
	for err := error(nil); err == nil; {
		_, err = p.Next(nil)
	}
	harness.Eventually(t, "the log to name the cause", func() bool { return strings.Contains(w.LogTail(), "idle time-out") })
}

func TestFullQueueWithholdsCreditWhileItsConsumerRuns(t *testing.T) {
	t.Parallel()
	w := harness.Serve(t, harness.Options{Config: "[[policy]]\nqueue = \"small\"\nmemory = \"64KiB\"\nin_memory = true\n"})
	p, payload := open(t, w, raw.Roomy), raw.Message(false, make([]byte, 1000))
	must(t, p.Attach(0, false, "small", wire.SendSettled))
	var granted wire.Flow
	must(t, granted.Parse(p.await(wire.CodeFlow).Fields))
	for granted.Credit > 0 {
		same(t, "a full queue's worth has been sent", p.Sent > 1000, false)
		p.transfer(wire.Transfer{ID: p.Sent, Settled: true}, payload)
		_, granted = p.untilFlow(wire.Flow{HasHandle: true, Count: p.Sent, Echo: true})
	}
	must(t, p.Attach(1, true, "small", wire.SendSettled))
	_, granted = p.untilFlow(wire.Flow{HasHandle: true, Handle: 1, Credit: p.Sent})
	same(t, "the link with new credit", [2]any{granted.Handle, granted.Credit > 0}, [2]any{uint32(0), true})
}

func TestASendersNumbersWrap(t *testing.T) {
	w, q := shared(t), newName()
	p, first := open(t, w, raw.Roomy), uint32(math.MaxUint32-1)
	target := wire.Terminus{Code: wire.CodeTarget, Address: q}
	must(t, p.Send((&wire.Attach{Name: q, Target: target.Encode(), InitialCount: first}).Compose()))
	p.await(wire.CodeFlow)
	var batch []byte
	for i, body := range []string{"a", "b", "c", "d"} {
		payload := raw.Message(true, []byte(body))
		batch = append((&wire.Transfer{ID: first + uint32(i)}).Append(batch, 0, len(payload)), payload...)
	}
	p.write(batch)
	for next := first; next != 2; {
		var d wire.Disposition
		must(t, d.Parse(p.await(wire.CodeDisposition).Fields))
		same(t, "a range's start, and whether it wraps", [2]any{d.First, d.Last < d.First}, [2]any{next, false})
		next = d.Last + 1
	}
	_, flow := p.untilFlow(wire.Flow{HasHandle: true, Count: 2, Echo: true})
	same(t, "the count and the credit", [2]uint32{flow.Count, flow.Credit}, [2]uint32{2, 2044})
	connect(t, w).from(q).expectOnly(q, "a", "b", "c", "d")
}

func TestManyUndeliverableMessagesStayAwayFromTheirLink(t *testing.T) {
	t.Parallel()
	const batch = 5000 // More than the queue remembers before it prunes.
	p := open(t, serveArtemis(t), raw.Roomy)
	must(t, errors.Join(p.Attach(0, false, "work", wire.SendSettled), p.Attach(1, true, "work", wire.SendUnsettled)))
	payload, count := raw.Message(false, []byte("body")), uint32(0)
	drain := func() int {
		got, flow := p.untilFlow(wire.Flow{HasHandle: true, Handle: 1, Count: count, Credit: 3 * batch, Drain: true})
		for !flow.Drain { // The sender's credit comes in flows too.
			f, err := p.Next(nil)
			must(t, errors.Join(err, raw.Ending(&f)))
			if got = append(got, f.Payload...); f.Code == wire.CodeFlow {
				must(t, flow.Parse(f.Fields))
			}
		}
		count = flow.Count
		return bytes.Count(got, []byte("body"))
	}
	for round := range uint32(2) {
		var frames []byte
		for ; p.Sent < (round+1)*batch; p.Sent++ {
			frames = append((&wire.Transfer{ID: p.Sent, Settled: true}).Append(frames, 0, len(payload)), payload...)
		}
		p.write(frames)
		same(t, "the number delivered", drain(), batch)
		d := wire.Disposition{Receiver: true, Last: p.Received - 1, Settled: true, State: wire.Append(nil, wire.Compose(wire.CodeModified, false, true))}
		p.write(d.Append(nil, 0))
	}
	same(t, "the number delivered again", drain(), 0)
}
