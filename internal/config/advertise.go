package config

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"slices"
	"strings"
)

// Advertised holds where clients are told to connect, by a listener's name, or under "" for
// all of a protocol's. Each is HOST:PORT, or HOST alone to keep the listener's port.
type Advertised map[string]string

// For returns the address of a listener that is bound, or "" if none is configured.
func (a Advertised) For(l Listener) string {
	address := cmp.Or(a[l.Name], a[""])
	if _, _, err := SplitAddress(address); err == nil || address == "" {
		return address
	}
	_, port, _ := net.SplitHostPort(l.Address)
	return net.JoinHostPort(strings.Trim(address, "[]"), port)
}

// Advertised returns where a bound listener's clients are told to connect, or "" if that is not configured.
func (c Config) Advertised(l Listener) string {
	return map[Protocol]Advertised{Kafka: c.Kafka.Advertise, RocketMQ: c.RocketMQ.Advertise}[l.Protocol].For(l)
}

func checkAdvertised(address string) error {
	address = Advertised{"": address}.For(Listener{Address: ":1"})
	if host, _, err := SplitAddress(address); err == nil && everyInterface(host) {
		return errors.New("must be an address that clients can dial")
	}
	return CheckPeerAddress(address)
}

// readAdvertised reads the key advertise, which is an address or a table of them.
func readAdvertised(t *table) Advertised {
	if _, byListener := t.values["advertise"].(map[string]any); !byListener {
		if address := t.text("advertise", checkAdvertised); address != "" {
			return Advertised{"": address}
		}
		return nil
	}
	all := Advertised{}
	t.table("advertise", func(t *table) {
		for _, name := range t.keys() {
			all[name] = t.text(name, checkAdvertised)
		}
	})
	return all
}

// checkAdvertisedListeners reports a name that is not that of one of a protocol's listeners.
func checkAdvertisedListeners(t *table, c *Config, protocol Protocol, a Advertised) {
	for _, name := range slices.Sorted(maps.Keys(a)) {
		if name != "" && !slices.ContainsFunc(c.AllListeners(), func(l Listener) bool { return l.Name == name && l.Protocol == protocol }) {
			t.problem(string(protocol), "advertise names %q, and no %s listener has that name", name, protocol)
		}
	}
}

func (w *writer) advertised(a Advertised) {
	if len(a) > 0 && a[""] == "" {
		w.value("advertise", map[string]string(a))
	}
	w.text("advertise", a[""])
}
