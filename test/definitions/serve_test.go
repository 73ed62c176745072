package definitions

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/testcert"
	"github.com/weftmq/weft/test/harness"
)

func TestABadFileChangesNothingAndAnUnreachableUpstreamIsNotBad(t *testing.T) {
	t.Parallel()
	s, good := newSite(t, `"$@" --definitions d.json`), shopFile(t)
	good = strings.Replace(good, `"policies": [`, `"policies": [{"vhost": "shop", "name": "fed", "pattern": "^events$", "definition": {"federation-upstream": "up", "ha-mode": "all"}},`, 1)
	s.write("d.json", good)
	must(t, s.Start())
	ann := api("http://ann:s3cret@" + s.HTTP)
	before := ann.do(t, "GET", "definitions", "")
	if log := s.Log(); !strings.Contains(log, "ha-mode has no effect") || strings.Contains(log, "s3cret") {
		t.Errorf("the log is:\n%s", log)
	}

	bad := strings.NewReplacer(`"shop"`, `"new"`, `"s3cret"`, `"other"`, `"destination": "events"`, `"destination": "evnts"`).Replace(good)
	const named = `19: binding from "amq.topic" to "evnts"`
	status, reply, err := ann.try("POST", "definitions", bad)
	if err != nil || status != http.StatusBadRequest || !strings.Contains(strings.ReplaceAll(reply, `\`, ""), named) {
		t.Errorf("through the API: %d %s, %v", status, reply, err)
	}
	must(t, s.Stop())
	s.write("d.json", bad)
	if err := s.Start(); err == nil || !strings.Contains(err.Error(), "d.json:"+named) {
		t.Errorf("at the start: %v", err)
	}
	s.write("d.json", "{}")
	must(t, s.Start())
	if after := ann.do(t, "GET", "definitions", ""); after != before {
		t.Errorf("before: %s\nafter: %s", before, after)
	}
}

func TestImportedUsersHaveTheirRightsAndMessagesOutliveTheNextImport(t *testing.T) {
	t.Parallel()
	s := newSite(t, `"$@" --definitions d.json`)
	s.write("d.json", shopFile(t))
	must(t, s.Start())
	conn, ch := open(t, "amqp://ann:s3cret@"+s.AMQP+"/shop")
	if name := conn.Properties["cluster_name"]; name != "north" || !publishes(ch, "events", "ann.1") || publishes(ch, "events", "bob.1") {
		t.Errorf("the cluster is %q, or ann's topics are wrong", name)
	}
	s.Kill()
	must(t, s.Start())
	for _, login := range []string{"guest:guest", "locked:", "old:wrong"} {
		if conn, err := amqp.Dial("amqp://" + login + "@" + s.AMQP + "/shop"); err == nil {
			t.Errorf("%s got in", login)
			_ = conn.Close()
		}
	}
	conn, ch = open(t, "amqp://old:pw@"+s.AMQP+"/shop")
	if m, ok, err := ch.Get("orders", true); !ok || m.RoutingKey != "ann.1" {
		t.Errorf("got %+v, %v", m, err)
	}
	api("http://ann:s3cret@"+s.HTTP).do(t, "DELETE", "users/old", "")
	harness.Eventually(t, "the deleted user's connection to close", conn.IsClosed)
}

func TestAKillDuringALargeImportLeavesAllOrNothing(t *testing.T) {
	t.Parallel()
	const queues = 10_000
	var entries []string
	for i := range queues {
		entries = append(entries, fmt.Sprintf(`{"vhost": "big", "name": "q%d"}`, i))
	}
	file := `{"vhosts": [{"name": "big"}], "users": [{"name": "ann", "tags": ""}], "queues": [` + strings.Join(entries, ",\n") + `]}`
	s := newSite(t, `"$@"`)
	must(t, s.Start())
	guest, answered := guestAt(s.HTTP), make(chan int, 1)
	go func() {
		status, _, _ := guest.try("POST", "definitions", file) // The kill may cut it off.
		answered <- status
	}()
	harness.Eventually(t, "the import to show", func() bool { _, reply, _ := guest.try("GET", "vhosts", ""); return strings.Contains(reply, `"big"`) })
	s.Kill()
	<-answered
	must(t, s.Start())
	// Whatever was visible is on disk, and the rest with it.
	if exported := guest.do(t, "GET", "definitions", ""); strings.Count(exported, `"name":"q`) != queues || !strings.Contains(exported, `"ann"`) {
		t.Errorf("there are %d queues", strings.Count(exported, `"name":"q`))
	}
}

func TestARabbitMQConfGivesListenersTLSAndTheDefaultUser(t *testing.T) {
	t.Parallel()
	s, cert := newSite(t, `"$1" serve --config rabbitmq.conf --data data`), testcert.New(t)
	https, err := harness.FreeAddress()
	must(t, err)
	s.write("rabbitmq.conf", strings.Join([]string{
		"listeners.tcp = none", "listeners.ssl.default = " + s.AMQPS, "ssl_options.certfile = " + cert.Cert, "ssl_options.keyfile = " + cert.Key,
		"ssl_options.cacertfile = " + cert.Cert, "ssl_options.verify = verify_peer", "ssl_options.fail_if_no_peer_cert = true",
		"management.tcp.ip = 127.0.0.1", "management.tcp.port = " + portOf(s.HTTP),
		"management.ssl.ip = 127.0.0.1", "management.ssl.port = " + portOf(https), "management.ssl.certfile = " + cert.Cert, "management.ssl.keyfile = " + cert.Key,
		"default_user = ann", "default_pass = s3cret", "default_vhost = shop", "cluster_name = north", "heartbeat = 7",
	}, "\r\n"))
	must(t, s.Start())

	authority, err := os.ReadFile(cert.Cert)
	must(t, err)
	pair, err := tls.LoadX509KeyPair(cert.Cert, cert.Key)
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	url := "amqps://ann:s3cret@" + s.AMQPS + "/shop"
	if _, err := amqp.DialTLS(url, &tls.Config{RootCAs: roots}); err == nil {
		t.Error("a client with no certificate got in")
	}
	conn, err := amqp.DialTLS(url, &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}})
	must(t, err)
	if conn.Properties["cluster_name"] != "north" || conn.Config.Heartbeat.Seconds() != 7 {
		t.Errorf("the cluster is %q, and the heartbeat %v", conn.Properties["cluster_name"], conn.Config.Heartbeat)
	}
	must(t, conn.Close())

	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	for login, want := range map[string]int{"ann:s3cret": http.StatusOK, "guest:guest": http.StatusUnauthorized} {
		response, err := client.Get("https://" + login + "@" + https + "/api/users")
		must(t, err)
		if must(t, response.Body.Close()); response.StatusCode != want {
			t.Errorf("over HTTPS, %s gets %d", login, response.StatusCode)
		}
	}

	api("http://ann:s3cret@"+s.HTTP).do(t, "PUT", "users/ann", `{"password": "new", "tags": "administrator"}`)
	s.Kill()
	must(t, s.Start())
	api("http://ann:new@"+s.HTTP).do(t, "GET", "permissions/shop/ann", "")
}
