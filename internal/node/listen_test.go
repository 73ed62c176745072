package node

import (
	"bufio"
	"crypto/tls"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/config"
)

// stompGreeting returns the first line of the answer to an anonymous login.
func stompGreeting(t *testing.T, address string, trust *config.TLS) (string, error) {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	must(t, err)
	defer func() { _ = conn.Close() }()
	must(t, conn.SetDeadline(time.Now().Add(20*time.Second)))
	if trust != nil {
		settings, err := trust.Client()
		must(t, err)
		settings.ServerName = "127.0.0.1"
		conn = tls.Client(conn, settings)
	}
	if _, err := conn.Write([]byte("CONNECT\n\n\x00")); err != nil {
		return "", err
	}
	return bufio.NewReader(conn).ReadString('\n')
}

func TestOnlyAPortThatNobodyAskedForMayBeTaken(t *testing.T) {
	first, _ := start(t, testConfig(t))
	taken := first.Addresses().AMQP
	cfg := testConfig(t)
	cfg.Listen = config.Listen{AMQP: anyPort, OpenWire: taken, STOMP: taken, HTTP: taken, OptionalOthers: true, OptionalHTTP: true}
	n, log := start(t, cfg)
	if bound := n.Addresses(); bound != (config.Listen{AMQP: bound.AMQP}) || strings.Count(log.String(), "going on without") != 3 {
		t.Errorf("bound %+v, and logged %s", bound, log)
	}
	for _, listen := range []config.Listen{{OpenWire: taken}, {STOMP: taken}, {HTTP: taken}} {
		cfg.DataDir, cfg.Listen = t.TempDir(), listen
		if n, err := Start(cfg, slog.New(slog.DiscardHandler)); err == nil {
			t.Errorf("%+v started", listen)
			must(t, n.Close())
		}
	}
}

func TestABrokerOfAClusterTakesAnotherHTTPPortAndSaysWhich(t *testing.T) {
	first, _ := start(t, testConfig(t))
	cfg := testConfig(t)
	cfg.Listen = config.Listen{AMQP: anyPort, HTTP: first.Addresses().AMQP, OptionalHTTP: true}
	cfg.ClusterLogin = config.ClusterLogin{User: "peers", Password: "secret"}
	n, log := start(t, cfg)
	if bound := n.Addresses().HTTP; !strings.HasPrefix(bound, "127.0.0.1:") || !strings.Contains(log.String(), "url=http://"+bound) {
		t.Errorf("HTTP is at %q, and the log has %s", bound, log)
	}
}

func TestAnAutoListenerTellsProtocolsApart(t *testing.T) {
	cfg := testConfig(t)
	cfg.Listen, cfg.Listeners = config.Listen{}, []config.Listener{{Name: "all", Protocol: config.Auto, Address: anyPort}}
	n, _ := start(t, cfg)
	must(t, tryLogin(n, "guest:guest", ""))
	if line, err := stompGreeting(t, n.Addresses().STOMP, nil); line != "CONNECTED\n" {
		t.Errorf("STOMP got %q, %v", line, err)
	}
}

func TestEveryKindOfListenerAcceptsLinks(t *testing.T) {
	spokeConfig, hubConfig := testConfig(t), testConfig(t)
	spokeConfig.Listen = config.Listen{OpenWire: anyPort, STOMP: anyPort, WebSocket: anyPort}
	spokeConfig.Listeners = []config.Listener{{Name: "all", Protocol: config.Auto, Address: anyPort}}
	spoke, _ := start(t, spokeConfig)
	for _, l := range spoke.bound {
		hubConfig.Links = append(hubConfig.Links, config.Link{Address: l.Address, User: "guest", Password: "guest"})
	}
	hub, _ := start(t, hubConfig)
	awaitLinks(t, hub, 4)
}

func TestEachListenerHasItsOwnCertificateAndReloadsIt(t *testing.T) {
	a, b, renewed := certificate(t), certificate(t), certificate(t)
	cfg := testConfig(t)
	listeners := func(first *config.TLS) []config.Listener {
		return []config.Listener{{Name: "a", Protocol: config.STOMP, Address: anyPort, TLS: first}, {Name: "b", Protocol: config.STOMP, Address: anyPort, TLS: &b}}
	}
	cfg.Listen, cfg.Listeners = config.Listen{}, listeners(&a)
	n, log := start(t, cfg)
	shows := func(i int, certificate config.TLS) bool {
		line, _ := stompGreeting(t, n.bound[i].Address, &config.TLS{CAPEM: certificate.CertPEM})
		return line == "CONNECTED\n"
	}
	if !shows(0, a) || !shows(1, b) || shows(0, b) {
		t.Error("the listeners do not show their own certificates")
	}
	cfg.Listeners = listeners(&renewed)
	must(t, n.Reload(cfg))
	if !shows(0, renewed) || !shows(1, b) || strings.Contains(log.String(), "needs a restart") {
		t.Errorf("the new certificate was not taken up: %s", log)
	}
}
