package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// NATS is one nats-server in a JetStream cluster.
type NATS struct {
	Process
	Name   string
	Client string // HOST:PORT.
	route  string
}

// NewNATSCluster configures servers of the program that WEFT_NATS_SERVER names, with their
// files in dir. syncInterval is "always" or a duration. Call Start to run each.
func NewNATSCluster(dir string, size int, syncInterval string) ([]*NATS, error) {
	program := os.Getenv("WEFT_NATS_SERVER")
	if program == "" {
		return nil, errors.New("WEFT_NATS_SERVER is not set; run: export WEFT_NATS_SERVER=$(test/install-peers.sh nats)")
	}
	servers, routes := make([]*NATS, size), make([]string, size)
	for i := range servers {
		s := &NATS{Name: fmt.Sprint("nats", i+1)}
		if err := freeAddresses(&s.Client, &s.route); err != nil {
			return nil, err
		}
		servers[i], routes[i] = s, fmt.Sprintf(`"nats://%s"`, s.route)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	for _, s := range servers {
		home := filepath.Join(dir, s.Name)
		conf := fmt.Sprintf(natsConfig, s.Name, s.Client, home, syncInterval)
		if size > 1 {
			conf += fmt.Sprintf("cluster { name: peers, listen: %q, routes: [%s] }\n", s.route, strings.Join(routes, ", "))
		}
		if err := os.WriteFile(home+".conf", []byte(conf), 0o600); err != nil {
			return nil, err
		}
		s.Process = Process{
			argv: []string{program, "--config", home + ".conf"}, dir: dir, logFile: home + ".log", ready: func() bool { return accepts(s.Client) },
		}
	}
	return servers, nil
}

const natsConfig = `server_name: %q
listen: %q
jetstream { store_dir: %q, sync_interval: %q }
`

// URL returns the address in the form that clients take.
func (s *NATS) URL() string { return "nats://" + s.Client }
