package harness

import (
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Manner is how a proxy treats a new connection.
type Manner int32

// The manners.
const (
	Forward Manner = iota
	HangUp
	StaySilent
)

// Proxy stands in a connection, so that a test can damage it.
type Proxy struct {
	listener net.Listener
	target   string
	manner   atomic.Int32
	Accepted atomic.Int32
	// Bytes counts what has been passed on, both ways.
	Bytes atomic.Int64
	// DropAnswers discards what the target sends.
	DropAnswers atomic.Bool

	mu      sync.Mutex
	sockets []net.Conn
}

// NewProxy listens until the test ends.
func NewProxy(t *testing.T, target string, m Manner) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{listener: listener, target: target}
	p.Behave(m)
	t.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
	})
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			p.serve(socket)
			p.Accepted.Add(1)
		}
	}()
	return p
}

// Link returns the part of weft.toml that dials through the proxy.
func (p *Proxy) Link() string {
	return fmt.Sprintf("[[link]]\nto = %q\nuser = 'guest'\npassword = 'guest'\n", p.Address())
}

// Address returns the HOST:PORT to dial.
func (p *Proxy) Address() string { return p.listener.Addr().String() }

// Behave sets how new connections are treated.
func (p *Proxy) Behave(m Manner) { p.manner.Store(int32(m)) }

// Cut closes the connections that are open.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, socket := range p.sockets {
		_ = socket.Close()
	}
	p.sockets = nil
}

func (p *Proxy) serve(near net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sockets = append(p.sockets, near)
	switch Manner(p.manner.Load()) {
	case StaySilent:
	case HangUp:
		_ = near.Close()
	case Forward:
		far, err := net.Dial("tcp", p.target)
		if err != nil {
			_ = near.Close()
			return
		}
		p.sockets = append(p.sockets, far)
		go p.pump(far, near, new(atomic.Bool))
		go p.pump(near, far, &p.DropAnswers)
	}
}

func (p *Proxy) pump(to io.WriteCloser, from io.Reader, drop *atomic.Bool) {
	defer func() { _ = to.Close() }()
	buf := make([]byte, 32<<10)
	for {
		n, err := from.Read(buf)
		if err == nil && !drop.Load() {
			p.Bytes.Add(int64(n))
			_, err = to.Write(buf[:n])
		}
		if err != nil {
			return
		}
	}
}
