package rabbitmq

import (
	"cmp"
	"crypto/tls"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/config"
)

// tls reads the options under prefix, once, for the listener at a setting.
func (r *reader) tls(listener *setting, prefix string) *config.TLS {
	if t := r.tlsByPrefix[prefix]; t != nil {
		return t
	}
	t := new(config.TLS)
	r.tlsByPrefix[prefix] = t
	problems := len(r.Refusals())
	cert, key, ca := r.take(prefix+".certfile"), r.take(prefix+".keyfile"), r.take(prefix+".cacertfile")
	if cert == nil {
		r.refuse(listener, "needs %s.certfile", prefix)
	}
	t.CertPEM, t.From.Cert = r.file(cert)
	if t.KeyPEM, t.From.Key = t.CertPEM, t.From.Cert; key != nil {
		t.KeyPEM, t.From.Key = r.file(key)
	}
	authorities, from := r.file(ca)
	r.readVerification(t, prefix, authorities, from)
	r.readVersions(t, prefix)
	r.readCiphers(t, prefix)
	if password := r.take(prefix + ".password"); strings.Contains(t.KeyPEM, "ENCRYPTED") {
		r.refuse(cmp.Or(password, key, cert), "Weft cannot read an encrypted key; decrypt it with openssl pkey")
	} else if password != nil {
		r.note(password, config.Meaningless, "the key is not encrypted")
	}
	if len(r.Refusals()) == problems {
		if _, err := t.Server(); err != nil {
			r.refuse(cert, "the certificate, the key and the authorities cannot be used: %v", err)
		}
	}
	return t
}

func (r *reader) file(s *setting) (content, path string) {
	if s == nil {
		return "", ""
	}
	path = s.resolve(s.value)
	text, err := config.ReadText(path)
	if content = strings.TrimRight(string(text), "\r\n"); err != nil {
		r.refuse(s, "%v", err)
	} else if content == "" {
		r.refuse(s, "%s is empty", path)
	}
	path, _ = filepath.Abs(path) // It fails only if the working directory is gone.
	return content, path
}

func (r *reader) readVerification(t *config.TLS, prefix, authorities, from string) {
	verify := r.take(prefix + ".verify")
	required := r.flag(r.take(prefix+".fail_if_no_peer_cert"), true)
	switch {
	case r.choice(verify, "verify_none", "verify_none", "verify_peer") == "verify_none":
	case from == "":
		r.refuse(verify, "needs %s.cacertfile", prefix)
	default:
		t.CAPEM, t.From.CA, t.OptionalClientCert = authorities, from, !required
	}
}

func (r *reader) readVersions(t *config.TLS, prefix string) {
	settings := r.takeUnder(prefix + ".versions")
	var versions []string
	for _, s := range settings {
		version := r.choice(s, "tlsv1.2", "tlsv1.3", "tlsv1.2", "tlsv1.1", "tlsv1")
		if versions = append(versions, version); version < "tlsv1.2" {
			r.note(s, config.Unsupported, "Weft speaks only TLS 1.2 and 1.3")
		}
	}
	has12, has13 := slices.Contains(versions, "tlsv1.2"), slices.Contains(versions, "tlsv1.3")
	if t.Only13 = has13 && !has12; has12 && !has13 {
		r.note(settings[0], config.Translated, "TLS 1.3 is accepted too")
	}
}

// readCiphers keeps the listed suites of TLS 1.2 that Weft has. Those of 1.3 are all safe, and cannot be chosen.
func (r *reader) readCiphers(t *config.TLS, prefix string) {
	settings := r.takeUnder(prefix + ".ciphers")
	var suites []string
	lists13 := false
	for _, s := range settings {
		name := ianaName(s.value)
		if _, err := config.CipherSuite(name); err == nil {
			if !slices.Contains(suites, name) {
				suites = append(suites, name)
			}
		} else if slices.ContainsFunc(tls.CipherSuites(), func(suite *tls.CipherSuite) bool { return suite.Name == name }) {
			lists13 = true
		} else {
			r.note(s, config.Unsupported, "Weft does not have this cipher suite")
		}
	}
	switch t.CipherSuites = strings.Join(suites, ","); {
	case settings == nil || suites != nil:
	case lists13:
		t.Only13 = true
	default:
		r.refuse(settings[0], "Weft has none of the listed cipher suites")
	}
}

var fromOpenSSL = strings.NewReplacer(
	"AES128-SHA", "WITH_AES_128_CBC_SHA", "AES256-SHA", "WITH_AES_256_CBC_SHA", "AES128", "WITH_AES_128", "AES256", "WITH_AES_256",
	"CHACHA20-POLY1305", "WITH_CHACHA20_POLY1305_SHA256", "-", "_",
)

// ianaName takes OpenSSL's name of a suite, such as ECDHE-RSA-AES256-GCM-SHA384, or the IANA's.
func ianaName(name string) string {
	if strings.HasPrefix(name, "TLS_") {
		return name
	}
	return "TLS_" + fromOpenSSL.Replace(name)
}
