package node

import (
	"errors"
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
	"github.com/weftmq/weft/internal/catalog"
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

func cellWithDefinitions(t *testing.T, text string) (nodes []*Node, file string) {
	file = filepath.Join(t.TempDir(), "definitions.json")
	must(t, os.WriteFile(file, []byte(text), 0o600))
	return startCell(t, func(cfg *config.Config) { cfg.Catalog.Definitions = []string{file} }), file
}

// unknownVHost can be read, and fails only when it is imported.
const unknownVHost = `{"queues": [{"vhost": "nowhere", "name": "orders"}]}`

func TestACellImportsItsDefinitionsOnlyWhenTheyAreNew(t *testing.T) {
	nodes, file := cellWithDefinitions(t, `{"global_parameters": [{"name": "colour", "value": "red"}]}`)
	colour := func(heir int) string {
		p, _ := crown(t, nodes, nodes[heir]).parts.catalog.State().GlobalParameter("colour")
		return string(p.Value)
	}
	restart := func(i int, text string) {
		must(t, errors.Join(nodes[i].Close(), os.WriteFile(file, []byte(text), 0o600)))
		nodes[i], _ = start(t, nodes[i].started)
	}
	harness.Eventually(t, "a change at run time", func() bool {
		_, err := crown(t, nodes, nodes[0]).parts.catalog.PutGlobalParameter(catalog.GlobalParameter{Name: "colour", Value: []byte(`"green"`)})
		return err == nil
	})
	must(t, os.Remove(file))
	got := []string{colour(1), colour(2)}
	restart(0, `{"global_parameters": [{"name": "colour", "value": "blue"}]}`)
	got = append(got, colour(0), colour(1))
	restart(2, unknownVHost)
	if got := strings.Join(append(got, colour(2)), " "); got != `"green" "green" "blue" "blue" "blue"` {
		t.Errorf("from leader to leader the parameter was %s", got)
	}
}

func TestANewCellDoesNotServeWithoutItsDefinitions(t *testing.T) {
	nodes, _ := cellWithDefinitions(t, unknownVHost)
	harness.Eventually(t, "the first leader to fail", func() bool {
		return slices.ContainsFunc(nodes, func(n *Node) bool {
			select {
			case err := <-n.Failed():
				return strings.Contains(err.Error(), "definitions.json")
			default:
				return false
			}
		})
	})
}
