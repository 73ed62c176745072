//go:build unix && !linux

package transport

import "syscall"

// gatherer never holds a reader back on this system.
type gatherer struct{}

func (*gatherer) hold(syscall.RawConn, int, int) bool { return false }
