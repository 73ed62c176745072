package test

import (
	"bytes"
	"slices"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
	"github.com/weftmq/weft/test/harness"
)

// expectService checks that a client that behaves is still served.
func (c *client) expectService() {
	c.t.Helper()
	queue := c.queue(nil)
	c.send(queue, "served")
	c.expectQueue(queue, "served")
}

func nestedHeaders(depth int) []byte {
	table := message.Table{}
	for range depth {
		table = message.Table{"a": table}
	}
	return new(wire.Properties).AppendEdited(nil, wire.Edit{SetHeaders: table})
}

func TestMalformedFramesCostOnlyTheirConnection(t *testing.T) {
	t.Parallel()
	w, bystander := serve(t, harness.Options{})
	queue := bystander.queue(nil)
	publish := wire.AppendPublish(nil, 1, "", queue, false)
	header := func(size uint64, properties []byte) []byte {
		return slices.Concat(publish, wire.AppendContentHeader(nil, 1, size, properties))
	}
	method := func(payload string) []byte { return wire.AppendFrame(nil, wire.FrameMethod, 1, []byte(payload)) }
	malformed := []wire.ReplyCode{wire.FrameError, wire.SyntaxError}
	misplaced := []wire.ReplyCode{wire.CommandInvalid, wire.ChannelError, wire.UnexpectedFrame}

	for _, tc := range []struct {
		name   string
		frames []byte
		codes  []wire.ReplyCode
	}{
		{"a frame of 4 GiB", []byte("\x03\x00\x01\xff\xff\xff\xff"), malformed},
		{"a frame just above frame-max", wire.AppendFrame(header(1<<20, nil), wire.FrameBody, 1, make([]byte, rawFrameMax+1)), malformed},
		{"an unknown frame type", []byte("\x09\x00\x01\x00\x00\x00\x00\xce"), malformed},
		{"a wrong end marker", []byte("\x08\x00\x00\x00\x00\x00\x00\x00"), malformed},
		{"an empty method", method(""), malformed},
		{"a method cut short", method("\x00\x3c\x00\x28\x00\x00\xc8x"), malformed},
		{"a table longer than its frame", method("\x00\x32\x00\x0a\x00\x00\x01q\x00\xff\xff\xff\xf0"), malformed},
		{"an unknown method", method("\x00\x3c\x03\xe7"), append(malformed, wire.CommandInvalid, wire.NotImplemented)},
		{"properties cut short", header(0, []byte("\x80\x00\x09x")), malformed},
		{"headers nested 10,000 deep", header(0, nestedHeaders(10_000)), malformed},
		{"a body longer than announced", wire.AppendBody(header(1, nil), 1, []byte("xx"), rawFrameMax), append(malformed, wire.UnexpectedFrame)},
		{"a body with no publish", wire.AppendBody(nil, 1, []byte("x"), rawFrameMax), misplaced},
		{"a header with no publish", wire.AppendContentHeader(nil, 1, 0, nil), misplaced},
		{"a method amid a message", slices.Concat(header(5, nil), publish), misplaced},
		{"a channel that is not open", wire.AppendPublish(nil, 9, "", queue, false), misplaced},
		{"a channel opened twice", wire.AppendMethod(nil, 1, &wire.ChannelOpen{}), misplaced},
		{"a channel above channel-max", wire.AppendMethod(nil, 65535, &wire.ChannelOpen{}), append(misplaced, wire.NotAllowed)},
		{"a publish on channel 0", wire.AppendPublish(nil, 0, "", queue, false), misplaced},
		{"a server's method", wire.AppendMethod(nil, 1, &wire.BasicGetEmpty{}), append(misplaced, wire.NotImplemented)},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := openRaw(t, w.AMQP, 0)
			r.write(tc.frames)
			if got := expect[*wire.ConnectionClose](r); !slices.Contains(tc.codes, got.ReplyCode) {
				t.Errorf("closed with %d %q, want one of %v", got.ReplyCode, got.ReplyText, tc.codes)
			}
			_, _ = r.socket.Write(wire.AppendMethod(nil, 0, &wire.ConnectionCloseOk{})) // The broker need not wait for it.
			r.expectHangUp()
		})
	}
	bystander.expectQueue(queue)
	bystander.expectService()
	expectBoundedMemory(t, w)
}

func TestAnnouncedSizesReserveNoMemory(t *testing.T) {
	t.Parallel()
	w, bystander := serve(t, harness.Options{})
	queue := bystander.queue(nil)
	begin := func(channel uint16, size uint64) []byte {
		return wire.AppendContentHeader(wire.AppendPublish(nil, channel, "", queue, false), channel, size, nil)
	}

	r := openRaw(t, w.AMQP, 0)
	r.write(begin(1, 1<<63))
	if got := expect[*wire.ChannelClose](r); got.ReplyCode != wire.PreconditionFailed {
		t.Errorf("closed with %+v", got)
	}
	// Each channel begins the largest message allowed, and sends one byte of it.
	var frames []byte
	for channel := range uint16(2000) {
		frames = append(wire.AppendMethod(frames, 2+channel, &wire.ChannelOpen{}), begin(2+channel, 16<<20)...)
		frames = wire.AppendBody(frames, 2+channel, []byte("x"), rawFrameMax)
	}
	_, _ = r.socket.Write(wire.AppendMethod(frames, 0, &wire.ConnectionClose{})) // The broker may hang up sooner.
	r.expectHangUp()
	bystander.expectService()
	expectBoundedMemory(t, w)
}

func TestUnfinishedMessagesOnManyChannelsCostBoundedMemory(t *testing.T) {
	t.Parallel()
	w, bystander := serve(t, harness.Options{})
	queue, r := bystander.queue(nil), openRaw(t, w.AMQP, 0)
	const size = 8 << 20
	body := make([]byte, size-1)
	bystander.must(r.socket.SetWriteDeadline(time.Now().Add(harness.Patience / 4)))
	for channel := uint16(2); channel < 50; channel++ {
		frames := wire.AppendPublish(wire.AppendMethod(nil, channel, &wire.ChannelOpen{}), channel, "", queue, false)
		if _, err := r.socket.Write(wire.AppendBody(wire.AppendContentHeader(frames, channel, size, nil), channel, body, rawFrameMax)); err != nil {
			break // The broker has hung up or stopped reading, and either bounds its memory.
		}
	}
	bystander.expectService()
	expectBoundedMemory(t, w)
}

func TestClientsThatStallBeforeLoggingInAreDropped(t *testing.T) {
	t.Parallel()
	w, bystander := serve(t, harness.Options{})
	var stalled []*rawClient
	for i := range 300 {
		r := dialRaw(t, w.AMQP)
		r.write([]byte([]string{"", "AMQ", wire.ProtocolHeader, wire.ProtocolHeader + "\x01\x00\x00\x00\x00\x0f\x00"}[i%4]))
		stalled = append(stalled, r)
	}
	bystander.newConnection().expectService()
	for _, r := range stalled {
		r.expectHangUp()
	}
	bystander.expectService()
	expectBoundedMemory(t, w)
}

func TestConsumerThatNeverReadsSlowsNobodyAndHoldsLittle(t *testing.T) {
	for name, noAck := range map[string]bool{"acknowledging": false, "not acknowledging": true} {
		t.Run(name, func(t *testing.T) {
			const count, size = 4000, 64 << 10 // Well above the memory allowed.
			w, c := serve(t, harness.Options{})
			queue, deaf := c.queue(nil), openRaw(t, w.AMQP, 0)
			deaf.send(1, &wire.BasicConsume{Queue: queue, NoAck: noAck})
			expect[*wire.BasicConsumeOk](deaf)

			f := c.flood(queue, count, amqp.Publishing{Body: make([]byte, size)})
			for i := range count {
				if !next(t, f.confirms).Ack {
					t.Fatalf("message %d was refused", i)
				}
			}
			expectBoundedMemory(t, w)
			left := c.inspect(queue).Messages
			if held := (count - left) * size; held > 32*mebibyte {
				t.Errorf("%d MiB went to a client that reads nothing", held/mebibyte)
			}
			deliveries := c.consume(queue, 100, nil)
			for range left * 9 / 10 {
				c.must(next(t, deliveries).Ack(false))
			}
		})
	}
}

func TestClientThatAsksAndNeverReadsCostsBoundedMemory(t *testing.T) {
	t.Parallel()
	w, bystander := serve(t, harness.Options{})
	queue := bystander.queue(nil)
	bystander.publish("", queue, amqp.Publishing{Body: make([]byte, mebibyte)})
	var clients sync.WaitGroup
	for _, request := range [][]byte{
		rawMessage("amq.direct", "nowhere", true, make([]byte, 100<<10)), // Each comes back.
		wire.AppendMethod(wire.AppendMethod(nil, 1, &wire.BasicGet{Queue: queue}), 1, &wire.BasicRecover{Requeue: true}),
		wire.AppendMethod(nil, 1, &wire.QueueDeclare{Queue: queue, Passive: true}),
	} {
		r, batch := openRaw(t, w.AMQP, 0), bytes.Repeat(request, 1+mebibyte/len(request))
		clients.Go(func() {
			// The broker shows that it has stopped reading by letting a write time out.
			for range 2 * maxResidentBytes / len(batch) {
				if r.socket.SetWriteDeadline(time.Now().Add(time.Second)) != nil || errorOf(r.socket.Write(batch)) != nil {
					return
				}
			}
			t.Errorf("the broker took %d MiB of requests whose answers nobody read", 2*maxResidentBytes/mebibyte)
		})
	}
	clients.Wait()
	bystander.expectService()
	expectBoundedMemory(t, w)
}
