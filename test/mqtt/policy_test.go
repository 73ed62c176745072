package mqtt_test

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/paho"

	"github.com/weftmq/weft/test/harness"
	"github.com/weftmq/weft/test/mqtt/raw"
)

func TestQueuesOfSessions(t *testing.T) {
	t.Parallel()
	together(t, harness.Serve(t, options("", "")), map[string]func(*testing.T, *harness.Weft){
		"a full session stops no publisher of the others": fullSession,
		"QoS 2 in flight outlasts a policy's TTL":         inFlightUnderTTL,
		"QoS 2 in flight is released after a purge":       purgedInFlight,
		"a share at QoS 2 fills only a member's window":   shareAtQoS2,
		"no client speaks for the broker":                 reservedTopics,
		"QoS 2 to a queue that has gone is completed":     vanishedQueue,
	})
}

// ruled returns the CONNECT of a lasting session that has a policy.
func ruled(t *testing.T, w *harness.Weft, definition string) raw.Hello {
	id := unique()
	w.API(t, "PUT", "policies/%2F/"+id, `{"pattern": "^mqtt://`+id+`", "definition": `+definition+`}`, nil)
	return raw.Hello{ID: id, Resume: true}
}

func fullSession(t *testing.T, w *harness.Weft) {
	address, topic := w.Address("mqtt"), unique()
	greet(t, address, ruled(t, w, `{"max-length": 1, "overflow": "reject-publish"}`), false).subscribe(topic, 2).leave()
	p := connect(t, address, paho.Connect{})
	if p.publish(topic, "fills it"); p.send(paho.Publish{Topic: topic, QoS: 2}) != 0x97 {
		t.Error("a message that no queue took is not refused")
	}
	healthy := connect(t, address, paho.Connect{}).subscribe(topic, 2)
	sendExactlyOnce(t, address, topic, "once")
	healthy.expect("once")
	healthy.expectNothing()
}

func inFlightUnderTTL(t *testing.T, w *harness.Weft) {
	address, topic, hello := w.Address("mqtt"), unique(), ruled(t, w, `{"message-ttl": 1000}`)
	s := greet(t, address, hello, false).subscribe(topic, 2)
	sendExactlyOnce(t, address, topic, "begun")
	s.hear(s.message(raw.QoS2, topic, 1, "begun")).leave()
	sendExactlyOnce(t, address, topic, "waiting")
	time.Sleep(1100 * time.Millisecond) // The passing of time is what is tested.
	greet(t, address, hello, true).hear(s.message(raw.QoS2|raw.Dup, topic, 1, "begun")).say(ack(raw.PubRec, 1)).hear(ack(raw.PubRel, 1)).ping()
}

func purgedInFlight(t *testing.T, w *harness.Weft) {
	address, topic, hello := w.Address("mqtt"), unique(), raw.Hello{ID: unique(), Resume: true}
	s := greet(t, address, hello, false).subscribe(topic, 2)
	sendExactlyOnce(t, address, topic, "begun")
	s.hear(s.message(raw.QoS2, topic, 1, "begun")).leave()
	w.API(t, "DELETE", "queues/%2F/"+url.PathEscape("mqtt://"+hello.ID)+"/contents", "", nil)
	greet(t, address, hello, true).hear(ack(raw.PubRel, 1))
}

func shareAtQoS2(t *testing.T, w *harness.Weft) {
	address, topic := w.Address("mqtt"), unique()
	stalled := greet(t, address, raw.Hello{Level: 5, ID: unique(), Properties: lastsTenMinutes + "\x21\x00\x01"}, false).subscribe("$share/g/"+topic, 2)
	var payloads []string
	for n := range 20 {
		payloads = append(payloads, fmt.Sprint(n))
	}
	sendExactlyOnce(t, address, topic, payloads[0])
	stalled.hear(stalled.message(raw.QoS2, topic, 1, "0"))
	sendExactlyOnce(t, address, topic, payloads[1:]...)
	if m := connect(t, address, lasting(unique())).subscribe("$share/g/"+topic, 2).expect(payloads[1:]...); m.QoS != 2 || m.Retain {
		t.Errorf("got %v", m)
	}
}

func reservedTopics(t *testing.T, w *harness.Weft) {
	address := w.Address("mqtt")
	c := connect(t, address, paho.Connect{}).subscribe("$SYS/#", 1)
	for _, topic := range []string{"$SYS", "$SYS/broker/uptime", "$share/g/x", "$queue/topic://$SYS.broker.uptime"} {
		if reason := c.send(paho.Publish{Topic: topic, QoS: 1, Retain: true, Payload: []byte("forged")}); reason != 0x87 {
			t.Errorf("a message to %q gets %#x", topic, reason)
		}
		sendExactlyOnce(t, address, topic, "dropped")
	}
	c.publish("$SYS/broker/connection/edge/state", "1")
	c.expect("1")
}

func vanishedQueue(t *testing.T, w *harness.Weft) {
	p := greet(t, w.Address("mqtt"), raw.Hello{Level: 5}, false)
	if answer := p.say(p.message(raw.QoS2, "$queue/amq.gen-gone", 1, "")).next(); answer[4] != 0x10 {
		t.Fatalf("the PUBREC is %q", answer)
	}
	p.say(ack(raw.PubRel, 1)).hear(ack(raw.PubComp, 1))
}
