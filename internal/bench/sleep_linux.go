package bench

import (
	"syscall"
	"time"
)

// napPrecisely sleeps for about d, or less if a signal comes. An idle Go
// program's timers wait in epoll, in whole milliseconds, which would turn a
// steady rate into bursts.
func napPrecisely(d time.Duration) {
	span := syscall.NsecToTimespec(int64(d))
	_ = syscall.Nanosleep(&span, nil)
}
