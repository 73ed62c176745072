package mqtt_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/paho"
	paho3 "github.com/eclipse/paho.mqtt.golang"

	"github.com/weftmq/weft/internal/testcert"
	"github.com/weftmq/weft/test/harness"
	"github.com/weftmq/weft/test/mqtt/raw"
)

// site is a broker with every kind of listener, and with limits.
type site struct {
	*harness.Weft
	secure, secureWeb, auto string
	known, unknown          tls.Certificate // Both are trusted, and the first names a user.
}

const siteConfig = `
[mqtt]
anonymous = false
certificate_login = "common_name"
keep_alive = "1m"
session_expiry = "5m"
sessions = 1
retained_size = "4KiB"

[[listener]]
protocol = "auto"
address = %[1]q
[[listener]]
name = "mqtts"
protocol = "mqtt"
address = %[2]q
tls = { cert = %[4]q, key = %[5]q, client_ca = %[6]q, client_cert_optional = true }
[[listener]]
name = "wss"
protocol = "websocket"
address = %[3]q
tls = { cert = %[4]q, key = %[5]q, client_ca = %[6]q }
`

func TestAccess(t *testing.T) {
	t.Parallel()
	var s site
	var err error
	for _, address := range []*string{&s.auto, &s.secure, &s.secureWeb} {
		*address, err = harness.FreeAddress()
		must(t, err)
	}
	known, unknown := testcert.New(t), testcert.New(t)
	s.known, err = tls.LoadX509KeyPair(known.Cert, known.Key)
	must(t, err)
	s.unknown, err = tls.LoadX509KeyPair(unknown.Cert, unknown.Key)
	must(t, err)
	o := options("", fmt.Sprintf(siteConfig, s.auto, s.secure, s.secureWeb, known.Cert, known.Key, joinFiles(t, known.Cert, unknown.Cert)))
	s.Weft = harness.Serve(t, o)
	s.addUser(t, s.known.Leaf.Subject.CommonName, `{"password_hash": "", "tags": ""}`)
	t.Run("a certificate can choose a virtual host", func(t *testing.T) { certificateVHost(t, s) })
	together(t, s, map[string]func(*testing.T, site){
		"every listener serves both versions of MQTT 3": everyListener,
		"a certificate logs its user in":                certificateLogin,
		"topic permissions are followed as they change": topicPermissions,
		"a permission can name the client identifier":   clientPermissions,
		"a user name can choose a virtual host":         virtualHosts,
		"limits are said and kept":                      limits,
		"a session is its user's":                       sessionOwner,
		"retained messages are not copied without end":  retainedCopies,
	})
}

func (s site) addUser(t *testing.T, name, body string) {
	s.API(t, "PUT", "users/"+name, body, nil)
	s.API(t, "PUT", "permissions/%2F/"+name, `{"configure": "", "write": "^amq\\.topic$", "read": "^amq\\.topic$"}`, nil)
}

func (s site) trusting(certificates ...tls.Certificate) *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(s.known.Leaf)
	return &tls.Config{RootCAs: roots, Certificates: certificates}
}

func as(user, password string) paho.Connect {
	return paho.Connect{Username: user, UsernameFlag: true, Password: []byte(password), PasswordFlag: true}
}

func everyListener(t *testing.T, s site) {
	payload := strings.Repeat("\x00\xff", 50_000)
	for i, url := range []string{"tcp://" + s.Address("mqtt"), "tcp://" + s.auto, "ssl://" + s.secure, "ws://" + s.Address("websocket") + "/mqtt", "wss://" + s.secureWeb} {
		for version := uint(3); version <= 4; version++ {
			o := paho3.NewClientOptions().AddBroker(url).SetClientID(unique()).SetProtocolVersion(version).SetTLSConfig(s.trusting(s.known))
			if i < 4 { // The last has only its certificate.
				o.SetUsername("guest").SetPassword("guest")
			}
			c, topic, inbox := paho3.NewClient(o), unique(), make(chan paho3.Message, 1)
			must(t, finished(c.Connect()))
			must(t, finished(c.Subscribe(topic, 2, func(_ paho3.Client, m paho3.Message) { inbox <- m })))
			must(t, finished(c.Publish(topic, 2, false, payload)))
			if m := receive(t, inbox); string(m.Payload()) != payload || m.Qos() != 2 {
				t.Errorf("%s, level %d: got %d bytes at QoS %d", url, version, len(m.Payload()), m.Qos())
			}
			c.Disconnect(0)
		}
	}
}

func certificateLogin(t *testing.T, s site) {
	for name, tc := range map[string]struct {
		config *tls.Config
		hello  paho.Connect
		reason byte
	}{
		"a user's certificate":             {s.trusting(s.known), paho.Connect{}, 0},
		"nobody's certificate":             {s.trusting(s.unknown), paho.Connect{}, 0x87},
		"no certificate, and no login":     {s.trusting(), paho.Connect{}, 0x87},
		"a certificate and a bad password": {s.trusting(s.known), as("guest", "wrong"), 0x86},
		"only the certificate's name":      {s.trusting(), as(s.known.Leaf.Subject.CommonName, ""), 0x86},
	} {
		socket, err := tls.Dial("tcp", s.secure, tc.config)
		must(t, err)
		if c, err := connectOver(t, socket, tc.hello); c.ack == nil || c.ack.ReasonCode != tc.reason {
			t.Errorf("%s: %v, %v; want the reason %#x", name, c.ack, err, tc.reason)
		}
	}
}

func certificateVHost(t *testing.T, s site) {
	user := s.known.Leaf.Subject.CommonName
	s.API(t, "PUT", "vhosts/devices", "", nil)
	s.API(t, "PUT", "permissions/devices/"+user, `{"configure": "", "write": ".*", "read": ".*"}`, nil)
	s.API(t, "PUT", "global-parameters/mqtt_default_vhosts", `{"value": {"`+user+`": "devices"}}`, nil)
	defer s.API(t, "DELETE", "global-parameters/mqtt_default_vhosts", "", nil)
	watcher := connect(t, s.Address("mqtt"), as("devices:guest", "guest")).subscribe("where", 1)
	socket, err := tls.Dial("tcp", s.secure, s.trusting(s.known))
	must(t, err)
	c, err := connectOver(t, socket, paho.Connect{})
	must(t, err)
	c.publish("where", "among the devices")
	watcher.expect("among the devices")
}

func topicPermissions(t *testing.T, s site) {
	address := s.Address("mqtt")
	s.addUser(t, "ann", `{"password": "secret", "tags": ""}`)
	allow := func(read string) {
		s.API(t, "PUT", "topic-permissions/%2F/ann", `{"exchange": "amq.topic", "write": "^home\\.{username}\\.", "read": "`+read+`"}`, nil)
	}
	allow(`^home\\.`)
	ann, guest := connect(t, address, as("ann", "secret")).subscribe("home/#", 1).subscribe("home/ann/+", 1), connect(t, address, as("guest", "guest"))
	if answer, _ := ann.Subscribe(patiently(t), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: "#"}}}); answer.Reasons[0] != 0x87 {
		t.Errorf("a forbidden filter gets %#x", answer.Reasons)
	}
	for _, topic := range []string{"home/bob/x", "home.ann.x", "$queue/orders", "$queue/topic://home.bob.x"} {
		if reason := ann.send(paho.Publish{Topic: topic, QoS: 1, Retain: true, Payload: []byte("forbidden")}); reason != 0x87 {
			t.Errorf("a message to %q gets %#x", topic, reason)
		}
	}
	guest.publish("home/bob/x", "readable")
	ann.expect("readable")
	allow(`^home\\.ann\\.`)
	guest.publish("home/bob/x", "no longer")
	ann.publish("home/ann/x", "her own")
	ann.expect("her own")

	hello := raw.Hello{User: "ann", Password: "secret"}
	old := greet(t, address, hello, false)
	if last := old.say(old.message(raw.QoS1, "home/bob/x", 1, "")).closes(); last != nil {
		t.Errorf("MQTT 3.1.1 got %q for a message that was dropped", last)
	}
	hello.Will = raw.Text("home/bob/x") + raw.Text("")
	dial(t, address).say(hello.Packet()).hear("\x20\x02\x00\x05")
}

func clientPermissions(t *testing.T, s site) {
	s.addUser(t, "fleet", `{"password": "secret", "tags": ""}`)
	s.API(t, "PUT", "topic-permissions/%2F/fleet", `{"exchange": "amq.topic", "write": "^car\\.{client_id}$", "read": "^car\\.{client_id}$"}`, nil)
	for _, tc := range []struct {
		id, filter string
		verdict    byte
	}{{"v1.7", "car/v1.7", 0}, {"v1.7", "car/v1/7", 0x87}, {"7", "car/8", 0x87}, {".*", "car/8", 0x87}, {"#", "car/#", 0x87}, {"*", "car/+", 0x87}} {
		greet(t, s.Address("mqtt"), raw.Hello{Level: 5, ID: tc.id, User: "fleet", Password: "secret"}, false).
			say(raw.Packet(raw.Subscribe, raw.Number(1), "\x00", raw.Text(tc.filter), "\x00")).
			hear(raw.Packet(raw.SubAck, raw.Number(1), string([]byte{0, tc.verdict})))
	}
}

func virtualHosts(t *testing.T, s site) {
	topic := unique()
	s.API(t, "PUT", "vhosts/shop", "", nil)
	shop, plain := connect(t, s.Address("mqtt"), as("shop:guest", "guest")), connect(t, s.Address("mqtt"), as("guest", "guest"))
	shop.retain(topic, "in the shop")
	plain.subscribe(topic, 1).expectNothing()
	shop.subscribe(topic, 1).expect("in the shop")
	s.API(t, "DELETE", "vhosts/shop", "", nil)
	s.API(t, "PUT", "vhosts/shop", "", nil)
	connect(t, s.Address("mqtt"), as("shop:guest", "guest")).subscribe(topic, 1).expectNothing()
}

func limits(t *testing.T, s site) {
	hello := as("guest", "guest")
	hello.ClientID, hello.Properties = "first", lasting("").Properties
	c := connect(t, s.Address("mqtt"), hello)
	if p := c.ack.Properties; *p.ServerKeepAlive != 60 || *p.SessionExpiryInterval != 300 {
		t.Errorf("CONNACK has %+v", p)
	}
	second := raw.Hello{ID: "second", Resume: true, User: "guest", Password: "guest"}
	dial(t, s.Address("mqtt")).say(second.Packet()).hear("\x20\x02\x00\x03")
	if reason := c.send(paho.Publish{Topic: unique(), QoS: 1, Retain: true, Payload: make([]byte, 5000)}); reason != 0x97 {
		t.Errorf("too large a retained message gets %#x", reason)
	}
	greet(t, s.Address("mqtt"), raw.Hello{ID: "first", User: "guest", Password: "guest"}, false)
	greet(t, s.Address("mqtt"), second, false)
}

func sessionOwner(t *testing.T, s site) {
	address := s.Address("mqtt")
	for _, user := range []string{"owner", "stranger"} {
		s.addUser(t, user, `{"password": "secret", "tags": ""}`)
	}
	hello := raw.Hello{Level: 5, ID: unique(), User: "owner", Password: "secret"}
	first := greet(t, address, hello, false)
	for _, resume := range []bool{false, true} {
		dial(t, address).say(raw.Hello{ID: hello.ID, Resume: resume, User: "stranger", Password: "secret"}.Packet()).hear("\x20\x02\x00\x05")
	}
	first.ping()
	hello.User, hello.Password = "guest", "guest" // Who may do anything with its queue.
	greet(t, address, hello, false)
	first.dismissed(0x8e)
}

func retainedCopies(t *testing.T, s site) {
	address, topic := s.Address("mqtt"), unique()
	p := connect(t, address, as("guest", "guest"))
	p.retain(topic, strings.Repeat("x", 1000))
	hello := raw.Hello{Level: 5, User: "guest", Password: "guest", Properties: "\x21\x00\x01"}
	subscribe := func(times int) string {
		return raw.Packet(raw.Subscribe, raw.Number(1), "\x00", strings.Repeat(raw.Text(topic)+"\x01", times))
	}
	repeating := greet(t, address, hello, false).say(subscribe(300))
	repeating.next()
	repeating.next()
	repeating.say(ack(raw.PubAck, 1)).ping().ping().say(subscribe(10_001)).dismissed(0x97)

	last := greet(t, address, hello, false).say(strings.Repeat(subscribe(1), 30)).closes()
	if !strings.HasPrefix(last[len(last)-1], "\xe0\x97") {
		t.Errorf("a client that takes none of its copies is told %q", last[len(last)-1])
	}

	// One that cannot be refused does not leave the old value behind.
	p.send(paho.Publish{Topic: topic, Retain: true, Payload: make([]byte, 5000)})
	p.subscribe(topic, 1).expectNothing()
}

func TestSessionsAndTheirUsers(t *testing.T) {
	t.Parallel()
	s := site{Weft: harness.Serve(t, options("", ""))}
	address := s.Address("mqtt")
	for _, user := range []string{"ann", "bob"} {
		s.addUser(t, user, `{"password": "secret", "tags": ""}`)
	}
	hello := raw.Hello{ID: "worker", Resume: true, User: "ann", Password: "secret"}
	greet(t, address, hello, false).subscribe("$share/g/jobs", 1).leave()
	connect(t, address, paho.Connect{}).publish("jobs", "waiting")
	s.API(t, "PUT", "topic-permissions/%2F/ann", `{"exchange": "amq.topic", "write": "", "read": "^other$"}`, nil)
	s.Kill()
	must(t, s.Start())
	dial(t, address).say(raw.Hello{ID: hello.ID, User: "bob", Password: "secret"}.Packet()).hear("\x20\x02\x00\x05")

	// A share that is denied when its session resumes goes on once the right is back.
	ann := greet(t, address, hello, true).ping()
	s.API(t, "DELETE", "topic-permissions/%2F/ann", "", nil)
	ann.hear(ann.message(raw.QoS1, "jobs", 1, "waiting"))

	_, port, _ := net.SplitHostPort(address)
	s.API(t, "PUT", "vhosts/tenant", "", nil)
	s.API(t, "PUT", "global-parameters/mqtt_port_to_vhost_mapping", `{"value": {"`+port+`": "tenant"}}`, nil)
	connect(t, address, as("guest", "guest")).retain("where", "tenant")
	connect(t, address, as("tenant:guest", "guest")).subscribe("where", 1).expect("tenant")
	connect(t, address, as("/:guest", "guest")).subscribe("where", 1).expectNothing()
	s.API(t, "PUT", "global-parameters/mqtt_port_to_vhost_mapping", `{"value": ["tenant"]}`, nil)
	dial(t, address).say(raw.Hello{}.Packet()).hear("\x20\x02\x00\x03")
}

func joinFiles(t *testing.T, paths ...string) (joined string) {
	var all []byte
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(t, err)
		all = append(all, text...)
	}
	joined = filepath.Join(t.TempDir(), "joined")
	must(t, os.WriteFile(joined, all, 0o600))
	return joined
}
