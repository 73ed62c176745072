package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// firstRabbitMQ is the name that StartRabbitMQ gives its node.
const firstRabbitMQ = "peer@localhost"

// erlangOnLoopback also covers the short-lived nodes of peer discovery and of the command-line tools.
const erlangOnLoopback = "ERL_AFLAGS=-kernel inet_dist_use_interface {127,0,0,1}"

// RabbitMQCluster is RabbitMQ nodes without plugins, which share a port mapper and a cookie.
type RabbitMQCluster struct {
	Nodes []*RabbitMQ
	names []string
}

// StartRabbitMQCluster starts a node as StartRabbitMQ does, and then others that join it. Call Close when done.
func StartRabbitMQCluster(dir string, size int) (*RabbitMQCluster, error) {
	first, err := StartRabbitMQ(dir)
	if err != nil {
		return nil, err
	}
	c := &RabbitMQCluster{Nodes: []*RabbitMQ{first}, names: []string{firstRabbitMQ}}
	for len(c.Nodes) < size {
		if err := c.grow(); err != nil {
			c.Close()
			return nil, err
		}
	}
	return c, nil
}

func (c *RabbitMQCluster) grow() error {
	first, r, short := c.Nodes[0], &RabbitMQ{}, fmt.Sprint("peer", len(c.Nodes)+1)
	c.Nodes, c.names = append(c.Nodes, r), append(c.names, short+"@localhost")
	var distribution string
	if err := freeAddresses(&r.AMQP, &distribution); err != nil {
		return err
	}
	conf := "listeners.tcp.default = " + r.AMQP + "\nlog.connection.level = warning\ncluster_formation.peer_discovery_backend = classic_config\n"
	for i, name := range c.names {
		conf += fmt.Sprintf("cluster_formation.classic_config.nodes.%d = %s\n", i+1, name)
	}
	settings := filepath.Join(first.dir, short+".conf")
	if err := os.WriteFile(settings, []byte(conf), 0o600); err != nil {
		return err
	}
	r.Process = Process{
		argv: first.argv, dir: first.dir, logFile: filepath.Join(first.dir, short+".log"), ready: func() bool { return accepts(r.AMQP) },
		env: slices.Concat(first.env, []string{ // The later of two values holds. Data goes under the node's name.
			erlangOnLoopback, "RABBITMQ_NODENAME=" + short + "@localhost", "RABBITMQ_DIST_PORT=" + portOf(distribution), "RABBITMQ_CONFIG_FILE=" + settings,
		}),
	}
	return r.Start()
}

// QuorumQueue returns the nodes that vote for a quorum queue in the default virtual host.
func (c *RabbitMQCluster) QuorumQueue(ctx context.Context, queue string) (leader *RabbitMQ, followers []*RabbitMQ, _ error) {
	first := c.Nodes[0]
	tool := filepath.Join(filepath.Dir(first.argv[0]), "rabbitmq-queues")
	cmd := exec.CommandContext(ctx, tool, "--quiet", "--node", firstRabbitMQ, "--formatter", "json", "quorum_status", queue)
	var complaints strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = first.dir, slices.Concat(os.Environ(), first.env, []string{erlangOnLoopback}), &complaints
	var members []struct {
		Name       string `json:"Node Name"`
		State      string `json:"Raft State"`
		Membership string `json:"Membership"`
	}
	out, err := cmd.Output()
	if err = errors.Join(err, json.Unmarshal(out, &members)); err != nil {
		return nil, nil, fmt.Errorf("rabbitmq-queues quorum_status: %w\n%s%s", err, out, complaints.String())
	}
	for _, m := range members {
		switch i := slices.Index(c.names, m.Name); {
		case i < 0 || m.Membership != "voter":
		case m.State == "leader":
			leader = c.Nodes[i]
		case m.State == "follower":
			followers = append(followers, c.Nodes[i])
		}
	}
	return leader, followers, nil
}

// Close kills the nodes and their port mapper.
func (c *RabbitMQCluster) Close() {
	for _, r := range slices.Backward(c.Nodes) {
		r.Close()
	}
}
