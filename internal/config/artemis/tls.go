package artemis

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/config/javaconf"
)

var tlsOptions = strings.Fields(`keyStorePath keyStorePassword keyStoreType keyStoreProvider keyStoreAlias trustStorePath trustStorePassword trustStoreType
	trustStoreProvider needClientAuth wantClientAuth verifyHost trustAll enabledProtocols enabledCipherSuites sniHost crlPath`)

// readTLS reads what acceptors and connectors have in common. It is nil if TLS is off.
func readTLS(n *node) *config.TLS {
	if !n.one("sslEnabled").flag(false) {
		for _, name := range tlsOptions {
			n.one(name).dismiss(config.Risky, "it has no effect without sslEnabled=true, as in Artemis")
		}
		return nil
	}
	tls := new(config.TLS)
	readKeyStore(n, tls)
	if option := n.one("enabledProtocols"); option != nil {
		verdict, reason := javaconf.LimitVersions(tls, option.list())
		option.report(verdict, "%s", reason)
	}
	if option := n.one("enabledCipherSuites"); option != nil {
		verdict, reason := javaconf.LimitSuites(tls, option.list())
		option.report(verdict, "%s", reason)
	}
	return tls
}

func readAcceptorTLS(n *node) *config.TLS {
	tls := readTLS(n)
	if tls == nil {
		return nil
	}
	if n.one("keyStorePath") == nil {
		n.report(config.Refused, "sslEnabled=true needs keyStorePath")
	}
	need, verify, trusts := n.one("needClientAuth"), n.one("verifyHost"), n.one("trustStorePath") != nil
	needed, wanted := need.flag(false), n.one("wantClientAuth").flag(false)
	if needed && !trusts {
		need.refuse("needs trustStorePath")
	}
	if !needed && !(wanted && trusts) {
		n.one("trustStorePath").dismiss(config.Meaningless, "clients' certificates are checked only with needClientAuth or wantClientAuth")
		for _, name := range []string{"trustStorePassword", "trustStoreType", "trustStoreProvider", "verifyHost"} {
			n.one(name).dismiss("", "")
		}
		return tls
	}
	tls.OptionalClientCert = !needed
	readTrustStore(n, tls)
	if verify.flag(false) {
		verify.refuse("Weft cannot check a client's host name against its certificate; remove this")
	}
	return tls
}

// storeKind returns "pem", "pemcfg", or "" for JKS and PKCS12, which the file itself tells apart, as in Java.
func storeKind(n *node, store string) (kind string) {
	for _, option := range []*node{n.one(store + "Provider"), n.one(store + "Type")} { // The provider once named the type.
		switch text := strings.ToLower(option.text()); text {
		case "", "jks", "pkcs12", "sun", "sunjsse":
		case "pem", "pemcfg":
			kind = text
		default:
			option.refuse("Weft reads JKS, PKCS12, PEM and PEMCFG stores; convert this one with keytool -importkeystore -deststoretype PKCS12")
		}
	}
	return kind
}

func readKeyStore(n *node, tls *config.TLS) {
	store, password, kind := n.one("keyStorePath"), n.one("keyStorePassword").password(), storeKind(n, "keyStore")
	path, ok := store.path(n.t.etc)
	if !ok {
		return
	}
	var err error
	switch kind {
	case "":
		err = tls.ReadKeyStore(path, password, "")
	case "pem":
		err = readPEM(tls, path, path)
	default: // The file names the two others.
		var sources map[string]string
		if sources, err = javaconf.ReadProperties(path); err == nil {
			err = readPEM(tls, n.t.find(sources["source.cert"], filepath.Dir(path)), n.t.find(sources["source.key"], filepath.Dir(path)))
		}
	}
	if err != nil {
		store.refuse("%v", err)
	}
}

func readPEM(tls *config.TLS, cert, key string) error {
	if err := cmp.Or(loadPEM(cert, &tls.CertPEM, &tls.From.Cert), loadPEM(key, &tls.KeyPEM, &tls.From.Key)); err != nil {
		return err
	}
	_, err := tls.Server()
	return err
}

func loadPEM(path string, content, from *string) error {
	text, err := config.ReadText(path)
	if *content = string(text); err == nil {
		*from, err = filepath.Abs(path)
	}
	return err
}

func readTrustStore(n *node, tls *config.TLS) {
	store, password, kind := n.one("trustStorePath"), n.one("trustStorePassword").password(), storeKind(n, "trustStore")
	path, ok := store.path(n.t.etc)
	if !ok {
		return
	}
	var err error
	if kind == "" {
		err = tls.ReadTrustStore(path, password)
	} else if err = loadPEM(path, &tls.CAPEM, &tls.From.CA); err == nil {
		if !x509.NewCertPool().AppendCertsFromPEM([]byte(tls.CAPEM)) {
			err = fmt.Errorf("%s holds no PEM certificate", path)
		}
	}
	if err != nil {
		store.refuse("%v", err)
	}
}
