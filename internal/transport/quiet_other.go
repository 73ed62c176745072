//go:build unix && (!linux || race)

package transport

import "syscall"

// Only Linux has stable raw system calls, and the race detector sees only ordinary ones.

func readQuietly(fd int, b []byte) (int, error) { return syscall.Read(fd, b) }

func writeQuietly(fd int, b []byte) (int, error) { return syscall.Write(fd, b) }
