package activemq

import (
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/config/javaconf"
)

// sslContext is where the broker's stores are. They are opened only if a listener or a link uses TLS.
type sslContext struct {
	keyStore, keyStorePassword, keyPassword *attribute
	trustStore, trustStorePassword          *attribute
}

// readSSLContext falls back to Java's own properties, as ActiveMQ does.
func (t *translator) readSSLContext(broker *element) sslContext {
	property := func(name string) *attribute {
		if _, given := t.opts.Variables[name]; !given {
			return nil
		}
		return &attribute{of: broker, line: broker.line, name: "-D " + name, raw: t.opts.Variables[name], expanded: true}
	}
	ssl := sslContext{
		keyStore: property("javax.net.ssl.keyStore"), keyStorePassword: property("javax.net.ssl.keyStorePassword"),
		trustStore: property("javax.net.ssl.trustStore"), trustStorePassword: property("javax.net.ssl.trustStorePassword"),
	}
	for _, e := range broker.path("sslContext", "sslContext") {
		ssl = sslContext{
			keyStore: e.attribute("keyStore"), keyStorePassword: e.attribute("keyStorePassword"), keyPassword: e.attribute("keyStoreKeyPassword"),
			trustStore: e.attribute("trustStore"), trustStorePassword: e.attribute("trustStorePassword"),
		}
		for _, name := range []string{"keyStoreType", "trustStoreType"} {
			// As in Java, the file itself tells which of the two it is.
			if a := e.attribute(name); !slices.Contains([]string{"", "jks", "pkcs12"}, strings.ToLower(a.text())) {
				a.refuse("Weft reads only JKS and PKCS12 stores")
			}
		}
		if a := e.attribute("protocol"); a != nil && !slices.Contains([]string{"TLS", "SSL"}, a.text()) {
			a.report(config.Translated, "Weft speaks TLS 1.2 and 1.3; enabledProtocols=TLSv1.3 in a URI leaves only the latter")
		}
	}
	return ssl
}

func (t *translator) readKeyStore(tls *config.TLS) {
	if path, ok := t.ssl.keyStore.resource(t.variables.system["activemq.conf"]); ok {
		if err := tls.ReadKeyStore(path, t.ssl.keyStorePassword.password(), t.ssl.keyPassword.password()); err != nil {
			t.ssl.keyStore.refuse("%v", err)
		}
	}
}

func (t *translator) readTrustStore(tls *config.TLS) {
	if path, ok := t.ssl.trustStore.resource(t.variables.system["activemq.conf"]); ok {
		if err := tls.ReadTrustStore(path, t.ssl.trustStorePassword.password()); err != nil {
			t.ssl.trustStore.refuse("%v", err)
		}
	}
}

func (t *translator) serverTLS(uri *attribute, options *element) *config.TLS {
	tls := readTLSOptions(options)
	if t.ssl.keyStore == nil {
		uri.refuse("TLS needs an sslContext with a keyStore, or -D javax.net.ssl.keyStore=FILE")
	}
	t.readKeyStore(tls)
	if need := options.attribute("needClientAuth"); need.flag(false) {
		if t.ssl.trustStore == nil {
			need.refuse("needs an sslContext with a trustStore, or -D javax.net.ssl.trustStore=FILE")
		}
		t.readTrustStore(tls)
	}
	if a := options.attribute("verifyHostName"); a.flag(false) {
		a.refuse("Weft cannot check a client's host name against its certificate")
	}
	return tls
}

func (t *translator) clientTLS(options *element) *config.TLS {
	tls := readTLSOptions(options)
	t.readKeyStore(tls)
	t.readTrustStore(tls)
	if a := options.attribute("verifyHostName"); !a.flag(true) {
		tls.AnyName = true
		a.report(config.Risky, "any broker with a trusted certificate can pose as this one")
	}
	return tls
}

func readTLSOptions(options *element) *config.TLS {
	tls := new(config.TLS)
	if a := options.attribute("enabledProtocols"); a != nil {
		if verdict, reason := javaconf.LimitVersions(tls, a.list()); verdict != "" {
			a.report(verdict, "%s", reason)
		}
	}
	if a := options.attribute("enabledCipherSuites"); a != nil {
		verdict, reason := javaconf.LimitSuites(tls, a.list())
		a.report(verdict, "%s", reason)
	}
	return tls
}
