package config

import (
	"crypto/tls"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/testcert"
)

const forJMS = `[[listener]]
protocol = "auto"
address = "127.0.0.1:61616"
connections = 5

[[link]]
to = "a:1"
standby = ["b:1"]
anonymous = true
direction = "out"
max_hops = 2
exclude = ["queue:#"]

[[user]]
name = "visitor"
login = "anonymous"
groups = ["guests"]
permissions = "groups"

[[authorization.rule]]
topic = "news.>"
read = ["guests"]

[destinations]
scheduler = false
queues = ["orders"]

[[policy]]
queue = "orders.>"
memory = "1MiB"
in_memory = true
pending_limit = 0
delete_after = "5m"
dead_letters = { strategy = "individual", queue_prefix = "", queue_suffix = ".dead" }

[[virtual_topic]]
topic = "events.>"

[[composite]]
queue = "in"
forward = [{ topic = "audit", selector = "total > 100" }]
`

// checkWritten checks that what Write makes of c loads as c, apart from hashing.
func checkWritten(t *testing.T, c Config) {
	t.Helper()
	written, err := Write(c, nil)
	if err != nil {
		t.Fatal(err)
	}
	if c.Cell.Enabled() {
		t.Setenv(CellSecretVariable, c.Cell.Secret)
	}
	again, err := parse("weft.toml", []byte(written.Text), Default())
	if err != nil {
		t.Fatalf("%v\n%s", err, written.Text)
	}
	c.DataDir, again.DataDir, c.Users = absolute(c.DataDir), absolute(again.DataDir), slices.Clone(c.Users)
	for i, user := range c.Users {
		if user.Password != "" && again.Users[i].Password == "" {
			c.Users[i].Password, c.Users[i].PasswordHash = "", again.Users[i].PasswordHash
		}
	}
	if !reflect.DeepEqual(again, c) {
		t.Errorf("got  %+v\nwant %+v\nfrom %s", again, c, written.Text)
	}
}

func TestTheKeysForJMSAreRead(t *testing.T) {
	rights := &auth.Rights{Rules: []auth.Rule{{Pattern: message.ParseAddress("topic://news.>"), Grant: auth.Grant{Read: []string{"guests"}}}}}
	want := Default()
	want.Listen = Listen{HTTP: want.Listen.HTTP, OptionalHTTP: true}
	want.Listeners = []Listener{{Name: "auto", Protocol: Auto, Address: "127.0.0.1:61616", MaxConnections: 5}}
	want.Links = []Link{{Address: "a:1", Standby: []string{"b:1"}, OneWay: true, MaxHops: 2, Exclude: []string{"queue:#"}}}
	want.Users = []auth.UserSpec{{Name: "visitor", Login: auth.WithNothing, Groups: []string{"guests"}, Unrestricted: true, Rights: rights}}
	want.Destinations = destination.Rules{
		NoScheduler: true, Declared: []message.Address{{Name: "orders"}},
		Policies: []destination.Policy{{
			Address: message.Address{Name: "orders.>"}, MemoryBytes: 1 << 20, InMemory: true, PendingLimit: new(int64(0)), InactiveMillis: 300_000,
			DeadLetters: destination.DeadLetters{Strategy: destination.IndividualDeadLetters, QueuePrefix: new(""), QueueSuffix: ".dead"},
		}},
		VirtualTopics: []destination.VirtualTopic{{Name: "events.>", Prefix: "Consumer.*."}},
		Composites: []destination.Composite{{
			Address: message.Address{Name: "in"}, ForwardTo: []destination.Forward{{Address: message.ParseAddress("topic://audit"), Selector: "total > 100"}},
		}},
	}
	if got, err := parse("weft.toml", []byte(forJMS), Default()); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("parse() = %+v, %v\nwant %+v", got, err, want)
	}
}

func TestMistakesInTheKeysForJMSAreNamed(t *testing.T) {
	for _, tc := range []struct{ old, written, want string }{
		{`"auto"`, `"jms"`, `:2: listener.protocol: "jms" is not one of`},
		{"61616", "15672", `:1: listener: port 15672 is already that of the listener "http"`},
		{`to = "a:1"`, `to = ["a:1", "c:1"]`, ":8: link.standby: needs exactly one address"},
		{"anonymous = true", `anonymous = "true"`, ":9: link.anonymous: must be true or false"},
		{"anonymous = true", "anonymous = true\npassword = 'x'", `:10: unknown key "link.password"`},
		{"queue:#", "queue:>", ":12: link.exclude: in"},
		{`permissions = "groups"`, `permissions = "all"`, ":17: user.groups: has no effect"},
		{"news.>", "news.#", `:21: authorization.rule.topic: in "news.#" the wildcard`},
		{`queue = "orders.>"`, "", ":28: policy: needs queue or topic"},
		{"total > 100", "total >", ":39: composite: "},
	} {
		_, err := parse("weft.toml", []byte(strings.Replace(forJMS, tc.old, tc.written, 1)), Default())
		if err == nil || !strings.Contains(err.Error(), "weft.toml"+tc.want) {
			t.Errorf("with %s: %v, want %q", tc.written, err, tc.want)
		}
	}
}

func TestAWrittenFileLoadsAsTheSameConfig(t *testing.T) {
	t.Setenv("WEFT_TEST_PASSWORD", "it's \"quoted\"\n")
	dir := t.TempDir()
	write(t, dir, "secret", "from a file")
	files := testcert.New(t)
	files.WriteStores(t, dir)
	secure := "listen.amqps = ':0'\n[tls]\ncert = '" + files.Cert + "'\nkey = '" + files.Key + "'\nmin_version = '1.3'\n" +
		"[[link]]\nto = 'a:1'\nanonymous = true\ntls = { truststore = 'trust.p12', truststore_password = 'store password', verify_name = false }"
	for _, text := range []string{"", "listener = []", "listener = []\n[listen]", everything, forJMS, secure} {
		c, err := load(write(t, dir, "weft.toml", text), Default())
		if err != nil {
			t.Fatal(err)
		}
		checkWritten(t, c)
	}
}

// handshake returns the first error of either side.
func handshake(t *testing.T, server, client TLS) error {
	t.Helper()
	serverSettings, err := server.Server()
	if err != nil {
		t.Fatal(err)
	}
	clientSettings, err := client.Client()
	if err != nil {
		t.Fatal(err)
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", serverSettings)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	served := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			err = conn.(*tls.Conn).Handshake()
			_ = conn.Close()
		}
		served <- err
	}()
	conn, err := tls.DialWithDialer(&net.Dialer{Timeout: 20 * time.Second}, "tcp", listener.Addr().String(), clientSettings)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	return <-served
}

func TestJavaStoresServeBothSides(t *testing.T) {
	dir, strangerDir := t.TempDir(), t.TempDir()
	testcert.New(t).WriteStores(t, dir)
	testcert.New(t).WriteStores(t, strangerDir)
	load := func(keys, trust string) (side TLS) {
		if err := side.ReadKeyStore(keys, testcert.StorePassword, ""); err != nil {
			t.Fatal(err)
		}
		if err := side.ReadTrustStore(trust, testcert.StorePassword); err != nil {
			t.Fatal(err)
		}
		return side
	}
	for _, kind := range []string{".jks", ".p12"} {
		keys, trust := filepath.Join(dir, "key"+kind), filepath.Join(dir, "trust"+kind)
		ours := load(keys, trust)
		if err := handshake(t, ours, load(keys, keys)); err != nil {
			t.Errorf("%s: %v", kind, err)
		}
		if handshake(t, ours, load(filepath.Join(strangerDir, "key"+kind), trust)) == nil {
			t.Errorf("%s: a client with an untrusted certificate got in", kind)
		}
		misnamed := ours
		if misnamed.ServerName = "other.example"; handshake(t, ours, misnamed) == nil {
			t.Errorf("%s: a wrong name passed", kind)
		}
		if misnamed.AnyName = true; handshake(t, ours, misnamed) != nil {
			t.Errorf("%s: the name was checked against the setting", kind)
		}
		if handshake(t, load(filepath.Join(strangerDir, "key"+kind), trust), misnamed) == nil {
			t.Errorf("%s: without the name, the chain went unchecked too", kind)
		}
		if err := new(TLS).ReadKeyStore(keys, "not the one", ""); err == nil || !strings.Contains(err.Error(), "password") {
			t.Errorf("%s with a wrong password: %v", kind, err)
		}
		if new(TLS).ReadKeyStore(trust, testcert.StorePassword, "") == nil {
			t.Errorf("%s: a store without a key was accepted", kind)
		}
		whole, _ := os.ReadFile(keys)
		if new(TLS).ReadKeyStore(write(t, dir, "cut", string(whole[:len(whole)/2])), testcert.StorePassword, "") == nil {
			t.Errorf("%s: half a store was accepted", kind)
		}
	}
}
