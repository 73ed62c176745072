//go:build interop

package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/weftmq/weft/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.MainInNamespace(m, "link set lo up")) }

const (
	user, password = "tester", "tester's password" // Clients are remote here, so guest will not do.
	cellPort       = "7000"

	// Packets that a rule sends to this routing table go to a neighbour that does
	// not exist. So they vanish, where a blackhole route would tell their sender.
	voidTable = "9"
	voidHost  = 253
	testsHost = 254
)

// lab is a cell on a bridge, over which clients reach every node whatever is cut.
type lab struct {
	t       *testing.T
	binary  string
	dir     string
	network int32
	nodes   []*node // The cell's.
	singles []*node // Brokers beside the cell.
	clock   clock
}

// node is a node's process and machine, and what has been done to them.
type node struct {
	*harness.Node
	harness.Namespace
	host string
	disk string // Where its small disk is mounted, if it has one.

	up, paused bool
	faults     int       // How many have it for a victim now.
	blank      bool      // It was wiped, and has not caught up since.
	damage     []*damage // What it may not have noticed yet.
}

var networks atomic.Int32

func newLab(t *testing.T, binary string) *lab {
	l := &lab{t: t, binary: binary, dir: keptOnFailure(t), network: networks.Add(1), clock: newClock()}
	l.must(harness.OwnNamespace.IP("link add "+l.bridge()+" address "+harness.BridgeAddress+" up type bridge", "address add "+l.host(testsHost)+"/24 dev "+l.bridge()))
	return l
}

func (l *lab) bridge() string { return fmt.Sprint("br", l.network) }

// machine makes the next host on the bridge. It must be configured and listed before another is made.
func (l *lab) machine() *node {
	i := len(l.all())
	n := &node{Namespace: harness.NewNamespace(l.t), host: l.host(1 + i)}
	l.must(harness.OwnNamespace.IP(fmt.Sprintf("link add port%d-%d up master %s type veth peer name eth0 netns %d", l.network, i, l.bridge(), n.Namespace)))
	l.must(n.IP("link set lo up", "address add "+n.host+"/24 dev eth0", "link set eth0 up",
		"neighbour add "+l.host(voidHost)+" lladdr 02:00:00:00:00:01 dev eth0 nud permanent",
		"route add default via "+l.host(voidHost)+" table "+voidTable))
	return n
}

// addCell makes the cell's nodes, each with the options that it is given.
func (l *lab) addCell(size int, options func(*node) harness.Options) {
	var members []*harness.Node
	for i := range size {
		n, name := l.machine(), string(rune('a'+i))
		var err error
		n.Node, err = harness.NewNode(l.configure(n, name, options(n)), name)
		l.must(err)
		n.Address = n.host + ":" + cellPort
		l.nodes, members = append(l.nodes, n), append(members, n.Node)
	}
	for _, n := range l.nodes {
		n.Join(members...)
	}
}

// addSingle makes a broker that is not in the cell.
func (l *lab) addSingle(name string, options func(*node) harness.Options) *node {
	n := l.machine()
	n.Node = &harness.Node{Weft: l.configure(n, name, options(n)), Name: name}
	l.singles = append(l.singles, n)
	return n
}

func (l *lab) all() []*node { return slices.Concat(l.nodes, l.singles) }

// open starts all that has been added.
func (l *lab) open() {
	l.t.Cleanup(l.close)
	for _, n := range l.all() {
		l.start(n)
	}
}

func keptOnFailure(t *testing.T) string {
	dir, err := os.MkdirTemp("", "weft-faults-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the nodes' logs and data are kept in %s", dir)
		} else if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	return dir
}

func (l *lab) host(n int) string { return fmt.Sprintf("10.%d.%d.%d", l.network>>8, l.network&0xff, n) }

func (l *lab) configure(n *node, name string, o harness.Options) *harness.Weft {
	o.Wrap = n.Enter()
	o.Config += userTable(user)
	w, err := harness.NewWeft(l.binary, filepath.Join(l.dir, name), o)
	l.must(err)
	w.AMQP, w.HTTP = n.host+":5672", n.host+":15672"
	l.must(w.Configure(o))
	return w
}

func userTable(name string) string {
	return fmt.Sprintf("[[user]]\nname = %q\npassword = %q\ntags = [\"administrator\", \"link\"]\npermissions = \"all\"\n", name, password)
}

func (l *lab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

// start runs a node, unless the end of an overlapping fault has done so.
func (l *lab) start(n *node) {
	if !n.up {
		l.must(n.Start())
		n.up = true
	}
}

// kill signals all the nodes before it waits for any.
func (l *lab) kill(nodes ...*node) {
	l.requireNoExit()
	for _, n := range nodes {
		if n.up {
			l.must(n.Signal(syscall.SIGKILL))
		}
	}
	for _, n := range nodes {
		n.Kill()
		n.up, n.paused = false, false
	}
}

func (l *lab) terminate(n *node) {
	l.requireNoExit()
	n.up = false
	if err := n.Stop(); err != nil {
		l.t.Fatalf("node %s did not stop cleanly: %v; its log ends:\n%s", n.Name, err, n.LogTail())
	}
}

func (l *lab) requireNoExit() {
	for _, n := range l.all() {
		if n.up && !n.Running() {
			l.t.Fatalf("at %v node %s has exited by itself (%v); its log ends:\n%s", l.clock.now(), n.Name, n.Wait(), n.LogTail())
		}
	}
}

var crashReport = regexp.MustCompile(`panic|fatal error:|DATA RACE`)

// crashed finds panics that were recovered from too, but for those by which bbolt reports damage.
func crashed(line string) bool {
	return crashReport.MatchString(line) && !strings.Contains(line, checkpoint+" is damaged")
}

func (l *lab) close() {
	for _, n := range l.all() {
		lines := strings.Split(n.Log(), "\n")
		if i := slices.IndexFunc(lines, crashed); i >= 0 {
			l.t.Errorf("node %s logged: %s", n.Name, lines[i])
		}
	}
	for _, n := range l.all() {
		if l.t.Failed() && n.Running() && !n.paused && n.Signal(syscall.SIGQUIT) == nil {
			_ = n.Wait() // Its goroutines are now in its log.
		}
		n.Kill()
		for _, d := range n.damage {
			d.forget()
		}
	}
}
