package mqtt_test

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/paho"

	"github.com/weftmq/weft/test/harness"
	"github.com/weftmq/weft/test/mqtt/raw"
)

func TestSessions(t *testing.T) {
	t.Parallel()
	together(t, harness.Serve(t, options("", "")), map[string]func(*testing.T, *harness.Weft){
		"what may have been seen has DUP":                possiblySeen,
		"a take-over sends only a will with no delay":    takeOver,
		"a quick return loses nothing that was sent":     quickReturn,
		"a session ends at its expiry, with its will":    expiry,
		"DISCONNECT can end a session":                   endedByDisconnect,
		"options last with their subscriptions":          lastingOptions,
		"a message in flight outlasts its subscription":  unsubscribedInFlight,
		"a QoS 2 message in flight outlasts its expiry":  expiredInFlight,
		"a share waits for a member that is away":        shareWithAbsentMember,
		"a share gives on only what was sent at QoS 1":   shareAfterLostMember,
		"retained messages pass through a narrow window": manyRetained,
		"a subscriber ends with the last retained value": retainedRace,
		"an operator sees and closes a connection":       operator,
	})
}

func takeOver(t *testing.T, w *harness.Weft) {
	address, topic := w.Address("mqtt"), unique()
	watcher := connect(t, address, paho.Connect{}).subscribe(topic, 1)
	const delayed = "\x18\x00\x00\x00\x3c"
	hello := raw.Hello{Level: 5, ID: unique(), Resume: true, Properties: lastsTenMinutes, Will: will("", topic, "first")}
	first := greet(t, address, hello, false)
	hello.Will = will(delayed, topic, "second")
	second := greet(t, address, hello, true)
	first.dismissed(0x8e)
	hello.Will = will(delayed, topic, "third")
	greet(t, address, hello, true)
	second.dismissed(0x8e)
	greet(t, address, raw.Hello{ID: hello.ID}, false) // A clean start ends the session, so the will is due.
	watcher.expect("first", "third")
}

func quickReturn(t *testing.T, w *harness.Weft) {
	address, topic := w.Address("mqtt"), unique()
	watcher, hello := connect(t, address, paho.Connect{}).subscribe(topic, 0), raw.Hello{ID: unique(), Will: raw.Text(topic) + raw.Text("will")}
	p := greet(t, address, hello, false)
	for n := range 50 {
		next := dial(t, address).say(hello.Packet()[:8])
		p.say(p.message(0, topic, 0, fmt.Sprint(n)), raw.Packet(raw.Disconnect))
		p = next.say(hello.Packet()[8:]).hear("\x20\x02\x00\x00")
		watcher.expect(fmt.Sprint(n))
	}
}

func expiry(t *testing.T, w *harness.Weft) {
	address, topic, id := w.Address("mqtt"), unique(), unique()
	watcher, began := connect(t, address, paho.Connect{}).subscribe(topic, 1), time.Now()
	hello := raw.Hello{Level: 5, ID: id, Resume: true, Properties: "\x11\x00\x00\x00\x01", Will: will("\x18\x00\x00\x00\x3c", topic, "gone")}
	must(t, greet(t, address, hello, false).Close())
	if watcher.expect("gone"); time.Since(began) < time.Second-time.Millisecond {
		t.Errorf("the will came after %v", time.Since(began))
	}
	harness.Eventually(t, "the queue to go", func() bool { return !hasQueue(t, w, "mqtt://"+id) })
	greet(t, address, hello, false)
}

func endedByDisconnect(t *testing.T, w *harness.Weft) {
	hello := raw.Hello{Level: 5, ID: unique(), Resume: true, Properties: lastsTenMinutes}
	greet(t, w.Address("mqtt"), hello, false).say(raw.Packet(raw.Disconnect, "\x00", raw.Properties("\x11\x00\x00\x00\x00"))).closes()
	greet(t, w.Address("mqtt"), hello, false)
}

func lastingOptions(t *testing.T, w *harness.Weft) {
	address, topic, id := w.Address("mqtt"), unique(), unique()
	s := connect(t, address, lasting(id)).subscribe(topic+"/#", 2).subscribe(topic+"/+", 0)
	_, err := s.Subscribe(patiently(t), &paho.Subscribe{
		Properties:    &paho.SubscribeProperties{SubscriptionIdentifier: new(77)},
		Subscriptions: []paho.SubscribeOptions{{Topic: topic + "/#", QoS: 1, NoLocal: true, RetainAsPublished: true}},
	})
	must(t, err)
	s.leave()
	connect(t, address, paho.Connect{}).send(paho.Publish{Topic: topic + "/a", QoS: 2, Retain: true, Payload: []byte("once")})
	s = connect(t, address, lasting(id))
	if m := s.expect("once"); m.QoS != 1 || !m.Retain || *m.Properties.SubscriptionIdentifier != 77 {
		t.Errorf("got %v", m)
	}
	s.publish(topic+"/b/c", "its own")
	s.expectNothing()
}

func unsubscribedInFlight(t *testing.T, w *harness.Weft) {
	address, topic, hello := w.Address("mqtt"), unique(), raw.Hello{ID: unique(), Resume: true}
	s := greet(t, address, hello, false).subscribe(topic, 2)
	sendExactlyOnce(t, address, topic, "begun")
	s.hear(s.message(raw.QoS2, topic, 1, "begun")).say(raw.Packet(raw.Unsubscribe, raw.Number(2), raw.Text(topic))).hear(ack(raw.UnsubAck, 2))
	greet(t, address, hello, true).hear(s.message(raw.QoS2|raw.Dup, topic, 1, "begun"))
}

func expiredInFlight(t *testing.T, w *harness.Weft) {
	address, topic, hello := w.Address("mqtt"), unique(), raw.Hello{Level: 5, ID: unique(), Resume: true, Properties: lastsTenMinutes + "\x21\x00\x01"}
	s, p := greet(t, address, hello, false).subscribe(topic, 2), connect(t, address, paho.Connect{})
	for _, payload := range []string{"begun", "waiting"} {
		p.send(paho.Publish{Topic: topic, QoS: 2, Payload: []byte(payload), Properties: &paho.PublishProperties{MessageExpiry: new(uint32(1))}})
	}
	p.publish(topic, "immortal")
	s.next()
	must(t, s.Close())
	time.Sleep(1100 * time.Millisecond) // The passing of time is what is tested.
	greet(t, address, hello, true).hear(raw.Packet(raw.Publish|raw.QoS2|raw.Dup, raw.Text(topic), raw.Number(1), raw.Properties("\x02\x00\x00\x00\x00"), "begun")).
		say(ack(raw.PubRec, 1)).hear(ack(raw.PubRel, 1)).say(ack(raw.PubComp, 1)).hear(s.message(raw.QoS1, topic, 2, "immortal"))
}

func shareWithAbsentMember(t *testing.T, w *harness.Weft) {
	address, topic, id := w.Address("mqtt"), unique(), unique()
	share := "$share/g/" + topic
	connect(t, address, lasting(id)).subscribe(share, 1).leave()
	connect(t, address, paho.Connect{}).subscribe(share, 1).leave()
	connect(t, address, paho.Connect{}).publish(topic, "kept")
	member := connect(t, address, lasting(id))
	member.expect("kept")
	_, err := member.Unsubscribe(patiently(t), &paho.Unsubscribe{Topics: []string{share}})
	must(t, err)
	harness.Eventually(t, "the share to go with its last member", func() bool { return !hasQueue(t, w, "mqtt-share://g/"+topic) })
}

func shareAfterLostMember(t *testing.T, w *harness.Weft) {
	address, topic, hello := w.Address("mqtt"), unique(), raw.Hello{ID: unique(), Resume: true}
	lost := greet(t, address, hello, false).subscribe("$share/g/"+topic, 2)
	sendExactlyOnce(t, address, topic, "two")
	lost.hear(lost.message(raw.QoS2, topic, 1, "two"))
	connect(t, address, paho.Connect{}).publish(topic, "one")
	lost.hear(lost.message(raw.QoS1, topic, 2, "one"))
	other := connect(t, address, paho.Connect{}).subscribe("$share/g/"+topic, 2)
	must(t, lost.Close())
	other.expect("one")
	greet(t, address, hello, true).hear(lost.message(raw.QoS2|raw.Dup, topic, 1, "two"))
	other.expectNothing()
}

func manyRetained(t *testing.T, w *harness.Weft) {
	address, topic, want := w.Address("mqtt"), unique(), map[string]string{}
	p := greet(t, address, raw.Hello{}, false)
	var all []string
	for n := range 2500 {
		name := fmt.Sprintf("%s/%d/%s", topic, n/2, []string{"state", "other"}[n%2])
		if all = append(all, p.message(raw.QoS1|raw.Retain, name, n+1, name)); n%2 == 0 {
			want[name] = name
		}
	}
	for p.say(all...); len(all) > 0; all = all[1:] {
		p.next()
	}
	s, got := connect(t, address, paho.Connect{Properties: &paho.ConnectProperties{ReceiveMaximum: new(uint16(200))}}), map[string]string{}
	for _, m := range s.subscribe(topic+"/+/state", 1).drain() {
		got[m.Topic] += string(m.Payload)
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %d topics, want %d, each once", len(got), len(want))
	}
}

func retainedRace(t *testing.T, w *harness.Weft) {
	address := w.Address("mqtt")
	p, s := greet(t, address, raw.Hello{}, false), connect(t, address, lasting(unique()))
	for range 20 {
		topic := unique()
		p.say(p.message(raw.QoS1|raw.Retain, topic, 1, "old")).next()
		p.say(p.message(raw.Retain, topic, 0, "new"), p.message(raw.QoS1, unique(), 2, ""))
		s.subscribe(topic, 1)
		p.next()
		if got := s.drain(); len(got) == 0 || string(got[len(got)-1].Payload) != "new" {
			t.Fatalf("got %v", got)
		}
	}
}

func operator(t *testing.T, w *harness.Weft) {
	id := unique()
	p := greet(t, w.Address("mqtt"), raw.Hello{Level: 5, ID: id}, false)
	path := "connections/" + url.PathEscape(p.LocalAddr().String()+" -> "+p.RemoteAddr().String())
	got := shown(t, w, path)
	if missing := func(want string) bool { return !strings.Contains(got, want) }; slices.ContainsFunc([]string{`"MQTT 5.0"`, `"client_id":"` + id}, missing) {
		t.Errorf("the API shows %s", got)
	}
	w.API(t, "DELETE", path, "", nil)
	p.dismissed(0x98)

	hello := raw.Hello{Level: 5, ID: id, Resume: true, Properties: lastsTenMinutes}
	p = greet(t, w.Address("mqtt"), hello, false)
	w.API(t, "DELETE", "queues/%2F/"+url.PathEscape("mqtt://"+id), "", nil)
	p.dismissed(0x98)
	greet(t, w.Address("mqtt"), hello, false)
}

func possiblySeen(t *testing.T, w *harness.Weft) {
	address, jobs := w.Address("mqtt"), unique()
	first := greet(t, address, raw.Hello{ID: unique()}, false).subscribe("$share/g/"+jobs, 1)
	connect(t, address, paho.Connect{}).publish(jobs, "job")
	first.hear(first.message(raw.QoS1, jobs, 1, "job"))
	second := greet(t, address, raw.Hello{ID: unique()}, false).subscribe("$share/g/"+jobs, 1)
	first.leave()
	second.hear(second.message(raw.QoS1|raw.Dup, jobs, 1, "job"))
}
