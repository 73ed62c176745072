package transport

import (
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// watcher is an epoll instance, which the runtime's own poller watches in turn.
type watcher struct {
	fd      int
	file    *os.File
	stopped chan struct{}
}

func openWatcher(wake func(Ticket)) (*watcher, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	err = unix.SetNonblock(fd, true) // By which NewFile knows to poll it.
	w := &watcher{fd: fd, file: os.NewFile(uintptr(fd), "epoll"), stopped: make(chan struct{})}
	raw, rawErr := w.file.SyscallConn()
	if err = errors.Join(err, rawErr); err != nil {
		return nil, errors.Join(err, w.file.Close())
	}
	go func() {
		defer close(w.stopped)
		events := make([]unix.EpollEvent, 128)
		_ = raw.Read(func(uintptr) (done bool) { // It ends when the file is closed.
			for n := len(events); n == len(events); {
				n, _ = unix.EpollWait(fd, events, 0) // With no timeout, it is never interrupted.
				for i := range n {
					e := events[(i+1)%n] // The goroutine that is started last runs first, and the others in order.
					wake(Ticket(uint32(e.Pad))<<32 | Ticket(uint32(e.Fd)))
				}
			}
			return false
		})
	}()
	return w, nil
}

// watch asks for one event. The kernel forgets a socket when that is closed.
func (w *watcher) watch(socket *net.TCPConn, t Ticket) (watched bool) {
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // It fails only once the socket is closed.
			event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT, Fd: int32(t), Pad: int32(t >> 32)}
			watched = unix.EpollCtl(w.fd, unix.EPOLL_CTL_MOD, int(fd), &event) == nil || unix.EpollCtl(w.fd, unix.EPOLL_CTL_ADD, int(fd), &event) == nil
		})
	}
	return watched
}

func (w *watcher) close() {
	_ = w.file.Close() // Nothing was written to it.
	<-w.stopped
}
