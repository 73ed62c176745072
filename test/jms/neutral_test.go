//go:build interop

package jms

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/test/harness"
)

func TestAMessageSentOnAnyProtocolIsReadOnAnyOther(t *testing.T) {
	t.Parallel()
	near, far := pair(t)
	for place, readersBroker := range map[string]broker{"on one broker": near, "across a link": far} {
		for from, newWriter := range parties {
			for to, newReader := range parties {
				t.Run(fmt.Sprintf("%s/%s to %s", place, from, to), func(t *testing.T) {
					c := conversation{t, from, to, newWriter(t, near), newReader(t, readersBroker), unique("q")}
					topic := unique("topic://a.")
					c.reader.listen(c.queue)
					c.reader.listen(topic)
					spread(readersBroker, near)
					c.bodies(c.queue)
					c.bodies(topic)
					c.typedProperties()
					c.awkwardText()
					c.expiry()
					c.reply()
				})
			}
		}
	}
}

type conversation struct {
	t              *testing.T
	from, to       string // Protocols.
	writer, reader party
	queue          string
}

func (c conversation) pass(l letter) letter {
	c.t.Helper()
	c.writer.send(c.queue, l)
	got := c.reader.next()
	same(c.t, "the body", got.body, l.body)
	return got
}

func (c conversation) bodies(destination string) {
	for _, l := range []letter{{body: "größer 🧵\n"}, {body: "\x00\xff\xc0\x80", binary: true}, {binary: true}} {
		c.writer.send(destination, l)
		got := c.reader.next()
		same(c.t, "the body", got.body, l.body)
		same(c.t, fmt.Sprintf("whether %q is binary", l.body), got.binary, l.binary)
	}
}

func (c conversation) typedProperties() {
	got := c.pass(letter{body: "typed", headers: everyType, correlation: "order:7"})
	same(c.t, "the correlation id", got.correlation, "order:7")
	for name, want := range everyType {
		if c.from == "stomp" || c.to == "stomp" { // It has only text.
			want = fmt.Sprint(want)
		}
		same(c.t, name, got.headers[name], want)
	}
}

func (c conversation) awkwardText() {
	texts := properties{"lines": "a\nforged:yes\r\n\nb", "colons": `:a:\c\\n`, "spaces": " a ", "odd:name\n": "x"}
	if c.from != "stomp" { // It cannot write one.
		texts["nul"] = "a\x00MESSAGE\nforged:yes"
	}
	got := c.pass(letter{body: "awkward", headers: texts, correlation: "a\nforged:yes"})
	same(c.t, "the correlation id", got.correlation, "a\nforged:yes")
	same(c.t, "the forged header", got.headers["forged"], nil)
	for name, want := range texts {
		text, _ := got.headers[name].(string)
		// STOMP has no way to write a NUL, and the Java client of 5.17 misreads the one that it wrote.
		if name == "nul" && c.to != "amqp" {
			text = strings.ReplaceAll(strings.ReplaceAll(text, "\uFFFD\uFFFD", "\x00"), "\uFFFD", "\x00")
		}
		same(c.t, fmt.Sprintf("header %q", name), text, want)
	}
}

func (c conversation) expiry() {
	same(c.t, "the lifetime of a message without one", c.pass(letter{body: "lasting"}).lifetime, time.Duration(0))
	if left := c.pass(letter{body: "mortal", lifetime: time.Hour}).lifetime; left > time.Hour || left < time.Hour-harness.Patience {
		c.t.Errorf("%v is left of an hour", left)
	}
	const brief = 50 * time.Millisecond
	unread := unique("q")
	c.writer.send(unread, letter{body: "expired", lifetime: brief})
	c.writer.send(unread, letter{body: "alive"})
	time.Sleep(2 * brief)
	c.reader.listen(unread)
	same(c.t, "the first body", c.reader.next().body, "alive")
}

func (c conversation) reply() {
	request := c.pass(letter{body: "question", correlation: "42", asks: true})
	c.reader.send(request.replyTo, letter{body: "answer", correlation: request.correlation})
	got := c.writer.nextReply()
	same(c.t, "the reply", got.body+got.correlation, "answer42")
}
