package config

import (
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/message"
)

// Keeper puts a secret into a file of its own, and returns that file's path.
// Label says what the secret is for, and is a valid file name.
type Keeper func(label, secret string) (path string, err error)

// Written is a configuration as a weft.toml.
type Written struct {
	Text string
	// ClearSecrets counts the passwords that can be read in Text.
	ClearSecrets int
}

// Write returns a weft.toml that yields c when it is laid over Default, except
// that users' passwords become salted hashes. The passwords of links and key
// stores go to keep, or into the text if keep is nil. Keys are never written,
// only the paths of their files, and neither is a cell's secret.
func Write(c Config, keep Keeper) (Written, error) {
	w, defaults := &writer{keep: keep}, Default()
	w.text("name", c.Name)
	if c.DataDir != defaults.DataDir {
		w.text("data", absolute(c.DataDir))
	}
	if !slices.Equal(c.VHosts, defaults.VHosts) {
		w.list("vhosts", c.VHosts)
	}
	w.catalog(c)
	if c.Listen != defaults.Listen {
		w.listeners(c)
	}
	w.kafka(c.Kafka)
	w.mqtt(c.MQTT)
	w.xmpp(c.XMPP)
	w.rocketMQ(c.RocketMQ)
	w.cell(c.Cell)
	for _, link := range c.Links {
		w.link(link)
	}
	w.discovery(c)
	w.section("[network]")
	w.text("advertise", c.Advertise)
	w.duration("in_doubt_timeout", c.InDoubtTimeout)
	w.cluster(c)
	w.destinations(c.Destinations)
	if !reflect.DeepEqual(c.Users, defaults.Users) {
		w.users(c.Users)
	}
	w.limits(c.Limits)
	w.section("[log]")
	if c.Log.Level != slog.LevelInfo {
		w.text("level", strings.ToLower(c.Log.Level.String()))
	}
	if c.Log.JSON {
		w.text("format", "json")
	}
	return Written{Text: strings.TrimPrefix(w.out.String(), "\n"), ClearSecrets: w.clear}, w.err
}

// writer leaves out each key that has its zero value.
type writer struct {
	out         strings.Builder
	header      string // Of a table that is written only if it gets a key.
	keep        Keeper
	kept, clear int
	err         error
}

// section starts a table that may turn out not to be needed.
func (w *writer) section(header string) { w.header = "\n" + header + "\n" }

// table starts a table that means something even if it is empty.
func (w *writer) table(header string) {
	w.header = ""
	w.out.WriteString("\n" + header + "\n")
}

func (w *writer) value(key string, value any) {
	w.out.WriteString(w.header)
	w.header = ""
	if err := toml.NewEncoder(&w.out).SetTablesInline(true).Encode(map[string]any{key: value}); err != nil {
		w.err = err
	}
}

func (w *writer) text(key, text string) {
	if text != "" {
		w.value(key, text)
	}
}

func (w *writer) list(key string, texts []string) {
	if len(texts) > 0 {
		w.value(key, texts)
	}
}

func (w *writer) flag(key string, set, fallback bool) {
	if set != fallback {
		w.value(key, set)
	}
}

func (w *writer) count(key string, number int) {
	if number != 0 {
		w.value(key, number)
	}
}

func (w *writer) size(key string, bytes int64) {
	for i, unit := range []string{"GiB", "MiB", "KiB", "B"} {
		if shift := 30 - 10*i; bytes != 0 && bytes%(1<<shift) == 0 {
			w.value(key, fmt.Sprint(bytes>>shift, unit))
			return
		}
	}
}

func (w *writer) duration(key string, d time.Duration) {
	if d == Never {
		w.value(key, "never")
	} else if d != 0 {
		w.value(key, d.String())
	}
}

func (w *writer) secret(key, secret string) {
	switch {
	case secret == "":
	case w.keep == nil:
		w.clear++
		w.value(key, secret)
	default:
		w.kept++
		path, err := w.keep(fmt.Sprintf("%d-%s", w.kept, key), secret)
		if err != nil {
			w.err = err
		}
		w.value(key+"_file", absolute(path))
	}
}

func (w *writer) destination(a message.Address) {
	w.value(map[message.AddressKind]string{message.Queue: "queue", message.Topic: "topic"}[a.Kind], a.Name)
}

func (w *writer) listeners(c Config) {
	if !c.Listen.OptionalHTTP {
		if len(c.Listeners) == 0 && c.Listen == (Listen{}) {
			w.value("listener", []string{})
		}
		w.table("[listen]")
		for _, p := range c.Listen.Ports() {
			w.text(p.Key, *p.Address)
		}
	} else if len(c.Listeners) == 0 {
		w.value("listener", []string{})
	}
	if c.Listen.AMQPS != "" {
		w.tls("[tls]", c.TLS, "client_")
	}
	for _, l := range c.Listeners {
		w.table("[[listener]]")
		w.text("name", l.Name)
		w.text("protocol", string(l.Protocol))
		w.text("address", l.Address)
		w.count("connections", l.MaxConnections)
		w.text("announce", l.Announce)
		w.acceptor(l)
		if l.TLS != nil {
			w.tls("[listener.tls]", *l.TLS, "client_")
		}
		w.section("[listener.openwire]")
		w.size("frame_size", l.OpenWire.MaxFrameBytes)
		w.duration("inactivity", l.OpenWire.MaxInactivity)
		w.duration("initial_delay", l.OpenWire.InitialDelay)
		w.flag("tight_encoding", !l.OpenWire.Loose, true)
		w.flag("cache", !l.OpenWire.NoCache, true)
	}
}

// tls puts trustPrefix before the keys that name whom to trust.
func (w *writer) tls(header string, t TLS, trustPrefix string) {
	w.table(header)
	w.text("cert", t.From.Cert)
	w.text("key", t.From.Key)
	w.text("keystore", t.From.KeyStore)
	w.secret("keystore_password", t.From.KeyStorePassword)
	w.secret("key_password", t.From.KeyPassword)
	w.text(trustPrefix+"ca", t.From.CA)
	w.text(trustPrefix+"truststore", t.From.TrustStore)
	w.secret("truststore_password", t.From.TrustStorePassword)
	w.flag("client_cert_optional", t.OptionalClientCert, false)
	w.text("server_name", t.ServerName)
	w.flag("verify_name", !t.AnyName, true)
	if t.Only13 {
		w.text("min_version", "1.3")
	}
	if t.CipherSuites != "" {
		w.list("cipher_suites", strings.Split(t.CipherSuites, ","))
	}
}

func (w *writer) link(link Link) {
	w.table("[[link]]")
	w.text("to", link.Address)
	w.list("standby", link.Standby)
	w.text("discover", link.Discover)
	w.text("local_address", link.Hearing.LocalAddress)
	w.duration("refresh_timeout", link.Hearing.RefreshTimeout)
	w.flag("cluster", link.Cluster, false)
	w.flag("anonymous", link.User == "" && !link.Cluster, false)
	w.text("user", link.User)
	w.secret("password", link.Password)
	if link.OneWay {
		w.text("direction", "out")
	}
	w.count("max_hops", link.MaxHops)
	w.list("include", link.Include)
	w.list("exclude", link.Exclude)
	if link.TLS != nil {
		w.tls("[link.tls]", *link.TLS, "")
	}
}

func (w *writer) users(users []auth.UserSpec) {
	var rights *auth.Rights
	for _, user := range users {
		w.table("[[user]]")
		w.text("name", user.Name)
		if user.Login != auth.WithPassword {
			w.text("login", logins[user.Login])
		} else if user.Password != "" {
			user.PasswordHash = auth.Hash(user.Password)
		}
		w.text("password_hash", user.PasswordHash)
		w.flag("loopback_only", user.LoopbackOnly, user.Name == auth.GuestName)
		w.flag("locked", user.Locked, false)
		w.flag("initial", user.Initial, false)
		w.list("tags", user.Tags)
		w.list("groups", user.Groups)
		switch {
		case user.Rights != nil:
			w.text("permissions", "groups")
			rights = user.Rights
		case user.Unrestricted:
			w.text("permissions", "all")
		case user.Permissions != nil:
			w.table("[user.permissions]")
			for _, vhost := range slices.Sorted(maps.Keys(user.Permissions)) {
				p := user.Permissions[vhost]
				w.value(vhost, map[string]string{"configure": p.Configure, "write": p.Write, "read": p.Read})
			}
		}
	}
	if rights == nil {
		return
	}
	w.table("[authorization]")
	w.addressRights(rights.Addresses)
	for _, rule := range rights.Rules {
		w.table("[[authorization.rule]]")
		w.destination(rule.Pattern)
		w.grant(rule.Grant)
	}
	if rights.Temporary != nil {
		w.table("[authorization.temporary]")
		w.grant(*rights.Temporary)
	}
}

func (w *writer) grant(g auth.Grant) {
	w.list("admin", g.Admin)
	w.list("write", g.Write)
	w.list("read", g.Read)
}

func (w *writer) limits(l Limits) {
	w.section("[limits]")
	w.size("memory", l.MemoryBytes)
	w.size("free_disk", l.FreeDiskBytes)
	w.size("message_size", int64(l.MessageBytes))
	w.size("outbox_size", l.OutboxBytes)
	w.count("connections", l.Connections)
	w.duration("heartbeat", l.Heartbeat)
	w.size("frame_size", int64(l.FrameBytes))
	w.count("channels", int(l.Channels))
	w.duration("consumer_timeout", l.ConsumerTimeout)
	w.duration("duplicate_window", l.DuplicateWindow)
	w.count("duplicate_keys", l.DuplicateKeys)
}
