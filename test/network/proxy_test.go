package network_test

import (
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// manner is how a proxy treats a new connection.
type manner int32

const (
	forward manner = iota
	hangUp
	staySilent
)

// proxy stands in a link, so that a test can damage it.
type proxy struct {
	listener net.Listener
	target   string
	manner   atomic.Int32
	accepted atomic.Int32
	// dropAnswers discards what the target sends.
	dropAnswers atomic.Bool

	mu      sync.Mutex
	sockets []net.Conn
}

func newProxy(t *testing.T, target string, m manner) *proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p := &proxy{listener: listener, target: target}
	p.behave(m)
	t.Cleanup(func() {
		_ = listener.Close()
		p.cut()
	})
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			p.serve(socket)
			p.accepted.Add(1)
		}
	}()
	return p
}

// link returns the part of weft.toml that dials through the proxy.
func (p *proxy) link() string {
	return fmt.Sprintf("[[link]]\nto = %q\nuser = 'guest'\npassword = 'guest'\n", p.listener.Addr())
}

func (p *proxy) behave(m manner) { p.manner.Store(int32(m)) }

// cut closes the connections that are open.
func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, socket := range p.sockets {
		_ = socket.Close()
	}
	p.sockets = nil
}

func (p *proxy) serve(near net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sockets = append(p.sockets, near)
	switch manner(p.manner.Load()) {
	case staySilent:
	case hangUp:
		_ = near.Close()
	case forward:
		far, err := net.Dial("tcp", p.target)
		if err != nil {
			_ = near.Close()
			return
		}
		p.sockets = append(p.sockets, far)
		go pump(far, near, new(atomic.Bool))
		go pump(near, far, &p.dropAnswers)
	}
}

func pump(to io.WriteCloser, from io.Reader, drop *atomic.Bool) {
	defer func() { _ = to.Close() }()
	buf := make([]byte, 32<<10)
	for {
		n, err := from.Read(buf)
		if err == nil && !drop.Load() {
			_, err = to.Write(buf[:n])
		}
		if err != nil {
			return
		}
	}
}
