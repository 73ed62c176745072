package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// CellSecret is the secret of every cell that the harness runs.
const CellSecret = "the secret of a cell under test"

// Node is a `weft serve` process in a cell. Its Start waits until it listens, and not for a leader.
type Node struct {
	*Weft
	Name    string
	Address string // HOST:PORT, on which the other nodes reach it.

	command []string // Without the cell's flags.
}

// NewNode makes a node of a broker, which keeps its addresses, configuration
// and data. It takes effect at the next Start, before which Join must be called.
func NewNode(w *Weft, name string) (*Node, error) {
	n := &Node{Weft: w, Name: name, command: w.argv}
	w.ready = n.listens
	n.SetSecret(CellSecret)
	return n, freeAddresses(&n.Address)
}

// Join lists the cell's nodes, this one among them, for the next Start.
func (n *Node) Join(nodes ...*Node) {
	seats := make([]string, len(nodes))
	for i, node := range nodes {
		seats[i] = node.Name + "=" + node.Address
	}
	n.argv = slices.Concat(n.command, []string{"--cell", strings.Join(seats, ","), "--node", n.Name})
}

// SetSecret replaces CellSecret, for the next Start.
func (n *Node) SetSecret(secret string) { n.env = []string{"WEFT_CELL_SECRET=" + secret} }

// Wipe kills the node and removes its data, as if its disk had been replaced.
func (n *Node) Wipe() error {
	n.Kill()
	return os.RemoveAll(n.DataDir)
}

// listens takes any answer, because a node may be unhealthy until others have started.
func (n *Node) listens() bool {
	response, err := healthClient.Get("http://" + n.HTTP + "/healthz")
	return err == nil && response.Body.Close() == nil && accepts(n.AMQP)
}

// CellStatus is the reply to GET /api/cell.
type CellStatus struct {
	Node, Leader, Reason string
	Term                 uint64
	Nodes                []NodeStatus
}

// NodeStatus is one node in a CellStatus.
type NodeStatus struct {
	Name, Address, Role, Trouble string
	Reachable                    bool
	FirstIndex                   uint64 `json:"first_index"`
	LastIndex                    uint64 `json:"last_index"`
	AppliedIndex                 uint64 `json:"applied_index"`
}

// Of returns the status of the named node, which is zero if it is not listed.
func (s CellStatus) Of(name string) NodeStatus {
	if i := slices.IndexFunc(s.Nodes, func(n NodeStatus) bool { return n.Name == name }); i >= 0 {
		return s.Nodes[i]
	}
	return NodeStatus{}
}

// Votes reports whether the node is a voter that the leader can reach.
func (s NodeStatus) Votes() bool {
	return s.Role == "leader" || s.Role == "follower" && s.Reachable
}

// Status asks the cell for its status through this node, as guest.
func (n *Node) Status() (CellStatus, error) { return n.StatusAs("guest", "guest") }

// StatusAs is Status for another user.
func (n *Node) StatusAs(user, password string) (status CellStatus, _ error) {
	request, err := http.NewRequest(http.MethodGet, "http://"+n.HTTP+"/api/cell", nil)
	if err != nil {
		return status, err
	}
	request.SetBasicAuth(user, password)
	response, err := healthClient.Do(request)
	if err != nil {
		return status, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return status, err
	}
	if response.StatusCode != http.StatusOK {
		return status, fmt.Errorf("node %s answers %s: %s", n.Name, response.Status, body)
	}
	err = json.Unmarshal(body, &status)
	return status, err
}

// Cell is the nodes of one cell in a test. They are killed when the test
// ends, and if it has failed by then, the ends of their logs are shown.
type Cell struct {
	Nodes          []*Node
	User, Password string // Who asks for the status: guest, unless they are changed.

	t testing.TB
}

// ServeCell starts a cell whose nodes are configured alike, and waits until all vote.
func ServeCell(t testing.TB, size int, o Options) *Cell {
	t.Helper()
	c := NewCell(t, size, o)
	c.Start(c.Nodes...)
	c.AwaitVoters()
	return c
}

// NewCell configures nodes named a, b, c and so on, and starts none. Until
// then a node can be given its own Configure, or files in its DataDir.
func NewCell(t testing.TB, size int, o Options) *Cell {
	t.Helper()
	c := &Cell{User: "guest", Password: "guest", t: t}
	for range size {
		c.Add(o)
	}
	return c
}

// Add configures one more node, and lists it for every node's next Start. It
// does not start it, nor tell a running cell.
func (c *Cell) Add(o Options) *Node {
	c.t.Helper()
	w, err := NewWeft(Binary(c.t), c.t.TempDir(), o)
	if err != nil {
		c.t.Fatal(err)
	}
	return c.Adopt(w)
}

// Adopt is Add for a broker that exists, with whatever data it has.
func (c *Cell) Adopt(w *Weft) *Node {
	c.t.Helper()
	n, err := NewNode(w, string(rune('a'+len(c.Nodes))))
	if err != nil {
		c.t.Fatal(err)
	}
	c.Nodes = append(c.Nodes, n)
	for _, each := range c.Nodes {
		each.Join(c.Nodes...)
	}
	c.t.Cleanup(func() {
		n.Kill()
		if c.t.Failed() {
			c.t.Logf("the log of node %s ends:\n%s", n.Name, n.LogTail())
		}
	})
	return n
}

// Start starts the nodes, one after another.
func (c *Cell) Start(nodes ...*Node) {
	c.t.Helper()
	for _, n := range nodes {
		if err := n.Start(); err != nil {
			c.t.Fatal(err)
		}
	}
}

// Node returns the node of that name, or nil.
func (c *Cell) Node(name string) *Node {
	if i := slices.IndexFunc(c.Nodes, func(n *Node) bool { return n.Name == name }); i >= 0 {
		return c.Nodes[i]
	}
	return nil
}

// Others returns all nodes but those given.
func (c *Cell) Others(but ...*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return slices.Contains(but, n) })
}

// Leader waits until a running node leads and serves, and returns it.
func (c *Cell) Leader() *Node {
	c.t.Helper()
	return c.Node(c.Await("a leader", func(CellStatus) bool { return true }).Leader)
}

// AwaitVoters waits until the nodes, or with none given all, vote. It returns the leader.
func (c *Cell) AwaitVoters(nodes ...*Node) *Node {
	c.t.Helper()
	if len(nodes) == 0 {
		nodes = c.Nodes
	}
	return c.Node(c.Await("the nodes to vote", func(s CellStatus) bool {
		return !slices.ContainsFunc(nodes, func(n *Node) bool { return !s.Of(n.Name).Votes() })
	}).Leader)
}

// Await fails the test unless a leader's status meets the condition within Patience.
func (c *Cell) Await(what string, condition func(CellStatus) bool) CellStatus {
	c.t.Helper()
	const interval = 20 * time.Millisecond
	for deadline := time.Now().Add(Patience); ; time.Sleep(interval) {
		var answers []string
		for _, n := range c.Nodes {
			if !n.Running() {
				continue
			}
			status, err := n.StatusAs(c.User, c.Password)
			if err == nil && status.Leader == n.Name && condition(status) {
				return status
			}
			answers = append(answers, fmt.Sprintf("through %s: %+v, %v", n.Name, status, err))
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("waited %v for %s; the last answers:\n%s", Patience, what, strings.Join(answers, "\n"))
		}
	}
}
