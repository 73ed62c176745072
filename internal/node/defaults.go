package node

import (
	"cmp"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/internal/store"
)

const (
	modulePath           = "github.com/weftmq/weft"
	defaultMemoryPercent = 40
)

// release is set by the linker, for packaging/build.
var release string

// Version returns the version of Weft's module in this program.
func Version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if module.Path == modulePath && module.Version != "" && module.Version != "(devel)" {
				return module.Version
			}
		}
	}
	return "devel"
}

// memoryLimit returns the configured limit, or else a share of the machine's
// or the container's memory, whichever is less. It is 0 if neither is known.
func memoryLimit(configuredBytes int64) int64 {
	if configuredBytes != 0 {
		return configuredBytes
	}
	return config.MachineMemory() / 100 * defaultMemoryPercent
}

// brokerName is the same on all nodes of a cell, unless they are given different ones.
// A broker that has grown into a cell keeps the name that it had.
func brokerName(cfg config.Config, s *store.Store) (string, error) {
	identity := s.Identity()
	switch {
	case cfg.Name != "":
		return network.KeepName(s, cfg.Name, false)
	case cfg.Cell.Enabled():
		return network.KeepName(s, fmt.Sprintf("cell-%x", identity[:4]), true)
	}
	host, err := os.Hostname()
	if err != nil {
		return "", fmt.Errorf("no name is configured, and the host has none: %w", err)
	}
	return network.KeepName(s, defaultName(host, cfg.Listen, identity), false)
}

// defaultName tells the brokers of one host apart, and is the same after a restart.
func defaultName(host string, listen config.Listen, identity [16]byte) string {
	_, port, err := config.SplitAddress(cmp.Or(listen.AMQP, listen.AMQPS))
	switch {
	case err != nil || port == 0:
		return fmt.Sprintf("%s-%x", host, identity[:4])
	case port == config.DefaultAMQPPort:
		return host
	default:
		return fmt.Sprintf("%s-%d", host, port)
	}
}
