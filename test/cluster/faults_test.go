package cluster_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

// garble forwards connections to target, and once replaces some bytes in what
// the dialler sends.
func garble(t *testing.T, target string, sent, garbled []byte) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		defer func() { _ = near.Close() }()
		far, err := net.Dial("tcp", target)
		if err != nil {
			return
		}
		defer func() { _ = far.Close() }()
		go func() { _, _ = io.Copy(near, far) }()
		for buffer := make([]byte, 1<<16); err == nil; {
			n, _ := near.Read(buffer)
			if _, err = far.Write(bytes.Replace(buffer[:n], sent, garbled, 1)); n == 0 {
				return
			}
		}
	}()
	return listener.Addr().String()
}

func TestABadMessageIsDeadLetteredAndThoseBehindItGoOn(t *testing.T) {
	t.Parallel()
	config := balancing("on_demand", "0s")
	b := serve(t, "b", config)
	// In transit the length of this field comes to exceed the message.
	proxy := garble(t, b.AMQP, []byte("\x06doomed"), []byte("\xff\xff\xff\x7fmed"))
	a := serve(t, "a", config+fmt.Sprintf("[[link]]\nto = %q\nuser = \"guest\"\npassword = \"guest\"\n", proxy))
	awaitLinks(1, a, b)
	in := b.connect().declare("work", nil).consume("work")
	producer := a.connect().declare("work", nil)
	spread(a, b)
	producer.send("work", "before")
	in.expect("before")
	producer.sendWith("", "work", amqp.Table{"x-deduplication-id": "doomed"}, "the bad one")
	producer.send("work", numbers(0, 100)...)
	in.expect(numbers(0, 100)...)

	dead := receive(t, b.connect().subscribe("weft.unreadable", 1))
	if !bytes.Contains(dead.Body, []byte("the bad one")) || dead.Headers["x-first-death-reason"] != "unreadable" || dead.Headers["x-first-death-queue"] != "work" {
		t.Errorf("the dead letter is %q with %v, want the bytes that came, a reason and the queue", dead.Body, dead.Headers)
	}
}

func TestAMessageAboveItsTargetsLimitIsDeadLetteredThere(t *testing.T) {
	t.Parallel()
	a := serve(t, "a", "")
	b := serve(t, "b", "[limits]\nmessage_size = \"4KiB\"\n", a)
	awaitLinks(1, a, b)
	large := strings.Repeat("x", 5000)
	onB := b.connect().declare("dead", nil)
	onB.declare("plain", nil).declare("mourned", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
	spread(a, b)
	for queue, grave := range map[string]string{"plain": "weft.refused", "mourned": "dead"} {
		a.connect().send(queue, "before", large, "after")
		b.connect().consume(queue).expect("before", "after")
		dead := receive(t, b.connect().subscribe(grave, 1))
		if string(dead.Body) != large || dead.Headers["x-first-death-reason"] != "refused" || dead.Headers["x-first-death-queue"] != queue {
			t.Errorf("%s holds %d bytes with %v", grave, len(dead.Body), dead.Headers)
		}
	}
}

func TestLargeAndAMQP10MessagesMoveTwiceArriveOnceAndLeaveNothingOnDisk(t *testing.T) {
	t.Parallel()
	const disk, segment = "weft_store_disk_bytes", 16 << 20
	a, b, c := trio(t, balancing("on_demand", "0s"))
	empty := a.metric(disk)
	var bodies []string
	for _, n := range numbers(0, 24) {
		bodies = append(bodies, n+strings.Repeat(".", 2<<20))
	}
	a.connect().declare("large", nil).send("large", bodies[:12]...)
	a.send10("large", bodies[12:]...)
	passing := b.connect().declare("large", nil)
	held := passing.subscribe("large", 0)
	for range bodies {
		receive(t, held)
	}
	if full := b.metric(disk); full <= empty+segment {
		t.Fatalf("%d bytes are in use with the messages, and %d without", full, empty)
	}
	passing.disconnect()
	c.consume10("large", 2).expect(bodies...)
	for _, on := range []*broker{a, b, c} {
		harness.Eventually(t, "the disk use to fall back", func() bool { return on.metric(disk) <= empty+segment })
		on.awaitMetric(ready, 0)
	}
	if n := c.metric("weft_messages_delivered_total"); n != len(bodies) {
		t.Errorf("%d deliveries of %d messages", n, len(bodies))
	}
}
