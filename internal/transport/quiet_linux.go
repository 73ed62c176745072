//go:build !race

package transport

import (
	"syscall"
	"unsafe"
)

// An ordinary system call wakes the runtime's monitor thread, which then polls
// every 20 µs in case the call blocks. These are for sockets that never do.

func readQuietly(fd int, b []byte) (int, error) { return transfer(syscall.SYS_READ, fd, b) }

func writeQuietly(fd int, b []byte) (int, error) { return transfer(syscall.SYS_WRITE, fd, b) }

func transfer(call uintptr, fd int, b []byte) (int, error) {
	n, _, errno := syscall.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)))
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
