package mqtt_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/eclipse/paho.golang/paho"
	paho3 "github.com/eclipse/paho.mqtt.golang"

	"github.com/weftmq/weft/test/harness"
	"github.com/weftmq/weft/test/mqtt/raw"
)

// midway leaves one session at every step of QoS 2, in both directions. What it
// returns finishes them at an address.
func midway(t *testing.T, address string) (finish func(address string)) {
	topic, hello := unique(), raw.Hello{ID: unique(), Resume: true}
	s := greet(t, address, hello, false).subscribe(topic, 2)
	sendExactlyOnce(t, address, topic, "done", "released", "sent")
	s.hear(s.message(raw.QoS2, topic, 1, "done"), s.message(raw.QoS2, topic, 2, "released"), s.message(raw.QoS2, topic, 3, "sent"))
	s.say(ack(raw.PubRec, 1), ack(raw.PubRec, 2)).hear(ack(raw.PubRel, 1), ack(raw.PubRel, 2)).say(ack(raw.PubComp, 1))
	connect(t, address, paho.Connect{}).publish(topic, "at QoS 1")
	s.hear(s.message(raw.QoS1, topic, 4, "at QoS 1"))

	other, watcher := unique(), unique()
	connect(t, address, lasting(watcher)).subscribe(other, 2).leave()
	s.say(s.message(raw.QoS2, other, 7, "finished"), s.message(raw.QoS2, other, 8, "unreleased")).hear(ack(raw.PubRec, 7), ack(raw.PubRec, 8))
	s.say(ack(raw.PubRel, 7)).hear(ack(raw.PubComp, 7))

	return func(address string) {
		s := greet(t, address, hello, true)
		s.hear(ack(raw.PubRel, 2), s.message(raw.QoS2|raw.Dup, topic, 3, "sent"), s.message(raw.QoS1|raw.Dup, topic, 4, "at QoS 1"))
		w := connect(t, address, lasting(watcher))
		w.expect("finished", "unreleased")
		s.say(s.message(raw.QoS2|raw.Dup, other, 8, "unreleased"), s.message(raw.QoS2, other, 7, "its identifier again")).hear(ack(raw.PubRec, 8), ack(raw.PubRec, 7))
		w.expect("its identifier again")
		w.expectNothing()
	}
}

// survives checks all that must outlast a crash, which returns where to connect then.
func survives(t *testing.T, address string, crash func() (address string)) {
	topic, watcher := unique(), unique()
	connect(t, address, lasting(watcher)).subscribe(topic+"/will", 1).subscribe("$share/g/"+topic+"/work", 1).leave()
	greet(t, address, raw.Hello{Level: 5, Will: will("", topic+"/will", "lost with the broker"), WillFlags: raw.QoS1}, false)
	greet(t, address, raw.Hello{Level: 5, Will: will("", topic+"/will", "polite"), WillFlags: raw.QoS1}, false).say(raw.Packet(raw.Disconnect)).closes()
	p := connect(t, address, paho.Connect{})
	p.retain(topic+"/kept", "old")
	p.retain(topic+"/cleared", "old")
	p.retain(topic+"/kept", "new")
	p.retain(topic+"/cleared", "")
	p.publish(topic+"/work", "shared")
	finish := midway(t, address)
	jobs, member, rival := unique(), raw.Hello{ID: unique(), Resume: true}, unique()
	m := greet(t, address, member, false).subscribe("$share/g/"+jobs, 2)
	greet(t, address, raw.Hello{ID: rival, Resume: true}, false).subscribe("$share/g/"+jobs, 2).leave()
	sendExactlyOnce(t, address, jobs, "for one member")
	m.hear(m.message(raw.QoS2, jobs, 1, "for one member"))

	address = crash()
	finish(address)
	connect(t, address, lasting(rival)).expectNothing()
	greet(t, address, member, true).hear(m.message(raw.QoS2|raw.Dup, jobs, 1, "for one member"))
	if got, want := retainedAt(t, address, topic+"/#"), map[string]string{topic + "/kept": "new"}; !maps.Equal(got, want) {
		t.Errorf("retained: %v, want %v", got, want)
	}
	w := connect(t, address, lasting(watcher))
	if a, b := string(receive(t, w.inbox).Payload), string(receive(t, w.inbox).Payload); min(a, b) != "lost with the broker" || max(a, b) != "shared" {
		t.Errorf("got %q and %q", a, b)
	}
	w.expectNothing()
}

func TestStateSurvivesKill(t *testing.T) {
	t.Parallel()
	w := harness.Serve(t, options("", ""))
	survives(t, w.Address("mqtt"), func() string {
		w.Kill()
		must(t, w.Start())
		return w.Address("mqtt")
	})
	p := greet(t, w.Address("mqtt"), raw.Hello{Level: 5}, false)
	go func() { _ = w.Stop() }()
	p.dismissed(0x8b)
	must(t, p.Close())
	harness.Eventually(t, "the broker to stop", func() bool { return !w.Running() })
}

func TestStateSurvivesAFailover(t *testing.T) {
	t.Parallel()
	cell := harness.ServeCell(t, 3, options("", ""))
	leader := cell.Leader()
	survivors := cell.Others(leader)
	survives(t, survivors[0].Weft.Address("mqtt"), func() string {
		leader.Kill()
		cell.Await("a new leader", func(s harness.CellStatus) bool { return s.Leader != "" && s.Leader != leader.Name })
		return survivors[1].Weft.Address("mqtt")
	})
}

// The subscriber is strict: it takes a message at its PUBLISH, unless it holds the identifier.
func TestExactlyOnceThroughKills(t *testing.T) {
	t.Parallel()
	const messages, kills, topic = 600, 3, "counted"
	w := harness.Serve(t, options("", ""))
	address, hello := w.Address("mqtt"), raw.Hello{ID: "strict", Resume: true}
	s := greet(t, address, hello, false).subscribe(topic, 2)

	random, held, seen, sent := rand.New(rand.NewPCG(8, 8)), map[string]bool{}, map[string]int{}, 0
	sender, unfinished := raw.Hello{ID: "sender", Resume: true}, map[int]string{} // By identifier: the packet that awaits its answer.
	for round := range kills + 1 {
		p := greet(t, address, sender, round > 0)
		for ; sent < messages*(round+1)/(kills+1); sent++ {
			unfinished[sent+1] = p.message(raw.QoS2|raw.Dup, topic, sent+1, fmt.Sprint(sent))
		}
		for _, id := range slices.Sorted(maps.Keys(unfinished)) {
			p.say(unfinished[id])
		}
		for range random.IntN(len(unfinished)) { // The other answers are lost.
			answer := p.next()
			if id := int(answer[2])<<8 | int(answer[3]); answer[0] == raw.PubComp {
				delete(unfinished, id)
			} else {
				unfinished[id] = ack(raw.PubRel, id)
				p.say(unfinished[id])
			}
		}
		until := messages
		if round < kills {
			until = sent - 20 - random.IntN(100)
		}
		for len(seen) < until {
			first, body, err := s.Next()
			must(t, err)
			if first == raw.PubRel {
				delete(held, string(body))
				s.say(raw.Packet(raw.PubComp, string(body)))
				continue
			}
			id, payload := string(body[2+len(topic):][:2]), string(body[4+len(topic):])
			if !held[id] {
				if seen[payload]++; seen[payload] > 1 {
					t.Fatalf("message %s came twice", payload)
				}
			}
			held[id] = true
			s.say(raw.Packet(raw.PubRec, id))
		}
		if round < kills {
			w.Kill()
			must(t, w.Start())
			s = greet(t, address, hello, true)
		}
	}
}

func finished(token paho3.Token) error {
	if !token.WaitTimeout(harness.Patience) {
		return fmt.Errorf("no answer to %T", token)
	}
	return token.Error()
}
