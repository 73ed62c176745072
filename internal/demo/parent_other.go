//go:build !linux

package demo

import "syscall"

// dieWithParent has nothing to ask for here: the demo ends its brokers itself.
func dieWithParent() *syscall.SysProcAttr { return nil }
