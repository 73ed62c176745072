package test

import (
	"bytes"
	"errors"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
)

func TestHandshakeOffersRabbitMQsCapabilitiesAndLimits(t *testing.T) {
	onEachBroker(t, func(c *client) {
		r := dialRaw(c.t, c.address)
		r.write([]byte(wire.ProtocolHeader))
		start := expect[*wire.ConnectionStart](r)
		capabilities, _ := start.ServerProperties["capabilities"].(message.Table)
		for _, name := range []string{
			"publisher_confirms", "exchange_exchange_bindings", "basic.nack", "consumer_cancel_notify", "connection.blocked",
			"consumer_priorities", "authentication_failure_close", "per_consumer_qos", "direct_reply_to",
		} {
			if capabilities[name] != true {
				c.t.Errorf("capability %s is %v", name, capabilities[name])
			}
		}
		if name, _ := start.ServerProperties["cluster_name"].(string); name == "" {
			c.t.Error("no cluster_name")
		}
		login := wire.AppendTable(nil, message.Table{"LOGIN": "guest", "PASSWORD": "guest"})[4:]
		r.send(0, &wire.ConnectionStartOk{Mechanism: "AMQPLAIN", Response: string(login), Locale: "en_US"})
		if got, want := *expect[*wire.ConnectionTune](r), (wire.ConnectionTune{ChannelMax: 2047, FrameMax: 131072, Heartbeat: 60}); got != want {
			c.t.Errorf("tune is %+v, want %+v", got, want)
		}
	})
}

func expectLoginRefused(t *testing.T, url string, code int) {
	t.Helper()
	_, err := amqp.Dial(url)
	if refusal, ok := errors.AsType[*amqp.Error](err); !ok || refusal.Code != code {
		t.Errorf("%s: got %v, want code %d", url, err, code)
	}
}

func TestLoginIsRefused(t *testing.T) {
	onEachBroker(t, func(c *client) {
		expectLoginRefused(c.t, "amqp://guest:wrong@"+c.address, amqp.AccessRefused)
		expectLoginRefused(c.t, "amqp://nobody:guest@"+c.address, amqp.AccessRefused)
		expectLoginRefused(c.t, "amqp://guest:guest@"+c.address+"/missing", amqp.NotAllowed)
	})
}

func TestAnotherProtocolVersionIsAnsweredWithAHeader(t *testing.T) {
	onEachBroker(t, func(c *client) {
		r := dialRaw(c.t, c.address)
		r.write([]byte("AMQP\x00\x00\x07\x07"))
		if got := r.expectHangUp(); len(got) != len(wire.ProtocolHeader) || !bytes.HasPrefix(got, []byte("AMQP")) {
			c.t.Errorf("got %q, want a protocol header", got)
		}
	})
}

func TestSilentClientGetsHeartbeatsAndIsThenDropped(t *testing.T) {
	onEachBroker(t, func(c *client) {
		queue := c.queue(nil)
		c.send(queue, "held")
		r := openRaw(c.t, c.address, 1)
		began := time.Now()
		r.send(1, &wire.BasicGet{Queue: queue})
		expect[*wire.BasicGetOk](r)
		if rest := r.expectHangUp(); !bytes.Contains(rest, wire.AppendHeartbeat(nil)) {
			c.t.Errorf("no heartbeat in %q", rest)
		}
		if waited := time.Since(began); waited < 1500*time.Millisecond {
			c.t.Errorf("dropped after %v, before two heartbeats were missed", waited)
		}
		if d := c.expectQueue(queue, "held")[0]; !d.Redelivered {
			c.t.Error("its message came back without the redelivered flag")
		}
	})
}

func TestHeartbeatsKeepAnIdleClientConnected(t *testing.T) {
	onEachBroker(t, func(c *client) {
		r := openRaw(c.t, c.address, 1)
		for began := time.Now(); time.Since(began) < 3500*time.Millisecond; {
			if f, err := r.frame(); err != nil || f.Type != wire.FrameHeartbeat {
				c.t.Fatalf("got %+v, %v; want a heartbeat", f, err)
			}
			r.write(wire.AppendHeartbeat(nil))
		}
		r.send(0, &wire.ConnectionClose{ReplyCode: wire.ReplySuccess})
		expect[*wire.ConnectionCloseOk](r)
	})
}

func TestClosingChannelDropsFramesUntilCloseOkAndCanBeReopened(t *testing.T) {
	onEachBroker(t, func(c *client) {
		queue := c.queue(nil)
		r := openRaw(c.t, c.address, 0)
		r.send(1, &wire.BasicGet{Queue: uniqueName()})
		if got := expect[*wire.ChannelClose](r); got.ReplyCode != wire.NotFound || got.Cause != wire.IDBasicGet {
			c.t.Errorf("closed with %+v", got)
		}
		r.write(rawMessage("", queue, false, []byte("dropped")))
		r.send(1, &wire.ChannelCloseOk{})
		r.send(1, &wire.ChannelOpen{})
		expect[*wire.ChannelOpenOk](r)
		r.write(rawMessage("", queue, false, []byte("kept")))
		c.expectQueue(queue, "kept")
	})
}

func TestFramesMayBeSplitAnywhereAndChannelsMayInterleave(t *testing.T) {
	onEachBroker(t, func(c *client) {
		first, second := c.queue(nil), c.queue(nil)
		r := openRaw(c.t, c.address, 0)
		r.send(2, &wire.ChannelOpen{})
		expect[*wire.ChannelOpenOk](r)
		frames := wire.AppendPublish(wire.AppendPublish(nil, 1, "", first, false), 2, "", second, false)
		frames = wire.AppendContentHeader(wire.AppendContentHeader(frames, 2, 2, nil), 1, 2, nil)
		for i, part := range "aABb" {
			frames = wire.AppendFrame(frames, wire.FrameBody, []uint16{1, 2, 2, 1}[i], []byte{byte(part)})
		}
		for i := range frames {
			r.write(frames[i : i+1])
		}
		c.expectQueue(first, "ab")
		c.expectQueue(second, "AB")
	})
}

func TestPrefetchInBytesIsNotImplemented(t *testing.T) {
	onEachBroker(t, func(c *client) {
		r := openRaw(c.t, c.address, 0) // The client library refuses to send it.
		r.send(1, &wire.BasicQos{PrefetchSize: 100})
		want := wire.ConnectionClose{ReplyCode: wire.NotImplemented, ReplyText: "NOT_IMPLEMENTED - prefetch_size!=0 (100)", Cause: wire.IDBasicQos}
		if got := expect[*wire.ConnectionClose](r); *got != want {
			c.t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
