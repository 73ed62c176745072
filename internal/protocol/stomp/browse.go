package stomp

import (
	"context"
	"errors"
	"fmt"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/chans"
	"github.com/weftmq/weft/internal/protocol/stomp/wire"
	"github.com/weftmq/weft/internal/selector"
)

const browsedAtOnce = 32

// browser sends a queue's messages from a goroutine of its own, as fast as the client reads.
type browser struct {
	room   chans.Signal
	cancel context.CancelFunc
	done   chan struct{}
}

func (c *conn) browse(sub *subscription, to target, sel *selector.Selector) (start func(), err error) {
	c.mu.Lock()
	running := len(c.browsers)
	c.mu.Unlock()
	var source interface{ Next(int) []broker.Delivery }
	switch {
	case running >= MaxBrowsers:
		err = fmt.Errorf("a connection may run at most %d browsers at a time", MaxBrowsers)
	case to.exchange != "":
		err = errors.New("only a queue can be browsed")
	case to.literal:
		source, err = c.client.Browse(to.key, sel)
	default:
		source, err = c.destinations.Browse(to.address, sel)
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(c.Ctx)
	b := &browser{room: chans.NewSignal(), cancel: cancel, done: make(chan struct{})}
	sub.browser = b
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.browsers == nil {
		c.browsers = map[*subscription]struct{}{}
	}
	c.browsers[sub] = struct{}{}
	return func() {
		c.helpers.Go(func() {
			defer close(b.done)
			defer cancel()
			finished := c.sendBrowsed(ctx, sub, source.Next)
			c.mu.Lock()
			delete(c.browsers, sub)
			c.mu.Unlock()
			if finished {
				c.endBrowsing(sub)
			}
		})
	}, nil
}

func (c *conn) sendBrowsed(ctx context.Context, sub *subscription, next func(int) []broker.Delivery) (finished bool) {
	for ctx.Err() == nil {
		found := next(browsedAtOnce)
		for _, d := range found {
			for c.Out.Full() {
				c.Out.Flush()
				select {
				case <-sub.browser.room:
				case <-ctx.Done():
					return false
				}
			}
			c.deliver(sub, "", &d)
		}
		if c.Out.Flush(); len(found) == 0 {
			return true
		}
	}
	return false
}

func (c *conn) endBrowsing(sub *subscription) {
	buf := wire.AppendCommand(nil, wire.Message)
	if sub.hasID {
		buf = wire.AppendHeader(buf, c.version, subscriptionHeader, sub.id)
	}
	buf = wire.AppendHeader(buf, c.version, destinationHeader, sub.destination)
	buf = wire.AppendHeader(buf, c.version, messageIDHeader, "0")
	c.Out.Send(wire.AppendBody(wire.AppendHeader(buf, c.version, browserHeader, "end"), ""))
}

func (b *browser) stop() {
	b.cancel()
	<-b.done
}

func (c *conn) wakeBrowsers() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for sub := range c.browsers {
		sub.browser.room.Raise()
	}
}
