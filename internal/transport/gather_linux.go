package transport

import (
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// canGather is false on old kernels, which do not wake a reader when its low-water mark is lowered.
var canGather = sync.OnceValue(func() bool {
	var system unix.Utsname
	var major int
	if unix.Uname(&system) != nil {
		return false
	}
	_, err := fmt.Sscanf(unix.ByteSliceToString(system.Release[:]), "%d", &major)
	return err == nil && major >= 5
})

// gatherer has the kernel keep a socket quiet until it holds enough, by SO_RCVLOWAT.
// A sleep would not do: each arrival would still wake the runtime's poller.
type gatherer struct {
	timer *time.Timer
	mu    sync.Mutex
	mark  atomic.Int64 // The socket's low-water mark, or zero for the usual one. Set under mu.
}

// hold reports whether the reader should wait for the socket before it reads. The
// wait ends once want bytes are there, or after gatherLimit.
func (g *gatherer) hold(raw syscall.RawConn, fd, want int) bool {
	if want == 0 || !canGather() {
		if g.mark.Load() != 0 {
			g.timer.Stop()
			g.setMark(fd, 0)
		}
		return false
	}
	g.setMark(fd, want)
	if g.timer == nil {
		g.timer = time.AfterFunc(gatherLimit, func() {
			_ = raw.Control(func(fd uintptr) { g.setMark(int(fd), 0) }) // It fails only once the socket is closed.
		})
	} else {
		g.timer.Reset(gatherLimit)
	}
	return !readable(fd)
}

func (g *gatherer) setMark(fd, bytes int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.mark.Load() != int64(bytes) && setLowWater(fd, max(bytes, 1)) {
		g.mark.Store(int64(bytes))
	}
}

// These two calls are raw for the reason that readQuietly is.

func setLowWater(fd, bytes int) (ok bool) {
	value := int32(bytes)
	_, _, errno := unix.RawSyscall6(unix.SYS_SETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_RCVLOWAT, uintptr(unsafe.Pointer(&value)), unsafe.Sizeof(value), 0)
	return errno == 0
}

// readable heeds the low-water mark, as a read does not. It is true after an error, for the read to report.
func readable(fd int) bool {
	socket, noWait := unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}, unix.Timespec{}
	n, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&socket)), 1, uintptr(unsafe.Pointer(&noWait)), 0, 0, 0)
	return n > 0 || errno != 0
}
