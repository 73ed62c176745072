package demo

import "syscall"

// dieWithParent has the kernel end a broker even if the demo itself is killed.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
