package config

import (
	"cmp"
	"math"
	"os"
	"slices"
	"strings"
	"time"
)

const mostPeriod = time.Hour

func (t *table) remark(key string, remarks []Remark) {
	for _, r := range remarks {
		t.note(key, r.Verdict, r.Reason)
	}
}

// readDiscover reads where a [[link]] finds its brokers. Its login has been read.
func readDiscover(t *table, link *Link) {
	if link.Discover = t.text("discover", nil); link.Discover != "" {
		t.remark("discover", link.DiscoverRemarks())
	}
	link.Hearing = Hearing{
		LocalAddress:   t.text("local_address", CheckLocalAddress),
		RefreshTimeout: t.duration("refresh_timeout", LeastDuration, MostDuration),
	}
	for _, key := range []string{"local_address", "refresh_timeout"} {
		if t.has(key) && !strings.HasPrefix(strings.ToLower(link.Discover), GroupURI("")) {
			t.problem(key, `has no effect without discover = "udp://..."`)
		}
	}
}

// readDiscovery reads [cluster_login] and [[broadcast]]. Listeners and links have been read.
func readDiscovery(t *table, c *Config) {
	fromEnvironment := os.Getenv(ClusterPasswordVariable) != ""
	t.table("cluster_login", func(t *table) {
		c.ClusterLogin = NewClusterLogin(t.text("user", CheckName), t.secret("password"))
		if !fromEnvironment && !slices.ContainsFunc(secretKeys("password"), t.has) {
			t.problem("", "needs one of password, password_env, password_file, or the environment variable %s", ClusterPasswordVariable)
		} else if err := c.CheckClusterLogin(); err != nil {
			t.problem("password", "%v", err)
		}
	})
	if !t.has("cluster_login") && slices.ContainsFunc(c.Links, func(l Link) bool { return l.Cluster }) {
		if c.ClusterLogin = NewClusterLogin("", ""); !fromEnvironment {
			t.problem("link", "cluster = true needs a [cluster_login] table with a password, or the environment variable %s", ClusterPasswordVariable)
		} else if err := c.CheckClusterLogin(); err != nil {
			t.problem("link", "%v", err)
		}
	}
	t.tables("broadcast", func(t *table) {
		if b := readBroadcast(t, c); len(c.Broadcasts) < MaxBroadcasts {
			c.Broadcasts = append(c.Broadcasts, b)
		} else {
			t.problem("", "the limit is %d broadcasts", MaxBroadcasts)
		}
	})
}

func readBroadcast(t *table, c *Config) Broadcast {
	t.require("group")
	b := Broadcast{
		Group:        t.text("group", CheckGroup),
		LocalAddress: t.text("local_address", CheckLocalAddress),
		LocalPort:    t.count("local_port"),
		Period:       t.duration("period", LeastDuration, mostPeriod),
		Address:      t.text("address", CheckPeerAddress),
		TLS:          t.flag("tls", false),
		Connector:    t.text("name", CheckName),
	}
	if b.LocalPort > math.MaxUint16 {
		t.problem("local_port", "must be at most %d", math.MaxUint16)
	}
	announced, listeners := b, c.AllListeners()
	switch {
	case t.has("address"):
	case t.has("tls"):
		t.problem("tls", "has no effect without address")
	case len(listeners) == 0:
		t.problem("", "there is no listener to announce")
	case !Exposed(listeners[0].Address): // One on every interface is announced under the address of one.
		announced.Address = listeners[0].Address
	}
	if err := announced.CheckAnnounced(); err != nil {
		t.note("address", Risky, err.Error())
	}
	for _, link := range c.Links {
		if s, _ := ParseSource(link.Discover); s.Kind == ArtemisGroup && s.Address == b.Group {
			if err := CheckRefreshTimeout(link.Hearing.RefreshTimeout, b.Period); err != nil {
				t.problem("period", "%v", err)
			}
		}
	}
	return b
}

func (w *writer) discovery(c Config) {
	if login := c.ClusterLogin; login != (ClusterLogin{}) {
		w.table("[cluster_login]")
		w.text("user", cmp.Or(login.User, DefaultClusterUser))
		if !login.FromEnvironment {
			w.secret("password", login.Password)
		}
	}
	for _, b := range c.Broadcasts {
		w.table("[[broadcast]]")
		w.text("group", b.Group)
		w.text("local_address", b.LocalAddress)
		w.count("local_port", b.LocalPort)
		w.duration("period", b.Period)
		w.text("address", b.Address)
		w.flag("tls", b.TLS, false)
		w.text("name", b.Connector)
	}
}
