package node

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/test/harness"
)

// startCell starts nodes named 0, 1 and 2 in this process.
func startCell(t *testing.T, adjust func(*config.Config)) (nodes []*Node) {
	settings := config.Cell{Secret: harness.CellSecret}
	for i := range 3 {
		address, err := harness.FreeAddress()
		must(t, err)
		settings.Nodes = append(settings.Nodes, config.CellNode{Name: fmt.Sprint(i), Address: address})
	}
	for _, seat := range settings.Nodes {
		cfg := testConfig(t)
		cfg.Listen.HTTP, cfg.Cell = anyPort, settings
		cfg.Cell.Node = seat.Name
		adjust(&cfg)
		n, log := start(t, cfg)
		t.Cleanup(func() {
			if t.Failed() {
				t.Logf("node %s:\n%s", seat.Name, log)
			}
		})
		nodes = append(nodes, n)
	}
	return nodes
}

// crown makes a node the leader, and returns its reign.
func crown(t *testing.T, nodes []*Node, heir *Node) (r *reign) {
	t.Helper()
	harness.Eventually(t, "the leader to change", func() bool {
		for _, n := range nodes {
			if n != heir && n.member.reign.Load() != nil {
				_, _ = n.member.cell.TransferLeader(heir.started.Cell.Node) // It is refused until the heir votes.
			}
		}
		r = heir.member.reign.Load()
		return r != nil
	})
	return r
}

func awaitLogin(t *testing.T, n *Node, userinfo, vhost string) {
	t.Helper()
	harness.Eventually(t, "the login of "+userinfo, func() bool { return tryLogin(n, userinfo, vhost) == nil })
}

func TestReignsShareANameAndLeaveNothingBehind(t *testing.T) {
	before := goleak.IgnoreCurrent()
	nodes := startCell(t, func(*config.Config) {})
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}
	names := map[string]bool{}
	for i := range 2 * len(nodes) {
		names[crown(t, nodes, nodes[i%len(nodes)]).parts.name] = true
		for _, n := range nodes {
			awaitLogin(t, n, "guest:guest", "")
			for _, path := range []string{"/metrics", "/api/overview"} {
				harness.Eventually(t, path, func() bool {
					response, err := client.Get("http://guest:guest@" + n.Addresses().HTTP + path)
					return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
				})
			}
			idle, err := net.Dial("tcp", n.Addresses().AMQP)
			must(t, err)
			_, err = idle.Write([]byte("AMQP\x03\x01\x00\x00"))
			must(t, err)
			go func() { _, _ = io.Copy(io.Discard, idle); _ = idle.Close() }()
		}
	}
	if len(names) != 1 {
		t.Errorf("the broker was called %v", names)
	}
	for _, n := range nodes {
		must(t, n.Close())
	}
	harness.Eventually(t, "all goroutines to end", func() bool { return goleak.Find(before) == nil })
	descriptors, _ := filepath.Glob("/proc/self/fd/*") // None but on Linux.
	for _, descriptor := range descriptors {
		if file, _ := os.Readlink(descriptor); strings.HasPrefix(file, filepath.Dir(nodes[0].started.DataDir)) {
			t.Errorf("%s is still open", file)
		}
	}
}

func TestAFollowersReloadHoldsWhenItLeads(t *testing.T) {
	nodes := startCell(t, func(*config.Config) {})
	crown(t, nodes, nodes[0])
	follower := nodes[1]
	cfg := follower.started
	cfg.VHosts, cfg.Users = []string{"/", "shop"}, []auth.UserSpec{{Name: "ann", Password: "secret", Unrestricted: true}}
	cfg.Cell.Secret = "another secret, as long as the first"
	must(t, follower.Reload(cfg))
	if keys := follower.needRestart(cfg); !slices.Equal(keys, []string{"cell"}) {
		t.Errorf("%q need a restart", keys)
	}
	cfg.Users = append(cfg.Users, cfg.Users...)
	if err := follower.Reload(cfg); err == nil || !strings.Contains(err.Error(), "ann") {
		t.Errorf("with one user twice: %v", err)
	}
	harness.Eventually(t, "the new user", func() bool {
		crown(t, nodes, follower)
		return tryLogin(nodes[2], "ann:secret", "shop") == nil
	})
}

func TestEachReignReadsTheDefinitionsAgain(t *testing.T) {
	write := func(cfg config.Config, text string) {
		must(t, os.WriteFile(cfg.Catalog.Definitions[0], []byte(text), 0o600))
	}
	nodes := startCell(t, func(cfg *config.Config) {
		cfg.Catalog.Definitions = []string{filepath.Join(t.TempDir(), "definitions.json")}
		write(*cfg, "{}")
	})
	crown(t, nodes, nodes[0])
	write(nodes[1].started, `{"vhosts": [{"name": "/"}, {"name": "shop"}]}`)
	if r := crown(t, nodes, nodes[1]); r.parts.broker.VHost("shop") == nil {
		t.Error("the file was not imported")
	}

	write(nodes[2].started, "{")
	harness.Eventually(t, "the node with a bad file to fail", func() bool {
		for _, n := range nodes[:2] {
			_, _ = n.member.cell.TransferLeader("2")
		}
		select {
		case err := <-nodes[2].Failed():
			return strings.Contains(err.Error(), "definitions.json")
		default:
			return false
		}
	})
	_ = nodes[2].Close()
	awaitLogin(t, nodes[0], "guest:guest", "")
}
