//go:build interop

package protocols

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/weftmq/weft/test/harness"
)

//go:embed testdata/Party.java
var javaSource string

func init() {
	java, python := &helper{listener: "openwire"}, &helper{listener: "stomp"}
	protocols = append(protocols,
		protocol{name: "openwire", dial: java.dial, typed: true, sends: unbounded, takes: unbounded},
		protocol{name: "stomp", dial: python.dial, lacksNUL: true, sends: 64 << 10, takes: unbounded})
	helpers = append(helpers, func(t *testing.T) {
		jvm, err := harness.StartJava(t.TempDir(), "Party", javaSource, "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
		must(t, err)
		t.Cleanup(jvm.Kill)
		java.attach(jvm.In, jvm.Out)
	}, func(t *testing.T) {
		command := exec.CommandContext(t.Context(), "/usr/bin/python3", "testdata/party.py")
		command.Stderr = os.Stderr
		in, err := command.StdinPipe()
		must(t, err)
		out, err := command.StdoutPipe()
		must(t, err)
		must(t, command.Start())
		t.Cleanup(func() { _ = command.Wait() })
		python.attach(in, out)
	})
}

// helper is a process that holds clients. It takes a line of JSON for each call, and
// writes one for each answer and each message. A client makes one call at a time.
type helper struct {
	listener string

	mu      sync.Mutex
	calls   *json.Encoder
	clients sync.Map // By name.
}

type line struct {
	Client, Call, Address, Error string
	Note                         *note
}

func (h *helper) attach(in io.Writer, out io.Reader) {
	h.calls = json.NewEncoder(in)
	go func() {
		for lines := json.NewDecoder(out); ; {
			var l line
			if lines.Decode(&l) != nil {
				return
			}
			if c, _ := h.clients.Load(l.Client); l.Note != nil {
				c.(*helped).arrivals <- *l.Note
			} else {
				c.(*helped).answers <- l
			}
		}
	}()
}

type helped struct {
	helper   *helper
	name     string
	answers  chan line
	arrivals chan<- note
}

func (h *helper) dial(t *testing.T, w *harness.Weft, arrivals chan<- note) (client, error) {
	c := &helped{h, unique("client"), make(chan line, 2), arrivals}
	h.clients.Store(c.name, c)
	t.Cleanup(func() { _, _ = c.call("close", "", nil) })
	_, err := c.call("dial", w.Address(h.listener), nil)
	return c, err
}

func (c *helped) call(name, address string, n *note) (string, error) {
	c.helper.mu.Lock()
	err := c.helper.calls.Encode(line{Client: c.name, Call: name, Address: address, Note: n})
	if c.helper.mu.Unlock(); err != nil {
		return "", err
	}
	select {
	case answer := <-c.answers:
		if answer.Error != "" {
			return "", errors.New(answer.Error)
		}
		return answer.Address, nil
	case <-time.After(harness.Patience):
		return "", fmt.Errorf("%s has not returned", name)
	}
}

func (c *helped) subscribe(topic string) error {
	_, err := c.call("subscribe", topic, nil)
	return err
}

func (c *helped) listen() (string, error) { return c.call("listen", "", nil) }

func (c *helped) publish(topic string, n note) error {
	_, err := c.call("publish", topic, &n)
	return err
}

func (c *helped) reply(to string, n note) error {
	_, err := c.call("reply", to, &n)
	return err
}
