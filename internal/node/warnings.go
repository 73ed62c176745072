package node

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/config"
)

// listener is an address with its key in [listen].
type listener struct {
	key, address string
}

// listeners returns those that are configured.
func listeners(l config.Listen) []listener {
	all := []listener{{"amqp", l.AMQP}, {"amqps", l.AMQPS}, {"http", l.HTTP}}
	return slices.DeleteFunc(all, func(l listener) bool { return l.address == "" })
}

func (n *Node) warn(cfg config.Config) {
	for _, text := range warnings(n.bound, cfg.Users) {
		n.logger.Warn("check the configuration", "because", text)
	}
}

// warnings returns what is allowed, but risky or probably not meant.
func warnings(bound config.Listen, users []auth.UserSpec) []string {
	var texts []string
	exposed := false
	for _, l := range listeners(bound) {
		if addr, err := netip.ParseAddrPort(l.address); err == nil && addr.Addr().IsLoopback() {
			continue
		}
		exposed = true
		switch l.key {
		case "amqp":
			texts = append(texts, fmt.Sprintf("amqp at %s is open beyond loopback without TLS: passwords and messages can be read on the way", l.address))
		case "http":
			texts = append(texts, fmt.Sprintf("http at %s is open beyond loopback without TLS: anyone can read /metrics, and passwords can be read on the way", l.address))
		}
	}
	if exposed && !slices.ContainsFunc(users, func(u auth.UserSpec) bool { return !u.LoopbackOnly }) {
		texts = append(texts, "a port is open beyond loopback, but guest works only from loopback: add a [[user]]")
	}
	for _, u := range users {
		if exposed && !u.LoopbackOnly && u.Password == u.Name {
			texts = append(texts, fmt.Sprintf("a port is open beyond loopback, and the user %q has an easily guessed password", u.Name))
		}
		if slices.Contains(u.Tags, auth.TagLink) && !u.Unrestricted && len(u.Permissions) == 0 {
			texts = append(texts, fmt.Sprintf("the user %q may open links but has no permissions, so they will carry nothing", u.Name))
		}
	}
	return texts
}
