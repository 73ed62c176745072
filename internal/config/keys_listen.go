package config

import (
	"strings"
)

// MaxListeners bounds the listeners of one broker.
const MaxListeners = 256

// readListeners reads [listen], [tls] and [[listener]].
func readListeners(t *table, c *Config) {
	if t.has("listener") { // They replace the default listeners, apart from HTTP.
		c.Listen = Listen{HTTP: c.Listen.HTTP, OptionalHTTP: c.Listen.OptionalHTTP}
	}
	t.table("listen", func(listen *table) {
		if len(listen.values) == 0 && !t.has("listener") {
			listen.problem("", "lists no listener; give it one such as amqp, openwire, mqtt, kafka or http, or leave the table out")
		}
		c.Listen = readListen(listen)
		if listen.has("amqps") && !t.has("tls") {
			listen.problem("amqps", "needs a [tls] table with cert and key")
		}
	})
	t.table("tls", func(tls *table) {
		c.TLS = readServerTLS(tls)
		if c.Listen.AMQPS == "" {
			tls.problem("", "has no effect without an amqps address in [listen]")
		}
	})
	t.tables("listener", func(t *table) {
		l := readListener(t)
		if len(c.Listeners) == MaxListeners {
			t.problem("", "the limit is %d listeners", MaxListeners)
		} else if err := l.Clash(append(c.AllListeners(), Listener{Name: "http", Address: c.Listen.HTTP})); err != nil {
			t.problem("", "%v", err)
		} else {
			c.Listeners = append(c.Listeners, l)
		}
	})
}

func readListen(t *table) (l Listen) {
	taken := make(map[string]string)
	for _, p := range l.Ports() {
		address := t.text(p.Key, CheckListenAddress)
		if _, port, err := SplitAddress(address); err == nil && port != 0 && taken[address] != "" {
			t.problem(p.Key, "has the same address as %s", taken[address])
		}
		taken[address], *p.Address = p.Key, address
	}
	return l
}

func readListener(t *table) Listener {
	t.require("protocol", "address")
	l := Listener{
		Name:           t.text("name", CheckName),
		Protocol:       Protocol(t.choice("protocol", protocolNames...)),
		Address:        t.text("address", CheckListenAddress),
		MaxConnections: t.count("connections"),
		Announce:       t.text("announce", nil),
	}
	if l.Name == "" {
		l.Name = string(l.Protocol)
	}
	if l.Announce != "" {
		t.remark("announce", l.AnnounceRemarks())
	}
	readAcceptor(t, &l)
	t.table("tls", func(t *table) { l.TLS = new(readServerTLS(t)) })
	if l.Protocol.SpeaksOpenWire() {
		t.table("openwire", func(t *table) { l.OpenWire = readOpenWire(t) })
	}
	return l
}

func readOpenWire(t *table) OpenWireOptions {
	return OpenWireOptions{
		MaxFrameBytes: t.size("frame_size", leastMessageBytes, MaxMessageBytes),
		MaxInactivity: t.timeout("inactivity", LeastDuration, MostDuration),
		InitialDelay:  t.timeout("initial_delay", LeastDuration, MostDuration),
		Loose:         !t.flag("tight_encoding", true),
		NoCache:       !t.flag("cache", true),
	}
}

func readServerTLS(t *table) TLS {
	if !t.has("keystore") {
		t.require("cert", "key")
	}
	tls := readTLS(t, "client_ca", "client_truststore")
	if tls.OptionalClientCert = t.flag("client_cert_optional", false); tls.OptionalClientCert && !t.has("client_ca") && !t.has("client_truststore") {
		t.problem("client_cert_optional", "has no effect without client_ca or client_truststore")
	}
	return tls
}

func readLinkTLS(t *table) TLS {
	if t.has("cert") || t.has("key") {
		t.require("cert", "key")
	}
	tls := readTLS(t, "ca", "truststore")
	tls.ServerName = t.text("server_name", CheckName)
	tls.AnyName = !t.flag("verify_name", true)
	return tls
}

func readTLS(t *table, caKey, trustKey string) TLS {
	tls := TLS{
		CertPEM: t.file("cert"), KeyPEM: t.file("key"), CAPEM: t.file(caKey),
		From:   TLSFiles{Cert: absolute(t.path("cert")), Key: absolute(t.path("key")), CA: absolute(t.path(caKey))},
		Only13: t.choice("min_version", "1.2", "1.3") == "1.3",
		CipherSuites: strings.Join(t.texts("cipher_suites", func(name string) error {
			_, err := CipherSuite(name)
			return err
		}), ","),
	}
	t.refuseEmpty("cipher_suites")
	if tls.CertPEM != "" && tls.KeyPEM != "" {
		if _, _, err := (TLS{CertPEM: tls.CertPEM, KeyPEM: tls.KeyPEM}).parse(); err != nil {
			t.problem("cert", "does not make a pair with key: %v", err)
		}
	}
	if _, _, err := (TLS{CAPEM: tls.CAPEM}).parse(); err != nil {
		t.problem(caKey, "%v", err)
	}
	t.exclusive("keystore", "cert")
	t.exclusive("keystore", "key")
	t.exclusive(trustKey, caKey)
	if path := t.path("keystore"); path != "" {
		if err := tls.ReadKeyStore(path, t.secret("keystore_password"), t.secret("key_password")); err != nil {
			t.problem("keystore", "%v", err)
		}
	}
	if path := t.path(trustKey); path != "" {
		if err := tls.ReadTrustStore(path, t.secret("truststore_password")); err != nil {
			t.problem(trustKey, "%v", err)
		}
	}
	return tls
}
