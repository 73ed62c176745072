//go:build interop

package discovery_test

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/weftmq/weft/test/harness"
)

// What the test binary tells itself when it starts again in a network namespace.
const (
	outerVariable  = "WEFT_TEST_OUTER_NETWORK"
	binaryVariable = "WEFT_TEST_BINARY"
)

// TestMain runs the tests in a network of their own, so no datagram reaches any other.
func TestMain(m *testing.M) {
	current, err := os.Readlink("/proc/self/ns/net")
	if outer := os.Getenv(outerVariable); err == nil && outer != "" && outer != current {
		if err = ip(0, "link set lo up multicast on", "route add 224.0.0.0/4 dev lo"); err == nil {
			os.Exit(m.Run())
		}
	} else if err == nil {
		err = runInNamespace(current)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "the tests in a network namespace:", err)
		os.Exit(1)
	}
}

func runInNamespace(outer string) error {
	dir, err := os.MkdirTemp("", "weft-test-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	weft, err := harness.Build(dir) // Out here, where modules can be fetched.
	if err != nil {
		return err
	}
	cmd := exec.Command("/proc/self/exe", append([]string{"-test.parallel=8"}, os.Args[1:]...)...) // They mostly wait.
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), outerVariable+"="+outer, binaryVariable+"="+weft, "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return cmd.Run()
}

func binary(*testing.T) string { return os.Getenv(binaryVariable) }

func enter(pid int) []string { return []string{"nsenter", "--net", "--target", strconv.Itoa(pid)} }

// ip runs commands of ip(8) in the network of a process, or with 0 in the tests' own.
func ip(pid int, commands ...string) error {
	argv := []string{"ip", "-batch", "-"}
	if pid != 0 {
		argv = append(enter(pid), argv...)
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ip %q: %w: %s", commands, err, out)
	}
	return nil
}

// lan is a bridge, on which the tests themselves are host 254.
type lan int32

var lans atomic.Int32

func newLAN(t *testing.T) lan {
	t.Helper()
	l := lan(lans.Add(1))
	must(t, ip(0, "link add "+l.bridge()+" up type bridge mcast_snooping 0", "address add "+l.host(254)+"/24 dev "+l.bridge()))
	t.Cleanup(func() { must(t, ip(0, "link delete "+l.bridge())) })
	return l
}

func (l lan) bridge() string    { return fmt.Sprint("br", int32(l)) }
func (l lan) host(n int) string { return fmt.Sprintf("10.%d.0.%d", l, n) }
func (l lan) port(n int) string { return fmt.Sprintf("port%d-%d", l, n) }

// machine is a network namespace with an interface, eth0 and so on, on each of its
// networks. The tests reach it by the first. It has no route for multicast.
type machine struct {
	pid  int
	host string
}

func newMachine(t *testing.T, n int, networks ...lan) machine {
	t.Helper()
	holder := exec.Command("sleep", "600")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	must(t, holder.Start())
	t.Cleanup(func() {
		_ = holder.Process.Kill()
		_ = holder.Wait()
	})
	m := machine{holder.Process.Pid, networks[0].host(n)}
	outside, inside := []string{}, []string{"link set lo up"}
	for i, l := range networks {
		outside = append(outside, fmt.Sprintf("link add %s up master %s type veth peer name eth%d netns %d", l.port(n), l.bridge(), i, m.pid))
		inside = append(inside, fmt.Sprintf("address add %s/24 dev eth%d", l.host(n), i), fmt.Sprintf("link set eth%d up", i))
	}
	must(t, ip(0, outside...))
	must(t, ip(m.pid, inside...))
	return m
}

// serve starts a broker on every interface of the machine.
func (m machine) serve(t *testing.T, name, config string, wrap ...string) *broker {
	t.Helper()
	b := newBroker(t, name, append(enter(m.pid), wrap...)...)
	b.AMQP, b.HTTP = "0.0.0.0:5672", m.host+":15672"
	b.configure(config)
	b.AMQP = m.host + ":5672"
	must(t, b.Start())
	return b
}
