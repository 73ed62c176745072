package federation_test

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weftmq/weft/test/harness"
)

// cable is a proxy with a delay. A cut loses what is on its way.
type cable struct {
	*harness.Proxy
	delay atomic.Int64 // Each way, in nanoseconds.
	cuts  atomic.Int32
	// deaf keeps from the target all that open connections send, even their end, until cut.
	deaf atomic.Bool

	mu     sync.Mutex
	unseen []chan piece
}

type piece struct {
	bytes []byte
	due   time.Time
}

func newCable(t *testing.T, target string) *cable {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	c := &cable{Proxy: harness.NewProxy(t, listener.Addr().String(), harness.Forward)}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", target)
			if err != nil {
				_ = near.Close()
				continue
			}
			go c.carry(far, near, true)
			go c.carry(near, far, false)
		}
	}()
	return c
}

func (c *cable) carry(to, from net.Conn, toTarget bool) {
	pieces, cuts := make(chan piece, 4096), c.cuts.Load()
	go func() {
		defer func() { _ = to.Close() }()
		for p := range pieces {
			if time.Sleep(time.Until(p.due)); c.cuts.Load() == cuts {
				_, _ = to.Write(p.bytes) // The reader of that socket notices too.
			} else {
				_ = to.Close()
			}
		}
	}()
	for buf := make([]byte, 64<<10); ; {
		n, err := from.Read(buf)
		if toTarget && c.deaf.Load() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.unseen = append(c.unseen, pieces)
			return
		}
		if err != nil {
			close(pieces)
			return
		}
		pieces <- piece{append([]byte(nil), buf[:n]...), time.Now().Add(time.Duration(c.delay.Load()))}
	}
}

func (c *cable) cut() {
	c.cuts.Add(1)
	c.Cut()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, pieces := range c.unseen {
		close(pieces)
	}
	c.unseen = nil
}

// unplug cuts the cable until mend.
func (c *cable) unplug() {
	c.Behave(harness.HangUp)
	c.cut()
}

func (c *cable) mend() { c.Behave(harness.Forward) }
