package config

import (
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/auth"
)

// Bounds on values. The lower ones catch a forgotten unit.
const (
	leastMemoryBytes  = 1 << 20
	leastMessageBytes = 1 << 10
	leastOutboxBytes  = 1 << 10
	leastDiskBytes    = 1 << 20
	mostBytes         = 1 << 50
	leastDuration     = 100 * time.Millisecond
	mostDuration      = 365 * 24 * time.Hour
	mostHeartbeat     = time.Hour
)

// Every broker hears of every link, so these stay within what the network accepts.
const (
	maxLinks     = 512
	maxPatterns  = 1024 // In one list.
	maxLinkBytes = 128 << 10
)

// readRoot and the functions below it are the schema of weft.toml.
func readRoot(t *table, c *Config) {
	if name := t.text("name", checkName); name != "" {
		c.Name = name
	}
	if dir := t.path("data"); dir != "" {
		c.DataDir = dir
	}
	if vhosts := t.texts("vhosts", checkName); vhosts != nil {
		c.VHosts = vhosts
	}
	t.refuseEmpty("vhosts")
	t.table("listen", func(listen *table) {
		c.Listen = readListen(listen)
		if listen.has("amqps") && !t.has("tls") {
			listen.problem("amqps", "needs a [tls] table with cert and key")
		}
	})
	t.table("tls", func(tls *table) {
		tls.require("cert", "key")
		c.TLS = readTLS(tls, "client_ca")
		if c.Listen.AMQPS == "" {
			tls.problem("", "has no effect without an amqps address in [listen]")
		}
	})
	t.table("network", func(network *table) {
		c.InDoubtTimeout = network.timeout("in_doubt_timeout", leastDuration, mostDuration)
	})
	t.tables("link", func(link *table) { c.Links = append(c.Links, readLinks(link)...) })
	checkLinkTotals(t, c.Links)
	var users []auth.UserSpec
	t.tables("user", func(user *table) { users = append(users, readUser(user, users, c.VHosts)) })
	t.refuseEmpty("user")
	if users != nil {
		c.Users = users
	}
	t.table("limits", func(limits *table) { c.Limits = readLimits(limits) })
	t.table("log", func(log *table) { c.Log = readLog(log) })
	t.finish()
}

func readListen(t *table) Listen {
	if len(t.values) == 0 {
		t.problem("", "lists no listener; give it amqp, amqps or http, or leave the table out")
	}
	taken := make(map[string]string)
	address := func(key string) string {
		address := t.text(key, checkListenAddress)
		if _, port, err := SplitAddress(address); err == nil && port != 0 && taken[address] != "" {
			t.problem(key, "has the same address as %s", taken[address])
		}
		taken[address] = key
		return address
	}
	return Listen{AMQP: address("amqp"), AMQPS: address("amqps"), HTTP: address("http")}
}

func readTLS(t *table, caKey string) TLS {
	tls := TLS{CertPEM: t.file("cert"), KeyPEM: t.file("key"), CAPEM: t.file(caKey)}
	if tls.CertPEM != "" && tls.KeyPEM != "" {
		if _, _, err := (TLS{CertPEM: tls.CertPEM, KeyPEM: tls.KeyPEM}).parse(); err != nil {
			t.problem("cert", "does not make a pair with key: %v", err)
		}
	}
	if _, _, err := (TLS{CAPEM: tls.CAPEM}).parse(); err != nil {
		t.problem(caKey, "%v", err)
	}
	return tls
}

// readLinks returns one Link for each address of a [[link]] table.
func readLinks(t *table) []Link {
	t.require("to", "user")
	t.refuseEmpty("to")
	t.refuseEmpty("include")
	addresses := t.texts("to", checkPeerAddress)
	link := Link{
		User:     t.text("user", checkName),
		Password: t.password(),
		Include:  readPatterns(t, "include"),
		Exclude:  readPatterns(t, "exclude"),
	}
	t.table("tls", func(t *table) {
		if t.has("cert") || t.has("key") {
			t.require("cert", "key")
		}
		tls := readTLS(t, "ca")
		tls.ServerName = t.text("server_name", checkName)
		link.TLS = &tls
	})
	links := make([]Link, len(addresses))
	for i, address := range addresses {
		links[i] = link
		links[i].Address = address
	}
	return links
}

func readPatterns(t *table, key string) []string {
	patterns := t.texts(key, checkTopicPattern)
	if len(patterns) > maxPatterns {
		t.problem(key, "has %d patterns, and the limit is %d", len(patterns), maxPatterns)
		return nil
	}
	return patterns
}

func checkLinkTotals(t *table, links []Link) {
	if len(links) > maxLinks {
		t.problem("link", "there are %d addresses to dial, and the limit is %d", len(links), maxLinks)
		return
	}
	bytes := 0
	for _, link := range links {
		bytes += len(link.Address) + len(strings.Join(slices.Concat(link.Include, link.Exclude), " "))
	}
	if bytes > maxLinkBytes {
		t.problem("link", "the addresses, each with its patterns, take %d bytes, and the limit is %d", bytes, maxLinkBytes)
	}
}

func readUser(t *table, earlier []auth.UserSpec, vhosts []string) auth.UserSpec {
	t.require("name")
	user := auth.UserSpec{
		Name:         t.text("name", checkName),
		Password:     t.password("password_hash"),
		PasswordHash: t.text("password_hash", auth.CheckHash),
	}
	user.LoopbackOnly = user.Name == auth.GuestName
	if user.Name != "" && slices.ContainsFunc(earlier, func(u auth.UserSpec) bool { return u.Name == user.Name }) {
		t.problem("name", "%q is defined twice", user.Name)
	}
	for _, tag := range t.texts("tags", oneOf(auth.TagLink)) {
		user.Tags = append(user.Tags, strings.ToLower(tag))
	}
	t.table("permissions", func(t *table) {
		user.Permissions = make(map[string]auth.Permission)
		for _, vhost := range t.keys() {
			if !slices.Contains(vhosts, vhost) {
				t.get(vhost)
				t.problem(vhost, "there is no such virtual host; vhosts has %q", vhosts)
				continue
			}
			t.table(vhost, func(t *table) { user.Permissions[vhost] = readPermission(t) })
		}
	})
	return user
}

func readPermission(t *table) auth.Permission {
	pattern := func(op auth.Op) string {
		pattern, _ := t.verbatim(op.String())
		if err := auth.CheckPattern(pattern); err != nil {
			t.problem(op.String(), "%v", err)
		}
		return pattern
	}
	return auth.Permission{Configure: pattern(auth.Configure), Write: pattern(auth.Write), Read: pattern(auth.Read)}
}

func readLimits(t *table) Limits {
	limits := Limits{
		MemoryBytes:     t.size("memory", leastMemoryBytes, mostBytes),
		FreeDiskBytes:   t.size("free_disk", leastDiskBytes, mostBytes),
		MessageBytes:    int(t.size("message_size", leastMessageBytes, MaxMessageBytes)),
		OutboxBytes:     t.size("outbox_size", leastOutboxBytes, mostBytes),
		Connections:     t.count("connections"),
		Heartbeat:       t.duration("heartbeat", time.Second, mostHeartbeat),
		DuplicateWindow: t.duration("duplicate_window", leastDuration, mostDuration),
		DuplicateKeys:   t.count("duplicate_keys"),
	}
	if limits.Heartbeat%time.Second != 0 {
		t.problem("heartbeat", "must be whole seconds, which is what AMQP counts")
	}
	return limits
}

func readLog(t *table) Log {
	levels := map[string]slog.Level{"debug": slog.LevelDebug, "warn": slog.LevelWarn, "error": slog.LevelError}
	return Log{
		Level: levels[t.choice("level", "debug", "info", "warn", "error")], // The zero level is info.
		JSON:  t.choice("format", "text", "json") == "json",
	}
}
