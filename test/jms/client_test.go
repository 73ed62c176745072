//go:build interop

package jms

import (
	"crypto/rand"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/testkit"
	"github.com/weftmq/weft/test/harness"
)

// The modes of a session.
const (
	transacted = iota
	autoAck
	clientAck
	dupsOK
	individualAck
)

// The delivery modes.
const (
	transient  = 1
	persistent = 2
)

const defaultPriority = 4

// quiet is how long a test watches for something that must not happen.
const quiet = 300 * time.Millisecond

type properties = map[string]any

var must = testkit.Must

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s is %.2000s, want %.2000s", what, fmt.Sprintf("%T %#[1]v", got), fmt.Sprintf("%T %#[1]v", want))
	}
}

func unique(prefix string) string { return prefix + rand.Text() }

// numbered returns n bodies, which sort in their order.
func numbered(prefix string, n int) (bodies []string) {
	for i := range n {
		bodies = append(bodies, fmt.Sprintf("%s%05d", prefix, i))
	}
	return bodies
}

// withOptions adds to a URL. The client's own filter for duplicates is turned off, as it would hide the broker's.
func withOptions(url string, options ...string) string {
	return url + "?" + strings.Join(append(options, "jms.checkForDuplicates=false"), "&")
}

func factory(t *testing.T, url string, options ...string) object {
	t.Helper()
	return class(t, "org.apache.activemq.ActiveMQConnectionFactory").get("new", withOptions(url, options...))
}

func failover(urls ...string) string { return "failover:(" + strings.Join(urls, ",") + ")" }

// session is a JMS session, with a connection of its own and a producer for any destination.
type session struct {
	object
	connection, producer object
}

func connect(t *testing.T, url string, mode int, options ...string) session {
	t.Helper()
	return open(factory(t, url, options...).get("createConnection"), mode)
}

func open(connection object, mode int) session {
	connection.t.Helper()
	connection.finally("close")
	connection.call("start")
	s := connection.get("createSession", mode == transacted, mode)
	return session{s, connection, s.get("createProducer", nil)}
}

func (s session) disconnect() {
	s.t.Helper()
	s.connection.call("close")
}

// destination takes a queue's name, "topic://NAME", or a destination that Java returned.
func (s session) destination(to any) object {
	s.t.Helper()
	if d, ok := to.(object); ok {
		return d
	}
	const queueByDefault = int8(1)
	return class(s.t, "org.apache.activemq.command.ActiveMQDestination").get("createDestination", to, queueByDefault)
}

func (s session) text(body string, p properties) object {
	s.t.Helper()
	m := s.get("createTextMessage", body)
	for name, value := range p {
		m.call("setObjectProperty", name, value)
	}
	return m
}

// post sends one message as persistent.
func (s session) post(to any, m object) {
	s.t.Helper()
	s.producer.call("send", s.destination(to), m)
}

func (s session) send(to any, bodies ...string) {
	s.t.Helper()
	s.sendWith(to, nil, bodies...)
}

func (s session) sendWith(to any, p properties, bodies ...string) {
	s.t.Helper()
	d := s.destination(to)
	for _, body := range bodies {
		s.post(d, s.text(body, p))
	}
}

func (s session) consume(from any) consumer {
	s.t.Helper()
	return s.choose(from, "")
}

func (s session) choose(from any, selector string) consumer {
	s.t.Helper()
	return consumer{s.get("createConsumer", s.destination(from), selector)}
}

// subscribe opens the connection's durable subscription "kept".
func (s session) subscribe(topic, selector string) consumer {
	s.t.Helper()
	return consumer{s.get("createDurableSubscriber", s.destination(topic), "kept", selector, false)}
}

func (s session) browse(queue, selector string) (bodies []string) {
	s.t.Helper()
	browser := s.get("createBrowser", s.destination(queue), selector)
	for _, m := range agent(s.t).call("list", browser.get("getEnumeration")).([]any) {
		bodies = append(bodies, textOf(m.(object)))
	}
	browser.call("close")
	return bodies
}

func textOf(m object) string {
	m.t.Helper()
	text, _ := m.call("getText").(string)
	return text
}

type consumer struct{ object }

func (c consumer) poll(wait time.Duration) (m object, ok bool) {
	c.t.Helper()
	m, ok = c.call("receive", wait).(object)
	return m, ok
}

func (c consumer) next() object {
	c.t.Helper()
	m, ok := c.poll(harness.Patience)
	if !ok {
		c.t.Fatalf("no message came in %v", harness.Patience)
	}
	return m
}

// expect checks the next messages, and returns the last.
func (c consumer) expect(bodies ...string) (last object) {
	c.t.Helper()
	for i, body := range bodies {
		var ok bool
		if last, ok = c.poll(harness.Patience); !ok {
			c.t.Fatalf("%d of %d messages came, and then not %.80q", i, len(bodies), body)
		}
		same(c.t, fmt.Sprint("message ", i), textOf(last), body)
	}
	return last
}

// expectOnly checks that these messages come in this order, and no more.
func (c consumer) expectOnly(bodies ...string) {
	c.t.Helper()
	c.expect(bodies...)
	if m, ok := c.poll(quiet); ok {
		c.t.Fatalf("after %d messages came one more: %.80q", len(bodies), textOf(m))
	}
}

// expectSet checks that these messages come once each in any order, and no more.
func (c consumer) expectSet(bodies ...string) {
	c.t.Helper()
	var got []string
	for range bodies {
		m, ok := c.poll(harness.Patience)
		if !ok {
			c.t.Fatalf("only %d of %d messages came", len(got), len(bodies))
		}
		got = append(got, textOf(m))
	}
	same(c.t, "what came", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(bodies)))
	c.expectOnly()
}

// The flags of javax.transaction.xa.XAResource.
const (
	noFlags = 0
	join    = 0x00200000
	scanAll = 0x01800000
	success = 0x04000000
)

// xaSession is a session whose work belongs to the branch that its resource has started.
type xaSession struct {
	session
	resource object
}

func connectXA(t *testing.T, url string) xaSession {
	t.Helper()
	connection := class(t, "org.apache.activemq.ActiveMQXAConnectionFactory").get("new", withOptions(url)).get("createXAConnection")
	connection.finally("close")
	connection.call("start")
	s := connection.get("createXASession")
	return xaSession{session{s, connection, s.get("createProducer", nil)}, s.get("getXAResource")}
}

// newXid returns a branch whose ids are not text.
func newXid(t *testing.T) object {
	t.Helper()
	xid := class(t, "org.apache.activemq.command.XATransactionId").get("new")
	xid.call("setFormatId", 4660)
	xid.call("setGlobalTransactionId", []byte(unique("\x00\xff:")))
	xid.call("setBranchQualifier", []byte{0, 1, 0xfe})
	return xid
}

func (s xaSession) inBranch(xid object, flags int, work func()) {
	s.t.Helper()
	s.resource.call("start", xid, flags)
	work()
	s.resource.call("end", xid, success)
}

// inDoubt reports whether the broker lists a branch as prepared.
func (s xaSession) inDoubt(xid object) bool {
	s.t.Helper()
	return slices.ContainsFunc(s.resource.call("recover", scanAll).([]any), func(listed any) bool { return xid.call("equals", listed) == true })
}
