package testcert

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

// StorePassword protects the stores that WriteStores makes, and their keys.
const StorePassword = "store password"

// WriteStores puts the certificate into dir as key.jks, trust.jks, key.p12 and trust.p12.
func (f Files) WriteStores(t testing.TB, dir string) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	write := func(name string, data []byte) { must(os.WriteFile(filepath.Join(dir, name), data, 0o600)) }
	pair, err := tls.LoadX509KeyPair(f.Cert, f.Key)
	must(err)
	data, err := pkcs12.Modern.Encode(pair.PrivateKey, pair.Leaf, nil, StorePassword)
	must(err)
	write("key.p12", data)
	data, err = pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{pair.Leaf}, StorePassword)
	must(err)
	write("trust.p12", data)

	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	must(err)
	certificate := keystore.Certificate{Type: "X509", Content: pair.Leaf.Raw}
	keys, trusted := keystore.New(), keystore.New()
	must(keys.SetPrivateKeyEntry("broker", keystore.PrivateKeyEntry{PrivateKey: key, CertificateChain: []keystore.Certificate{certificate}}, []byte(StorePassword)))
	must(trusted.SetTrustedCertificateEntry("broker", keystore.TrustedCertificateEntry{Certificate: certificate}))
	for name, store := range map[string]keystore.KeyStore{"key.jks": keys, "trust.jks": trusted} {
		var out bytes.Buffer
		must(store.Store(&out, []byte(StorePassword)))
		write(name, out.Bytes())
	}
}
