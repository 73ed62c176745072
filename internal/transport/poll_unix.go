//go:build unix

package transport

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
)

// poller reads a TCP socket without holding a buffer while the socket is empty.
type poller struct {
	raw     syscall.RawConn
	attempt func(fd uintptr) (done bool)
	err     error
}

func (p *poller) fill(in *Inbound, r io.Reader) (polled bool, err error) {
	if p.raw == nil {
		socket, ok := r.(*net.TCPConn)
		if !ok {
			return false, nil
		}
		if p.raw, err = socket.SyscallConn(); err != nil {
			return true, err
		}
		p.attempt = func(fd uintptr) bool { return p.read(in, int(fd)) }
	}
	if err := p.raw.Read(p.attempt); err != nil {
		return true, err
	}
	return true, p.err
}

func (p *poller) read(in *Inbound, fd int) (done bool) {
	in.makeRoom()
	for {
		n, err := syscall.Read(fd, in.buf[in.end:])
		switch {
		case n > 0:
			in.end += n
		case err == nil:
			p.err = io.EOF
		case errors.Is(err, syscall.EAGAIN):
			in.park()
			return false
		case errors.Is(err, syscall.EINTR):
			continue
		default:
			p.err = os.NewSyscallError("read", err)
		}
		return true
	}
}
