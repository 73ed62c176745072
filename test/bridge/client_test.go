package bridge_test

import (
	"bufio"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/test/harness"
)

// client speaks STOMP, which both brokers do. No body here holds a NUL.
type client struct {
	t        *testing.T
	socket   net.Conn
	messages chan frame
	answers  chan frame
}

type frame struct {
	command, body string
	headers       map[string]string
}

func connect(t *testing.T, address string, headers ...string) *client {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	must(t, err)
	const backlog = 20_000
	c := &client{t: t, socket: socket, messages: make(chan frame, backlog), answers: make(chan frame, backlog)}
	t.Cleanup(func() { _ = socket.Close() })
	go c.read()
	c.write("CONNECT", "", append(headers, "accept-version:1.2", "host:/", "login:guest", "passcode:guest")...)
	c.await(1)
	return c
}

func (c *client) read() {
	defer close(c.answers)
	for in := bufio.NewReader(c.socket); ; {
		text, err := in.ReadString(0)
		if err != nil {
			return
		}
		head, body, _ := strings.Cut(strings.Trim(text, "\n\x00"), "\n\n")
		lines := strings.Split(head, "\n")
		f := frame{command: lines[0], body: body, headers: map[string]string{}}
		for _, line := range lines[1:] {
			name, value, _ := strings.Cut(line, ":")
			f.headers[name] = value // Still escaped, and so fit to send back.
		}
		if f.command == "MESSAGE" {
			c.messages <- f
		} else {
			c.answers <- f
		}
	}
}

func (c *client) write(command, body string, headers ...string) {
	c.t.Helper()
	_, err := fmt.Fprintf(c.socket, "%s\n%s\n\n%s\x00", command, strings.Join(headers, "\n"), body)
	must(c.t, err)
}

func (c *client) await(answers int) {
	c.t.Helper()
	for range answers {
		select {
		case f := <-c.answers:
			if f.command != "RECEIPT" && f.command != "CONNECTED" {
				c.t.Fatalf("the broker answered %+v", f)
			}
		case <-time.After(harness.Patience):
			c.t.Fatal("the broker did not answer")
		}
	}
}

func (c *client) call(command, body string, headers ...string) {
	c.t.Helper()
	c.write(command, body, append(headers, "receipt:r")...)
	c.await(1)
}

func (c *client) subscribe(destination string, headers ...string) *client {
	c.t.Helper()
	c.call("SUBSCRIBE", "", append(headers, "id:"+destination, "destination:"+destination)...)
	return c
}

func (c *client) leave() {
	c.t.Helper()
	c.call("DISCONNECT", "")
}

// send publishes persistent messages numbered from first, and waits until they are stored.
func (c *client) send(destination string, first, count int, headers ...string) {
	c.t.Helper()
	for n := first; n < first+count; n++ {
		c.write("SEND", strconv.Itoa(n), append(headers, "destination:"+destination, "persistent:true", "receipt:r", "parity:"+parity(n))...)
	}
	c.await(count)
}

func parity(n int) string { return [...]string{"even", "odd"}[n%2] }

const probe = "probe"

// next returns the next message that is not a probe.
func (c *client) next() frame {
	c.t.Helper()
	for deadline := time.After(harness.Patience); ; {
		select {
		case f := <-c.messages:
			if f.body != probe {
				return f
			}
		case <-deadline:
			c.t.Fatal("no message came")
		}
	}
}

// reach sends probes until one arrives at subscriber, whose demand has then crossed.
func (c *client) reach(subscriber *client, topic string) {
	c.t.Helper()
	harness.Eventually(c.t, "the demand for "+topic, func() bool {
		c.call("SEND", probe, "destination:"+topic, "parity:even")
		select {
		case f := <-subscriber.messages:
			if f.body != probe {
				c.t.Fatalf("got %q before any probe", f.body)
			}
			return true
		case <-time.After(50 * time.Millisecond):
			return false
		}
	})
}

// expect reads until it has seen each number from first, and returns how many messages were repeats.
func (c *client) expect(first, count int) (repeats int) {
	c.t.Helper()
	for seen := map[int]bool{}; len(seen) < count; {
		f := c.next()
		if id := f.headers["ack"]; id != "" {
			c.write("ACK", "", "id:"+id)
		}
		if n, err := strconv.Atoi(f.body); err != nil || n < first || n >= first+count || seen[n] {
			repeats++
		} else {
			seen[n] = true
		}
	}
	return repeats
}

// expectOnce is expect, for when nothing may repeat, even a little later.
func (c *client) expectOnce(first, count int) {
	c.t.Helper()
	if repeats := c.expect(first, count); repeats > 0 {
		c.t.Errorf("%d of %d messages were repeated", repeats, count)
	}
	c.expectNothing()
}

func (c *client) expectNothing() {
	c.t.Helper()
	for quiet := time.After(200 * time.Millisecond); ; {
		select {
		case f := <-c.messages:
			if f.body != probe {
				c.t.Fatalf("an extra message came: %+v", f)
			}
		case <-quiet:
			return
		}
	}
}
