//go:build interop

package jms

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/test/harness"
)

const featurePolicies = `<destinationPolicy><policyMap><policyEntries>
	<policyEntry queue="ranked.>" prioritizedMessages="true"/>
	<policyEntry queue="own.>"><deadLetterStrategy><individualDeadLetterStrategy queuePrefix="dead."/></deadLetterStrategy></policyEntry>
	<policyEntry queue="small.>" memoryLimit="256kb"><pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy></policyEntry>
	<policyEntry queue="paged.>" memoryLimit="256kb"/>
</policyEntries></policyMap></destinationPolicy>
<destinationInterceptors><virtualDestinationInterceptor><virtualDestinations>
	<virtualTopic name="VirtualTopic.>" prefix="Consumer.*."/>
	<compositeQueue name="orders"><forwardTo>
		<queue physicalName="orders.all"/><filteredDestination selector="total &gt; 100" queue="orders.large"/>
	</forwardTo></compositeQueue>
</virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>`

// features hold for Weft and for ActiveMQ alike. Each gets a name that no other uses.
var features = map[string]func(t *testing.T, url, name string){
	"every wire version carries every type":             wireVersions,
	"every kind of body arrives, compressed or not":     bodies,
	"only messages that were seen return flagged":       redelivery,
	"each mode of acknowledgement consumes":             acknowledgements,
	"a transaction may outgrow the prefetch":            largeTransaction,
	"two connections work in one XA branch":             joinedBranch,
	"a pull takes one message and leaves the rest":      pulls,
	"an unknown value matches neither way":              selectors,
	"a temporary queue ends with its connection":        temporaryQueues,
	"a new selector starts a durable subscription anew": durableSubscriptions,
	"poisoned and expired messages are dead-lettered":   deadLetters,
	"priority orders a backlog":                         priorities,
	"a group stays with a consumer until that closes":   groups,
	"an exclusive consumer hands over in order":         exclusiveConsumers,
	"wildcards follow new destinations":                 wildcards,
	"composites and virtual topics copy":                virtualDestinations,
	"a scheduled message repeats":                       repeats,
	"only a queue held in memory makes producers wait":  flowControl,
	"advisories count consumers":                        advisories,
}

func TestFeatures(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) (url string){
		"weft": func(t *testing.T) string { return serve(t, featurePolicies).url },
		"activemq": func(t *testing.T) string {
			x := harness.XML{Name: "single", Attributes: `schedulerSupport="true"`, Elements: featurePolicies}
			a, err := x.ActiveMQ(t.TempDir(), harness.Addresses{x.Name: freeAddress(t)}, false)
			must(t, err)
			t.Cleanup(a.Kill)
			must(t, a.Start())
			return "tcp://" + a.OpenWire
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := start(t)
			for behaviour, test := range features {
				t.Run(behaviour, func(t *testing.T) { test(t, url, unique("n")) })
			}
		})
	}
}

var everyType = properties{
	"flag": true, "tiny": int8(-8), "small": int16(-300), "whole": int32(-70000), "large": int64(1) << 40,
	"single": float32(1.5), "double": -2.25, "words": "größer 水",
}

// wireVersions reads each message with the next version, so that the broker must encode it anew.
func wireVersions(t *testing.T, url, queue string) {
	const oldest, newest = 3, 12 // ActiveMQ 5.0's and 6's.
	for version := oldest; version <= newest; version++ {
		for _, tight := range []bool{true, false} {
			t.Run(fmt.Sprintf("%d tight=%t", version, tight), func(t *testing.T) {
				const format = "wireFormat.version=%d&wireFormat.tightEncodingEnabled=%t&wireFormat.cacheEnabled=%t"
				writer := connect(t, url, transacted, fmt.Sprintf(format, version, tight, version%2 == 0))
				reader := connect(t, url, autoAck, fmt.Sprintf(format, oldest+version%(newest-oldest+1), !tight, version%3 == 0))
				sent := writer.text("nul \x00 and 🧵", everyType)
				sent.call("setJMSCorrelationID", "asked")
				writer.post(queue, sent)
				writer.call("commit")
				got := reader.consume(queue).expect("nul \x00 and 🧵")
				got.is("asked", "getJMSCorrelationID")
				got.is(sent.call("getJMSMessageID"), "getJMSMessageID")
				for name, value := range everyType {
					got.is(value, "getObjectProperty", name)
				}
				reader.disconnect()
			})
		}
	}
}

func bodies(t *testing.T, url, queue string) {
	long, binary := strings.Repeat("größer ", 20000), bytes.Repeat([]byte{0, 0xff, 0xc0}, 50000)
	c := connect(t, url, autoAck).consume(queue)
	for _, compressed := range []bool{false, true} {
		s := connect(t, url, autoAck, fmt.Sprint("jms.useCompression=", compressed))
		roundTrip := func(kind, setter string, args ...any) object {
			m := s.get("create" + kind + "Message")
			m.call(setter, args...)
			s.post(queue, m)
			return c.next()
		}
		roundTrip("Text", "setText", long).is(long, "getText")
		roundTrip("Text", "setText", nil).is(nil, "getText")
		same(t, "the bytes", agent(t).call("body", roundTrip("Bytes", "writeBytes", binary)), binary)
		roundTrip("Map", "setBytes", "key", binary).is(binary, "getBytes", "key")
		roundTrip("Stream", "writeLong", int64(-1)).is(int64(-1), "readLong")
		roundTrip("Object", "setObject", long).is(long, "getObject")
		roundTrip("", "setJMSType", "empty").is("empty", "getJMSType")
	}
}

func redelivery(t *testing.T, url, queue string) {
	first := connect(t, url, clientAck)
	first.send(queue, "acknowledged", "seen", "prefetched")
	c := first.consume(queue)
	c.expect("acknowledged").call("acknowledge")
	c.expect("seen")
	first.disconnect()
	c = connect(t, url, autoAck).consume(queue)
	c.expect("seen").is(int32(2), "getIntProperty", "JMSXDeliveryCount")
	c.expect("prefetched").is(false, "getJMSRedelivered")
}

func acknowledgements(t *testing.T, url, queue string) {
	s := connect(t, url, individualAck)
	s.send(queue, "a", "b", "c")
	c := s.consume(queue)
	c.expect("a", "b").call("acknowledge")
	c.expect("c")
	s.disconnect()

	s = connect(t, url, clientAck)
	c = s.consume(queue)
	c.expect("a", "c")
	s.call("recover")
	c.expect("a", "c").call("acknowledge")
	s.disconnect()

	for _, mode := range []int{dupsOK, autoAck} {
		s = connect(t, url, mode, "jms.optimizeAcknowledge=true", "jms.prefetchPolicy.all=10")
		s.send(queue, numbered("m", 25)...)
		s.consume(queue).expect(numbered("m", 25)...)
		s.disconnect()
	}
	connect(t, url, autoAck).consume(queue).expectOnly()
}

func largeTransaction(t *testing.T, url, queue string) {
	s := connect(t, url, transacted, "jms.prefetchPolicy.all=2", "jms.redeliveryPolicy.initialRedeliveryDelay=0")
	s.send(queue, "rolled back")
	s.call("rollback")
	s.send(queue, numbered("m", 30)...)
	s.call("commit")
	c := s.consume(queue)
	c.expect(numbered("m", 30)...)
	s.call("rollback")
	c.expect(numbered("m", 30)...).is(true, "getJMSRedelivered")
	s.call("commit")
	s.disconnect()
	connect(t, url, autoAck).consume(queue).expectOnly()
}

func joinedBranch(t *testing.T, url, queue string) {
	first, second, xid := connectXA(t, url), connectXA(t, url), newXid(t)
	first.resource.is(true, "isSameRM", second.resource)
	c := connect(t, url, autoAck).consume(queue)
	first.inBranch(xid, noFlags, func() { first.send(queue, "first") })
	second.inBranch(xid, join, func() { second.send(queue, "second") })
	first.resource.is(int32(0), "prepare", xid)
	c.expectOnly()
	second.resource.call("commit", xid, false)
	c.expectSet("first", "second")
	second.resource.throws("XA code -4", "commit", xid, false)

	const readOnly = int32(3)
	empty := newXid(t)
	first.inBranch(empty, noFlags, func() {})
	first.resource.is(readOnly, "prepare", empty)
	same(t, "whether an empty branch is listed", first.inDoubt(empty), false)
}

func pulls(t *testing.T, url, queue string) {
	s := connect(t, url, autoAck, "jms.prefetchPolicy.all=0")
	c := s.consume(queue)
	c.is(nil, "receiveNoWait")
	c.expectOnly() // The credit of a pull that timed out must lapse.
	s.send(queue, "a", "b", "c")
	connect(t, url, autoAck, "jms.prefetchPolicy.all=0").consume(queue).expect("a")
	c.expectOnly("b", "c")
}

func selectors(t *testing.T, url, queue string) {
	s := connect(t, url, autoAck)
	s.sendWith(queue, properties{"size": int8(1), "name": "100%"}, "small")
	s.sendWith(queue, properties{"size": 9.5, "name": "1000"}, "large")
	s.send(queue, "unknown")
	for selector, want := range map[string][]string{
		"size > 5":                           {"large"},
		"NOT (size > 5)":                     {"small"},
		"size NOT BETWEEN 0 AND 5":           {"large"},
		"size > 5 OR name IS NULL":           {"large", "unknown"},
		"name LIKE '100!%' ESCAPE '!'":       {"small"},
		"name NOT IN ('1000')":               {"small"},
		"size * 2 = 19 AND JMSPriority = 4":  {"large"},
		"JMSDeliveryMode = 'NON_PERSISTENT'": nil,
	} {
		same(t, selector, s.browse(queue, selector), want)
	}
	s.choose(queue, "size > 5").expectOnly("large")
	s.consume(queue).expectOnly("small", "unknown")
}

func temporaryQueues(t *testing.T, url, _ string) {
	owner, other := connect(t, url, autoAck), connect(t, url, autoAck, "jms.watchTopicAdvisories=false")
	queue, topic := owner.get("createTemporaryQueue"), owner.get("createTemporaryTopic")
	for _, d := range []object{queue, topic} {
		c := owner.consume(d)
		other.send(d, "answer")
		c.expect("answer")
	}
	watcher := connect(t, url, autoAck)
	harness.Eventually(t, "the advisory of the queue", func() bool { return watcher.connection.call("isDeleted", queue) == false })
	owner.disconnect()
	harness.Eventually(t, "the advisory of its end", func() bool { return watcher.connection.call("isDeleted", queue) == true })
}

func durableSubscriptions(t *testing.T, url, name string) {
	topic, s := "topic://"+name, connect(t, url, autoAck, "jms.clientID="+name)
	rival := factory(t, url).get("createConnection")
	rival.finally("close")
	rival.throws("InvalidClientIDException", "setClientID", name)
	s.subscribe(topic, "kind = 'a'").call("close")
	s.sendWith(topic, properties{"kind": "b"}, "never matched")
	s.sendWith(topic, properties{"kind": "a"}, "kept")
	c := s.subscribe(topic, "kind = 'a'")
	c.expectOnly("kept")
	s.throws("JMSException", "unsubscribe", "kept")
	c.call("close")
	s.sendWith(topic, properties{"kind": "a"}, "for the old selector")
	c = s.subscribe(topic, "kind IS NOT NULL")
	s.sendWith(topic, properties{"kind": "b"}, "for the new one")
	c.expectOnly("for the new one")
	c.call("close")
	s.call("unsubscribe", "kept")
	s.throws("InvalidDestinationException", "unsubscribe", "kept")
}

// poison makes a consumer give up the next message of a queue.
func poison(t *testing.T, url, queue, body string) {
	t.Helper()
	s := connect(t, url, transacted, "jms.redeliveryPolicy.maximumRedeliveries=1", "jms.redeliveryPolicy.initialRedeliveryDelay=0")
	c := s.consume(queue)
	for range 2 {
		c.expect(body)
		s.call("rollback")
	}
	s.disconnect()
}

func deadLetters(t *testing.T, url, name string) {
	queue, s := "own."+name, connect(t, url, autoAck)
	dead := s.consume("dead." + queue)
	s.sendWith(queue, everyType, "poisoned")
	poison(t, url, queue, "poisoned")
	m := dead.expect("poisoned")
	m.get("getOriginalDestination").is(queue, "getPhysicalName")
	m.is(everyType["large"], "getObjectProperty", "large")
	m.is(true, "propertyExists", "dlqDeliveryFailureCause")

	s.producer.call("send", s.destination(queue), s.text("dropped", nil), transient, defaultPriority, quiet/3)
	s.producer.call("send", s.destination(queue), s.text("expired", nil), persistent, defaultPriority, quiet/3)
	time.Sleep(quiet)
	s.consume(queue).expectOnly()
	dead.expect("expired").is(int64(0), "getJMSExpiration")
	dead.expectOnly()
}

func priorities(t *testing.T, url, name string) {
	s := connect(t, url, autoAck)
	for queue, want := range map[string][]string{"ranked." + name: {"9", "4", "0"}, name: {"4", "0", "9"}} {
		for _, priority := range []int{4, 0, 9} {
			s.producer.call("send", s.destination(queue), s.text(fmt.Sprint(priority), nil), persistent, priority, int64(0))
		}
		s.consume(queue).expect(want...)
	}
}

func groups(t *testing.T, url, queue string) {
	first, second, group := connect(t, url, clientAck), connect(t, url, autoAck), properties{"JMSXGroupID": "g"}
	owner := first.consume(queue)
	second.sendWith(queue, group, "1")
	owner.expect("1").is(true, "getBooleanProperty", "JMSXGroupFirstForConsumer")
	heir := second.consume(queue)
	second.sendWith(queue, group, "2", "3", "4")
	owner.expect("2").call("acknowledge")
	heir.expectOnly()
	first.disconnect()
	heir.expectOnly("3", "4")
}

func exclusiveConsumers(t *testing.T, url, queue string) {
	first, second := connect(t, url, clientAck), connect(t, url, autoAck)
	active, standby := first.consume(queue+"?consumer.exclusive=true"), second.consume(queue+"?consumer.exclusive=true")
	second.send(queue, "1", "2", "3", "4")
	active.expect("1").call("acknowledge")
	active.expect("2")
	standby.expectOnly()
	first.disconnect()
	standby.expectOnly("2", "3", "4")
}

func wildcards(t *testing.T, url, name string) {
	s, other := connect(t, url, autoAck), connect(t, url, autoAck)
	for _, kind := range []string{"queue://", "topic://"} {
		c := s.consume(kind + name + ".*.eu.>")
		for _, rest := range []string{".a.eu.x", ".a.us.x", ".b.eu.x.y", ".eu.x"} {
			s.send(kind+name+rest, rest)
		}
		c.expectSet(".a.eu.x", ".b.eu.x.y")
	}
	topic := s.destination("topic://" + name)
	foreign := consumer{s.get("createConsumer", topic, nil, true)}
	s.send(topic, "local")
	other.send(topic, "foreign")
	foreign.expectOnly("foreign")
}

func virtualDestinations(t *testing.T, url, name string) {
	s := connect(t, url, autoAck)
	subscriber, worker := s.consume("topic://VirtualTopic."+name), s.consume("Consumer.A.VirtualTopic."+name)
	s.consume("Consumer.B.VirtualTopic." + name).call("close")
	s.send(name+",topic://VirtualTopic."+name, "copied")
	for _, c := range []consumer{subscriber, worker, s.consume("Consumer.B.VirtualTopic." + name), s.consume(name)} {
		c.expectOnly("copied")
	}
	s.sendWith("orders", properties{"total": 5}, "small")
	s.sendWith("orders", properties{"total": 500}, "large")
	s.consume("orders.all").expect("small", "large")
	s.consume("orders.large").expectOnly("large")
	same(t, "what the composite queue kept", s.browse("orders", ""), []string(nil))
}

func repeats(t *testing.T, url, queue string) {
	const delay = time.Second
	s, began := connect(t, url, autoAck), time.Now()
	c := s.consume(queue)
	s.sendWith(queue, properties{"AMQ_SCHEDULED_DELAY": delay, "AMQ_SCHEDULED_PERIOD": int64(100), "AMQ_SCHEDULED_REPEAT": 2}, "tick")
	c.expect("tick")
	if waited := time.Since(began); waited < delay/2 { // ActiveMQ rounds its start down.
		t.Errorf("it came after %v, with a delay of %v", waited, delay)
	}
	c.expectOnly("tick", "tick")
}

// fill sends 32 KiB messages until one send has to wait, and returns that with the bodies of all.
func fill(s session, queue string, most int) (blocked *pending, sent []string) {
	s.t.Helper()
	for _, body := range numbered(strings.Repeat("x", 32<<10), most) {
		sent = append(sent, body)
		p := s.producer.begin("send", s.destination(queue), s.text(body, nil))
		if _, err := p.within(2 * time.Second); errors.Is(err, errStillRunning) {
			return &p, sent
		} else if err != nil {
			s.t.Fatal(err)
		}
	}
	return nil, sent
}

func flowControl(t *testing.T, url, name string) {
	s := connect(t, url, autoAck)
	blocked, sent := fill(s, "small."+name, 40)
	if blocked == nil {
		t.Fatal("a queue of 256 KiB took 40 messages of 32 KiB")
	}
	sameConnection := open(s.connection, autoAck)
	large := numbered(strings.Repeat("x", 32<<10), 40)
	sameConnection.send("paged."+name, large...)
	sameConnection.consume("paged." + name).expect(large...)
	sameConnection.consume("small." + name).expectOnly(sent...)
	blocked.wait()
}

func advisories(t *testing.T, url, queue string) {
	s := connect(t, url, autoAck)
	first := s.consume(queue)
	watcher := connect(t, url, autoAck).consume("topic://ActiveMQ.Advisory.Consumer.Queue." + queue)
	watcher.next().get("getDataStructure").get("getDestination").is(queue, "getPhysicalName")
	s.consume(queue)
	watcher.next().is(int32(2), "getIntProperty", "consumerCount")
	first.call("close")
	watcher.next().is(int32(1), "getIntProperty", "consumerCount")

	source := s.connection.get("getDestinationSource")
	harness.Eventually(t, "the queue to be listed", func() bool {
		return source.get("getQueues").call("contains", s.destination(queue)) == true
	})
}
