//go:build interop

package protocols

import (
	"context"
	"testing"

	"github.com/weftmq/weft/test/foreign"
	"github.com/weftmq/weft/test/harness"
)

func init() {
	java, python := &helper{listener: "openwire"}, &helper{listener: "stomp"}
	protocols = append(protocols,
		protocol{name: "openwire", dial: java.dial, typed: true, sends: unbounded, takes: unbounded},
		protocol{name: "stomp", dial: python.dial, lacksNUL: true, sends: 64 << 10, takes: unbounded})
	helpers = append(helpers,
		func(t *testing.T) { java.process = foreign.StartJMS[note](t) },
		func(t *testing.T) { python.process = foreign.StartSTOMP[note](t) })
}

// helper is a process that holds clients.
type helper struct {
	listener string
	process  *foreign.Process[note]
}

type helped struct{ *foreign.Client[note] }

func (h *helper) dial(t *testing.T, w *harness.Weft, arrivals chan<- note) (client, error) {
	c := helped{h.process.NewClient(func(n note) { arrivals <- n }, func() {})}
	t.Cleanup(func() { _, _ = c.call("close", "", nil) })
	_, err := c.call("dial", w.Address(h.listener), nil)
	return c, err
}

func (c helped) call(method, address string, n *note) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	return c.Call(ctx, method, address, n)
}

func (c helped) subscribe(topic string) error {
	_, err := c.call("subscribe", topic, nil)
	return err
}

func (c helped) listen() (string, error) { return c.call("listen", "", nil) }

func (c helped) publish(topic string, n note) error {
	_, err := c.call("publish", topic, &n)
	return err
}

func (c helped) reply(to string, n note) error {
	_, err := c.call("reply", to, &n)
	return err
}
