package amqp091

import (
	"bytes"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
)

func TestATimePastTenYearsClosesTheChannel(t *testing.T) {
	operate(t, func(o *operated) {
		for _, tc := range []struct {
			message func(millis int64) amqp.Publishing
			refusal string
		}{
			{func(n int64) amqp.Publishing { return amqp.Publishing{Expiration: strconv.FormatInt(n, 10)} }, "invalid expiration"},
			{func(n int64) amqp.Publishing { return amqp.Publishing{Headers: amqp.Table{"x-delay": n}} }, "invalid header 'x-delay'"},
		} {
			ch := o.connect()
			o.must(ch.Publish("", "q", false, false, tc.message(broker.MaxMillis)))
			ch.ended("")
			o.must(ch.Publish("", "q", false, false, tc.message(broker.MaxMillis+1)))
			ch.ended("406 PRECONDITION_FAILED - " + tc.refusal)
		}
	})
}

func TestAFrameOfTheHandshakeMustBeSmall(t *testing.T) {
	operate(t, func(o *operated) {
		ours, theirs := net.Pipe()
		o.running.Go(func() {
			newConn(o.serving, o.server, theirs).run()
			_ = theirs.Close()
		})
		hello := methods(0, &wire.ConnectionStartOk{
			Mechanism: "PLAIN", Response: "\x00ann\x00secret", ClientProperties: message.Table{"a": strings.Repeat("x", handshakeFrameBytes)},
		})
		o.running.Go(func() { _, _ = ours.Write(hello) })
		answer, err := io.ReadAll(ours)
		o.must(err)
		o.same("it is refused with FRAME_ERROR", bytes.Contains(answer, []byte("FRAME_ERROR")), true)
	})
}
