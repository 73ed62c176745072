//go:build !linux

package harness

import "os/exec"

// dieWithParent does nothing, because only Linux offers it.
func dieWithParent(*exec.Cmd) {}
