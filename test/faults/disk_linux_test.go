//go:build interop

package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const diskSize = "size=384m"

// mountDisk gives a machine a disk of its own, and returns the place for its data.
func (l *lab) mountDisk(n *node) (dataDir string) {
	n.disk = filepath.Join(l.dir, "disk-"+n.host)
	l.must(os.Mkdir(n.disk, 0o700))
	l.must(syscall.Mount("tmpfs", n.disk, "tmpfs", 0, diskSize))
	l.t.Cleanup(func() {
		if l.t.Failed() {
			l.must(os.CopyFS(n.disk+"-kept", os.DirFS(n.DataDir)))
		}
		l.must(syscall.Unmount(n.disk, syscall.MNT_DETACH))
	})
	return filepath.Join(n.disk, "data")
}

const diskComplaint = "store cannot take more messages"

// fillDisk shrinks a disk to what is in use. To the broker that is as if another program had taken the rest.
func (r *run) fillDisk(f *fault) func() {
	if !r.aim(f, 1, awake) {
		return nil
	}
	n := f.victims[0]
	complaints := func() int {
		log := n.Log()
		return strings.Count(log, diskComplaint) + strings.Count(log, syscall.ENOSPC.Error())
	}
	earlier := complaints()
	r.await(func() error { // It is refused if the broker has just taken more.
		var disk syscall.Statfs_t
		r.must(syscall.Statfs(n.disk, &disk))
		return syscall.Mount("", n.disk, "", syscall.MS_REMOUNT, fmt.Sprint("nr_blocks=", disk.Blocks-disk.Bfree))
	})
	return func() {
		r.await(func() error {
			if complaints() == earlier {
				return fmt.Errorf("%s has not noticed its full disk", n.Name)
			}
			return nil
		})
		r.must(syscall.Mount("", n.disk, "", syscall.MS_REMOUNT, diskSize))
		// Or the next fault of this kind could not be told from this one. A store that was reopened says nothing.
		r.within(2*time.Second, func() bool {
			log := n.Log()
			return strings.LastIndex(log, "store takes messages again") > strings.LastIndex(log, diskComplaint)
		})
	}
}
