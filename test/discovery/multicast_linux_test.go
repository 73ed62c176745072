//go:build interop

package discovery_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weftmq/weft/internal/testcert"
	"github.com/weftmq/weft/test/harness"
)

// inGroup returns the settings of a broker that broadcasts and hears on the
// interface with the local address. Each test has a port of its own.
func inGroup(port int, local, period, timeout string) string {
	return clusterLogin + fmt.Sprintf(`
[[link]]
discover = "udp://231.7.7.7:%[1]d"
cluster = true
local_address = %[2]q
refresh_timeout = %[4]q

[[broadcast]]
group = "231.7.7.7:%[1]d"
local_address = %[2]q
period = %[3]q
`, port, local, period, timeout)
}

// A period of an hour shows that no broker waits for a second datagram.
func TestThreeBrokersFormAClusterOnTheirFirstBroadcastsAndAFourthJoins(t *testing.T) {
	t.Parallel()
	config := inGroup(9001, "127.0.0.1", "1h", "2h")
	a, b, c := newBroker(t, "a").start(config), newBroker(t, "b").start(config), newBroker(t, "c").start(config)
	awaitMesh(t, a, b, c)
	d := newBroker(t, "d").start(config)
	awaitMesh(t, a, b, c, d)
	expect(t, d.consume("q"), a.send("q", "m", 100))
}

func TestListenerWithTLSIsFoundAndProvedWithNoCertificateToTrust(t *testing.T) {
	t.Parallel()
	certificates := testcert.New(t)
	a, b := newBroker(t, "a").start(inGroup(9006, "127.0.0.1", "1h", "2h")), newBroker(t, "b")
	must(t, b.Configure(harness.Options{Name: "b", TLS: true, Config: appUser + inGroup(9006, "127.0.0.1", "1h", "2h") +
		fmt.Sprintf("address = %q\ntls = true\n[tls]\ncert = %q\nkey = %q\n", b.AMQPS, certificates.Cert, certificates.Key)}))
	must(t, b.Start())
	awaitMesh(t, a, b)
	if address := a.status().Links[0].Address; address != b.AMQPS {
		t.Errorf("the link goes to %s", address)
	}
	expect(t, b.consume("q"), a.send("q", "m", 100))
}

func TestSilentAddressIsForgottenAndReloadJoinsAndLeaves(t *testing.T) {
	t.Parallel()
	config := inGroup(9002, "127.0.0.1", "100ms", "500ms")
	a, b, c := newBroker(t, "a").start(config), newBroker(t, "b").start(config), newBroker(t, "c").start("")
	awaitMesh(t, a, b)
	c.reload(config)
	awaitMesh(t, a, b, c)

	b.Kill()
	awaitMesh(t, a, c) // With no link left that is down.
	a.awaitLog("fallen silent")
	must(t, b.Start())
	awaitMesh(t, a, b, c)
	c.reload("")
	awaitMesh(t, a, b)
	if a.logged("reset-identity")+b.logged("reset-identity") > 0 {
		t.Error("a restart was taken for a copy")
	}
}

func TestCopyThatIsHeardInTheGroupIsKeptOut(t *testing.T) {
	t.Parallel()
	config := inGroup(9003, "127.0.0.1", "100ms", "1s")
	original, other, copied := newBroker(t, "original").start(config), newBroker(t, "other").start(config), newBroker(t, "copy")
	must(t, original.Stop())
	must(t, os.CopyFS(copied.DataDir, os.DirFS(original.DataDir)))
	must(t, original.Start())
	awaitMesh(t, original, other)
	copied.start(config).awaitLog("weft data reset-identity")

	original.Kill() // Now it is the later of the two, and still the one that belongs.
	said := original.logged("is a copy")
	must(t, original.Start())
	harness.Eventually(t, "the two to meet", func() bool { return original.logged("is a copy") > said })
	awaitMesh(t, original, other)
	expect(t, other.consume("q"), original.send("q", "m", 50))
}

// artemisString encodes ASCII text.
func artemisString(s string) string {
	if len(s) < 9 {
		return "\x00\x00\x00" + string(rune(len(s))) + "\x00" + strings.Join(strings.Split(s, ""), "\x00")
	}
	return "\x00\x00\x00" + string(rune(len(s))) + "\x00" + string(rune(len(s))) + s
}

func announcement(host string, port int) []byte {
	s := artemisString
	return []byte(s(fmt.Sprint("node-", host, port)) + s("some-start") + "\x00\x00\x00\x01" + s("netty") +
		s("org.apache.activemq.artemis.core.remoting.impl.netty.NettyConnectorFactory") +
		"\x00\x00\x00\x02" + s("port") + "\x03" + s(fmt.Sprint(port)) + s("host") + "\x03" + s(host))
}

func TestRandomAndFalseDatagramsChangeNothingAndCrowdNobodyOut(t *testing.T) {
	t.Parallel()
	config := inGroup(9004, "127.0.0.1", "100ms", "10s")
	a, b := newBroker(t, "a").start(config), newBroker(t, "b").start(config)
	awaitMesh(t, a, b)
	silent, err := net.Listen("tcp", ":0") // It takes connections, and never answers.
	must(t, err)
	defer func() { _ = silent.Close() }()
	socket, err := net.DialUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}, &net.UDPAddr{IP: net.IPv4(231, 7, 7, 7), Port: 9004})
	must(t, err)
	defer func() { _ = socket.Close() }()
	random := rand.NewChaCha8([32]byte{4})
	flood := func(round int) {
		for i := range 50 {
			noise := make([]byte, random.Uint64()%300)
			_, _ = random.Read(noise)
			host := fmt.Sprintf("127.9.%d.%d", round%250, 1+i)
			whole := announcement(host, silent.Addr().(*net.TCPAddr).Port)
			for _, datagram := range [][]byte{noise, whole, whole[:len(whole)-1-i], announcement(host, 1), []byte("default.ActiveMQ-4.alive.%localhost%tcp://127.0.0.1:1")} {
				_, err := socket.Write(datagram)
				must(t, err)
			}
		}
	}
	lines, round := a.logged("\n"), 0
	for ; round < 40; round++ {
		flood(round)
	}
	c := newBroker(t, "c").start(config)
	harness.Eventually(t, "the newcomer, amid the flood", func() bool {
		round++
		flood(round)
		reached, _ := a.view()
		return len(reached) == 3
	})
	awaitMesh(t, a, b, c)
	if more := a.logged("\n") - lines; more > 10 {
		t.Errorf("%d datagrams gave %d lines of log", 250*round, more)
	}
}

func TestDatagramsLeaveAndAreHeardOnTheInterfaceOfTheLocalAddress(t *testing.T) {
	t.Parallel()
	first, second := newLAN(t), newLAN(t)
	on := func(name string, m machine, local string) *broker {
		return m.serve(t, name, inGroup(9876, local, "100ms", "1s"))
	}
	both := newMachine(t, 1, first, second)
	must(t, both.IP("route add 224.0.0.0/4 dev eth0")) // The wrong one.
	a := on("a", both, second.host(1))
	b := on("b", newMachine(t, 2, first, second), second.host(2))
	// This one makes the machine of a join the group on its other interface too.
	beside := newBroker(t, "beside", both.Enter()...)
	beside.AMQP, beside.HTTP = first.host(1)+":5673", first.host(1)+":15673"
	beside.start(inGroup(9876, first.host(1), "100ms", "1s"))
	c := on("c", newMachine(t, 3, first), first.host(3))
	awaitMesh(t, beside, c)
	awaitMesh(t, a, b)
	if address := a.status().Links[0].Address; !slices.Contains([]string{second.host(1) + ":5672", second.host(2) + ":5672"}, address) {
		t.Errorf("the link goes to %s", address)
	}
}

func TestNoRouteForTheGroupIsSaidOnceAndMendsItself(t *testing.T) {
	t.Parallel()
	l := newLAN(t)
	m := newMachine(t, 1, l)
	a := m.serve(t, "a", inGroup(9876, "0.0.0.0", "100ms", "1s"))
	b := newMachine(t, 2, l).serve(t, "b", inGroup(9876, l.host(2), "100ms", "1s"))
	a.awaitLog("cannot announce")
	a.awaitLog("no route to the group on the default interface (this machine has lo, ")
	a.awaitLog("use a static list or DNS discovery")
	must(t, m.IP("route add 224.0.0.0/4 dev eth0"))
	awaitMesh(t, a, b)
	if a.logged("cannot announce") != 1 || a.logged("cannot hear") != 1 {
		t.Error("want each failure said once")
	}
}

func TestLocalhostAnnouncedToOtherMachinesIsNamedAtBothEnds(t *testing.T) {
	t.Parallel()
	l := newLAN(t)
	hearer := newMachine(t, 1, l).serve(t, "hearer", clusterLogin+"[[link]]\ncluster = true\ndiscover = \"udp://231.7.7.7:9876\"\nlocal_address = \""+l.host(1)+"\"\n")
	wrong := newMachine(t, 2, l).serve(t, "wrong", inGroup(9876, l.host(2), "100ms", "1s")+"address = \"localhost:5672\"\nname = \"netty\"\n")
	wrong.awaitLog(`weft.toml:23: broadcast.address: risky: the connector \"netty\" announces localhost:5672 to other machines`)
	hearer.awaitLog("another machine announces an address that only it can use")
	awaitMesh(t, hearer)
	awaitMesh(t, wrong)
}

func TestNameThatResolvesLaterAndReturnsElsewhereWithAnEmptyDisk(t *testing.T) {
	t.Parallel()
	for _, link := range []string{`discover = "dns://brokers.test:5672"`, `to = "brokers.test:5672"`} {
		t.Run(strings.Fields(link)[0], func(t *testing.T) {
			t.Parallel()
			l, hosts := newLAN(t), filepath.Join(t.TempDir(), "hosts")
			resolve := func(numbers ...int) {
				var text string
				for _, n := range numbers {
					text += l.host(n) + " brokers.test\n"
				}
				must(t, os.WriteFile(hosts, []byte(text), 0o600))
			}
			resolve()
			a := newMachine(t, 1, l).serve(t, "a", clusterLogin+"[[link]]\ncluster = true\n"+link+"\n",
				"unshare", "--mount", "sh", "-c", `mount --bind "$0" /etc/hosts && exec "$@"`, hosts)
			a.awaitLog("brokers.test")
			b := newMachine(t, 2, l).serve(t, "b", clusterLogin)
			resolve(1, 2)
			awaitMesh(t, a, b)

			b.Kill()
			again := newMachine(t, 3, l).serve(t, "b", clusterLogin)
			resolve(1, 3)
			harness.Eventually(t, "the old identity to be forgotten", func() bool {
				brokers := a.status().Brokers
				return len(brokers) == 2 && brokers[1].Reachable
			})
			expect(t, again.consume("q"), a.send("q", "m", 10))
			if lines := a.logged("level=WARN") - a.logged("check the configuration"); lines > 8 {
				t.Errorf("%d warnings", lines)
			}
		})
	}
}
