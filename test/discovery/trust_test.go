package discovery_test

import (
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weftmq/weft/test/harness"
)

func TestOneListServesEveryBrokerAndGivesOneLinkForEachPair(t *testing.T) {
	t.Parallel()
	a, b, c := newBroker(t, "a"), newBroker(t, "b"), newBroker(t, "c")
	config := clusterLogin + listOf(a, b, c)
	awaitMesh(t, a.start(config), b.start(config), c.start(config))
	expect(t, c.consume("q"), a.send("q", "first", 100))

	b.Kill()
	must(t, b.Start())
	awaitMesh(t, a, b, c)
	a.reload(config)
	expect(t, b.consume("r"), a.send("r", "second", 100))
	for _, each := range []*broker{a, b, c} {
		if each.logged("same broker")+each.logged("reset-identity") > 0 {
			t.Errorf("%s complains of its own address, or of a restart", each.name)
		}
	}
}

func TestWrongClusterPasswordIsSaidOnBothBrokersAndMendedByReload(t *testing.T) {
	t.Parallel()
	a := newBroker(t, "a").start(clusterLogin)
	b := newBroker(t, "b").start("[cluster_login]\npassword = \"open barley\"\n" + listOf(a))
	for _, each := range []*broker{a, b} {
		each.awaitLog("the cluster password or the cluster user is wrong")
		if reached, _ := each.view(); len(reached) != 1 || each.logged("open barley")+each.logged("open sesame") > 0 {
			t.Errorf("%s reaches %q, or has logged a password", each.name, reached)
		}
	}
	b.reload(clusterLogin + listOf(a))
	awaitMesh(t, a, b)
	a.reload(clusterLogin)
	b.reload(clusterLogin + listOf(a))
	expect(t, a.consume("q"), b.send("q", "m", 10))
	if a.logged("link accepted") != 1 {
		t.Error("a reload that changed nothing made the link anew")
	}
	a.reload("[cluster_login]\npassword = \"changed\"\n")
	awaitMesh(t, a)
}

func TestDefaultPasswordRefusesToStartUnlessTheEnvironmentGivesOne(t *testing.T) {
	t.Parallel()
	const public = "[cluster_login]\npassword = \"CHANGE ME!!\"\n"
	file := filepath.Join(t.TempDir(), "weft.toml")
	must(t, os.WriteFile(file, []byte("[listen]\namqp = \"0.0.0.0:5672\"\n"+public), 0o600))
	check := exec.Command(harness.Binary(t), "config", "check", file)
	if out, err := check.CombinedOutput(); err == nil || !strings.Contains(string(out), "weft.toml:4") || !strings.Contains(string(out), "WEFT_CLUSTER_PASSWORD") {
		t.Errorf("config check: %v: %s", err, out)
	}

	a := newBroker(t, "a").start(clusterLogin)
	awaitMesh(t, a, newBroker(t, "b", "env", "WEFT_CLUSTER_PASSWORD=open sesame").start(public+listOf(a)))
}

func TestCopiedDataDirectoryIsKeptOutUntilItsIdentityIsReset(t *testing.T) {
	t.Parallel()
	for _, meets := range []string{"the original", "a neighbour"} {
		t.Run(meets, func(t *testing.T) {
			t.Parallel()
			other := newBroker(t, "other").start(clusterLogin)
			original, copied := newBroker(t, "original").start(clusterLogin+listOf(other)), newBroker(t, "copy")
			shared := original.send("q", "before", 20)
			must(t, original.Stop())
			must(t, os.CopyFS(copied.DataDir, os.DirFS(original.DataDir)))
			must(t, original.Start())
			awaitMesh(t, original, other)

			met := map[string]*broker{"the original": original, "a neighbour": other}[meets]
			copied.start(clusterLogin + listOf(met)).awaitLog("weft data reset-identity")
			copied.awaitLog("leaving the network")
			if d, ok, err := copied.channel("q").Get("q", false); !ok || !d.Redelivered {
				t.Errorf("the copy gives its own clients %q without the flag: %v", d.Body, err)
			}
			own := copied.send("q", "copy", 20)
			awaitMesh(t, original, other)
			deliveries := other.consume("q")
			expect(t, deliveries, slices.Concat(shared, original.send("q", "after", 20)))
			if original.logged("leaving the network")+other.logged("leaving the network") > 0 {
				t.Fatal("the wrong broker has left")
			}

			reset := func() ([]byte, error) {
				return exec.Command(harness.Binary(t), "data", "reset-identity", "--data", copied.DataDir).CombinedOutput()
			}
			if out, err := reset(); err == nil || !strings.Contains(string(out), "must be stopped") {
				t.Fatalf("while the copy runs: %v: %s", err, out)
			}
			copied.Kill()
			if out, err := reset(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			awaitMesh(t, original, other, copied.start(clusterLogin+listOf(original, other)))
			if flagged := expect(t, deliveries, slices.Concat(shared, own)); flagged < len(shared)+len(own) {
				t.Errorf("only %d of the copy's messages are flagged", flagged)
			}
		})
	}
}

// The reset comes while a lane holds messages that were never acknowledged, and the queue more.
func TestResetKeepsWhatWasOnItsWay(t *testing.T) {
	t.Parallel()
	target := newBroker(t, "target").start(clusterLogin)
	proxy := harness.NewProxy(t, target.AMQP, harness.Forward)
	source := newBroker(t, "source").start(clusterLogin + "[[link]]\ncluster = true\nto = \"" + proxy.Address() + "\"\n")
	deliveries, ch := target.consume("q"), source.channel("q")
	expect(t, deliveries, source.sendBy(ch, "q", "first", 10))
	proxy.DropAnswers.Store(true)
	waiting := source.sendBy(ch, "q", "waiting", 300)
	source.Kill()
	if out, err := exec.Command(harness.Binary(t), "data", "reset-identity", source.DataDir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	source.name = "renamed"
	source.start(clusterLogin + listOf(target))
	for len(waiting) > 0 {
		var got string
		harness.Eventually(t, "the messages", func() bool {
			select {
			case d := <-deliveries:
				must(t, d.Ack(false))
				if got = string(d.Body); !slices.Contains(waiting, got) && !d.Redelivered {
					t.Fatalf("%s came again without the flag", got)
				}
				return true
			default:
				return false
			}
		})
		waiting = slices.DeleteFunc(waiting, func(body string) bool { return body == got })
	}
}

func TestResetIdentityMakesNoDataDirectory(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "misspelt")
	out, err := exec.Command(harness.Binary(t), "data", "reset-identity", "--data", dir).CombinedOutput()
	if _, absent := os.Stat(dir); err == nil || absent == nil || !strings.Contains(string(out), "not a Weft data directory") {
		t.Errorf("%v, %v: %s", err, absent, out)
	}
}

func TestCoreClientsAreToldOfOnceInTheLog(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "b").start("")
	for range 20 {
		conn, err := net.Dial("tcp", b.AMQP)
		must(t, err)
		_, err = conn.Write([]byte("ARTEMIS\x00"))
		must(t, err)
		_, _ = io.Copy(io.Discard, conn) // The broker hangs up.
		must(t, conn.Close())
	}
	if b.logged("Core protocol is not served") != 1 || b.logged("Qpid JMS") != 1 {
		t.Error("want one line that names a client to use")
	}
}
