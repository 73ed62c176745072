package definitions

import (
	"bytes"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

func TestTheLimitsOfARabbitMQConfReachClients(t *testing.T) {
	t.Parallel()
	s := newSite(t, `"$1" serve --config rabbitmq.conf --data data`)
	s.write("rabbitmq.conf", strings.Join([]string{
		"listeners.tcp.1 = " + s.AMQP, "management.tcp.ip = 127.0.0.1", "management.tcp.port = " + portOf(s.HTTP),
		"heartbeat = 0", "frame_max = 1048576", "channel_max = 3", "consumer_timeout = 100",
	}, "\n"))
	must(t, s.Start())
	guestAt(s.HTTP).do(t, "PUT", "policies/%2F/slow", `{"pattern": "^slow$", "definition": {"consumer-timeout": 3600000}}`)
	conn, err := amqp.DialConfig("amqp://guest:guest@"+s.AMQP+"/?heartbeat=0", amqp.Config{FrameSize: 2 << 20})
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	if c := conn.Config; c.Heartbeat != 0 || c.FrameSize != 1<<20 || c.ChannelMax != 3 {
		t.Errorf("agreed on a heartbeat of %v, frames of %d and %d channels", c.Heartbeat, c.FrameSize, c.ChannelMax)
	}
	late, err := conn.Channel()
	must(t, err)
	patient, err := conn.Channel()
	must(t, err)
	closed, body := late.NotifyClose(make(chan *amqp.Error, 1)), bytes.Repeat([]byte("0123456789"), 300_000)
	hold := func(ch *amqp.Channel, queue string) amqp.Delivery {
		_, err := ch.QueueDeclare(queue, true, false, false, false, nil)
		must(t, err)
		must(t, ch.Publish("", queue, false, false, amqp.Publishing{Body: body}))
		d, _, err := ch.Get(queue, false)
		if err != nil || !bytes.Equal(d.Body, body) {
			t.Fatalf("got %d bytes, %v", len(d.Body), err)
		}
		return d
	}
	held := hold(patient, "slow")
	hold(late, "plain")
	harness.Eventually(t, "the late channel to close", late.IsClosed)
	if reason := <-closed; reason == nil || !strings.Contains(reason.Reason, "Timeout value used: 100 ms") {
		t.Errorf("closed for %v", reason)
	}
	must(t, held.Ack(false))
	must(t, patient.Qos(1, 0, false)) // A policy's longer timeout outranks the broker's.
}
