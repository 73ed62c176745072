package harness

import (
	"bytes"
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

	"github.com/weftmq/weft/internal/testkit"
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
	var err error
	if !isInside() {
		err = runInNamespace()
	} else if err = OwnNamespace.IP(commands...); err == nil {
		return Main(m)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "the tests in a network namespace:", err)
		return 1
	}
	return 0
}

// InNamespace is MainInNamespace for one test, which it runs again in a network
// of its own. It reports whether this is that run; if not, the test should return.
func InNamespace(t *testing.T, commands ...string) bool {
	t.Helper()
	if isInside() {
		testkit.Must(t, OwnNamespace.IP(commands...))
		return true
	}
	cmd, err := again("-test.v", "-test.run=^"+t.Name()+"$")
	testkit.Must(t, err)
	if out, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("--- PASS: "+t.Name())) {
		t.Errorf("in a namespace: %v\n%s", err, out)
	}
	return false
}

const ownNetwork = "/proc/self/ns/net"

// isInside reports whether this process is one that again started.
func isInside() bool {
	current, err := os.Readlink(ownNetwork)
	outer := os.Getenv(outerVariable)
	return err == nil && outer != "" && outer != current
}

func runInNamespace() error {
	var err error
	if scratch, err = os.MkdirTemp("", "weft-test-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	cmd, err := again(append([]string{"-test.parallel=8"}, os.Args[1:]...)...)
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

// again returns the command that runs the test binary in new namespaces.
func again(args ...string) (*exec.Cmd, error) {
	outer, err := os.Readlink(ownNetwork)
	if err != nil {
		return nil, err
	}
	weft, err := built() // Out here, where modules can be fetched.
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("/proc/self/exe", args...)
	cmd.Env = append(os.Environ(), outerVariable+"="+outer, binaryVariable+"="+weft, "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return cmd, nil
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
