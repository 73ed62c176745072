//go:build interop

package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// profiles is where each machine's broker serves them.
const profiles = "127.0.0.1:6060"

// The resources that must come back.
const (
	heapKiB = iota // What is live after a collection.
	goroutines
	openFiles
	diskKiB
	resources
)

var resourceNames = [resources]string{"KiB of heap", "goroutines", "open files", "KiB on disk"}

// slack is how much more of each a process may hold at the end. A node of a cell
// keeps a few buffers of about 1 MiB, once it has had to catch up.
func slack(resource int) int {
	if resource == diskKiB && *length == 0 {
		return 17 << 10 // The short form does not wait for a spare segment to be given back.
	}
	return [resources]int{heapKiB: 6 << 10, goroutines: 0, openFiles: 0, diskKiB: 1 << 10}[resource]
}

// usage is what the processes hold, by their part in the network, since any node may end up as the leader.
type usage map[string]holding

type holding struct {
	amounts [resources]int
	node    *node
}

// since has a line for each process, with both amounts of each resource.
func (u usage) since(before usage) string {
	var text strings.Builder
	for _, part := range slices.Sorted(maps.Keys(u)) {
		fmt.Fprintf(&text, "%-10s", part)
		for r, name := range resourceNames {
			fmt.Fprintf(&text, "   %d -> %d %s", before[part].amounts[r], u[part].amounts[r], name)
		}
		text.WriteByte('\n')
	}
	return text.String()
}

func (n *node) profile(name string) (string, error) {
	inside := &http.Transport{DialContext: func(_ context.Context, network, address string) (net.Conn, error) { return n.Dial(network, address) }}
	return request(&http.Client{Transport: inside}, http.MethodGet, profiles+"/debug/pprof/"+name, "")
}

// openFiles names what a process has open. It leaves out what is closed while it looks, as
// the answer to the test's last request can outrun the closing of its socket.
func (n *node) openFiles() (names []string, err error) {
	const looks, pause = 3, 15 * time.Millisecond
	dir := fmt.Sprintf("/proc/%d/fd", n.PID())
	for look := range looks {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		var seen []string
		for _, entry := range entries {
			if name, err := os.Readlink(filepath.Join(dir, entry.Name())); err == nil && (look == 0 || slices.Contains(names, name)) {
				seen = append(seen, name)
			}
		}
		names = seen
		time.Sleep(pause)
	}
	return names, nil
}

func (n *node) holds() (holding, error) {
	h := holding{node: n}
	files, filesErr := n.openFiles()
	var disk syscall.Statfs_t // It counts a deleted file that is still open.
	diskErr := syscall.Statfs(n.disk, &disk)
	h.amounts[openFiles], h.amounts[diskKiB] = len(files), int(int64(disk.Blocks-disk.Bfree)*disk.Bsize>>10)
	read := func(profile, label string, into *int) error {
		text, err := n.profile(profile)
		if err == nil {
			_, rest, _ := strings.Cut(text, label)
			_, err = fmt.Sscan(rest, into)
		}
		return err
	}
	err := errors.Join(filesErr, diskErr, read("goroutine?debug=1", "profile: total", &h.amounts[goroutines]))
	for range 2 { // The second empties the pools.
		err = errors.Join(err, read("heap?debug=1&gc=1", "# HeapAlloc =", &h.amounts[heapKiB]))
	}
	h.amounts[heapKiB] >>= 10
	return h, err
}

func (n *network) usage() (u usage) {
	n.await(func() error {
		hangUpOnRocketMQ()
		status, err := n.status()
		u = usage{}
		followers := 0
		for _, b := range n.all() {
			part := b.Name
			if b.Name == status.Leader {
				part = "the leader"
			} else if status.Of(b.Name).Name != "" {
				followers++
				part = fmt.Sprint("follower ", followers)
			}
			if err == nil {
				u[part], err = b.holds()
			}
		}
		return err
	})
	return u
}

const usageInterval = 300 * time.Millisecond

// steadyUsage waits until nothing is being given back any more.
func (n *network) steadyUsage() usage {
	for u := n.usage(); ; {
		time.Sleep(usageInterval)
		earlier := u
		if u = n.usage(); len(u.beyond(earlier))+len(earlier.beyond(u)) == 0 {
			return u
		}
	}
}

// leak is a resource of which a process holds too much.
type leak struct {
	part          string
	resource      int
	before, after holding
}

func (l leak) String() string {
	return fmt.Sprintf("%s (%s) began with %d %s, and has %d", l.part, l.after.node.Name, l.before.amounts[l.resource], resourceNames[l.resource], l.after.amounts[l.resource])
}

func (u usage) beyond(before usage) (leaks []leak) {
	for part, after := range u {
		for r := range resources {
			if after.amounts[r] > before[part].amounts[r]+slack(r) {
				leaks = append(leaks, leak{part, r, before[part], after})
			}
		}
	}
	return leaks
}

// awaitUsage waits for all to be given back. If it is not, what is held is written beside the brokers' logs.
func (n *network) awaitUsage(before usage) (after usage, leaks []leak) {
	for deadline := time.Now().Add(stallLimit); ; time.Sleep(usageInterval) {
		after = n.usage()
		if leaks = after.beyond(before); len(leaks) == 0 || time.Now().After(deadline) {
			break
		}
	}
	for _, l := range leaks {
		b := l.after.node
		keep := func(name, text string, err error) {
			n.must(errors.Join(err, os.WriteFile(filepath.Join(n.dir, b.Name, name+".txt"), []byte(text), 0o600)))
		}
		for _, name := range []string{"heap", "goroutine"} {
			text, err := b.profile(name + "?debug=1")
			keep(name, text, err)
		}
		files, err := b.openFiles()
		keep("files", strings.Join(files, "\n"), err)
	}
	return after, leaks
}
