package harness

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// What the test binary tells itself when it starts again in a network namespace.
const (
	outerVariable  = "WEFT_TEST_OUTER_NETWORK"
	binaryVariable = "WEFT_TEST_BINARY"
)

// BridgeAddress is a hardware address for a bridge. One that has none takes the lowest
// of its ports', so a new port could make it unreachable to those who know the old one.
const BridgeAddress = "02:00:00:00:00:fe"

// MainInNamespace is Main for tests that need a network of their own, from which
// no packet reaches any other. The commands of ip(8) prepare it. What the tests
// mount is their own too. Up to 8 run at once, as they mostly wait.
func MainInNamespace(m *testing.M, commands ...string) int {
	current, err := os.Readlink("/proc/self/ns/net")
	if outer := os.Getenv(outerVariable); err == nil && outer != "" && outer != current {
		if err = OwnNamespace.IP(commands...); err == nil {
			return Main(m)
		}
	} else if err == nil {
		err = runInNamespace(current)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "the tests in a network namespace:", err)
		return 1
	}
	return 0
}

func runInNamespace(outer string) error {
	var err error
	if scratch, err = os.MkdirTemp("", "weft-test-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	weft, err := built() // Out here, where modules can be fetched.
	if err != nil {
		return err
	}
	cmd := exec.Command("/proc/self/exe", append([]string{"-test.parallel=8"}, os.Args[1:]...)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), outerVariable+"="+outer, binaryVariable+"="+weft, "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return cmd.Run()
}

// Namespace is a network namespace, named by the id of a process in it.
type Namespace int

// OwnNamespace is the one that MainInNamespace made for the tests.
const OwnNamespace Namespace = 0

// NewNamespace makes a namespace with no interface up, which lasts until the test ends.
func NewNamespace(t testing.TB) Namespace {
	t.Helper()
	holder := exec.Command("sleep", "infinity")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if err := holder.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = holder.Process.Kill()
		_ = holder.Wait()
	})
	return Namespace(holder.Process.Pid)
}

// Enter returns the command that runs its arguments in the namespace, as Options.Wrap needs.
func (n Namespace) Enter() []string {
	if n == OwnNamespace {
		return nil
	}
	return []string{"nsenter", "--net", "--target", strconv.Itoa(int(n))}
}

// Dial connects from inside the namespace, and so can reach its loopback.
func (n Namespace) Dial(network, address string) (net.Conn, error) {
	handle, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", n))
	if err != nil {
		return nil, err
	}
	defer func() { _ = handle.Close() }()
	home, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return nil, err
	}
	defer func() { _ = home.Close() }()
	// The thread must come back: if it ended, so would the processes that it has started.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Setns(int(handle.Fd()), unix.CLONE_NEWNET); err != nil {
		return nil, err
	}
	socket, err := net.DialTimeout(network, address, Patience)
	if err := unix.Setns(int(home.Fd()), unix.CLONE_NEWNET); err != nil {
		panic(err)
	}
	return socket, err
}

// IP runs commands of ip(8) in the namespace.
func (n Namespace) IP(commands ...string) error {
	argv := append(n.Enter(), "ip", "-batch", "-")
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ip %q: %w: %s", commands, err, out)
	}
	return nil
}
