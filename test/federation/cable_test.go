package federation_test

import (
	"net"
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
			go c.carry(far, near)
			go c.carry(near, far)
		}
	}()
	return c
}

func (c *cable) carry(to, from net.Conn) {
	type piece struct {
		bytes []byte
		due   time.Time
	}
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
	defer close(pieces)
	for buf := make([]byte, 64<<10); ; {
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		pieces <- piece{append([]byte(nil), buf[:n]...), time.Now().Add(time.Duration(c.delay.Load()))}
	}
}

func (c *cable) cut() {
	c.cuts.Add(1)
	c.Cut()
}

// unplug cuts the cable until mend.
func (c *cable) unplug() {
	c.Behave(harness.HangUp)
	c.cut()
}

func (c *cable) mend() { c.Behave(harness.Forward) }
