package artemis_test

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"testing"
	"time"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/weftmq/weft/test/harness"
)

func TestAcceptorsWithTLSNeedOrWantTheClientsCertificate(t *testing.T) {
	t.Parallel()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{DNSNames: []string{"broker"}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	certificate, err := x509.ParseCertificate(der)
	must(t, err)
	keys, err := pkcs12.Modern.Encode(key, certificate, nil, "a;b")
	must(t, err)
	trusted, err := pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{certificate}, "trust")
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	certPEM, keyPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})
	needs, err := harness.FreeAddress()
	must(t, err)
	wants, err := harness.FreeAddress()
	must(t, err)
	w := harness.ServeArtemis(t, map[string]string{
		"keys.p12": string(keys), "trust.p12": string(trusted), "tls.crt": string(certPEM), "tls.key": string(keyPEM), "both.pem": string(keyPEM) + string(certPEM),
		"tls.pemcfg": "source.key=tls.key\nsource.cert=tls.crt", "broker.xml": `<core>
		<security-enabled>false</security-enabled>
		<acceptors>
			<acceptor name="tls">tcp://${address}?sslEnabled=true;keyStorePath=${artemis.instance.etc}/keys.p12;keyStorePassword=a%3Bb;
				needClientAuth=true;trustStorePath=trust.p12;trustStorePassword=trust</acceptor>
			<acceptor name="needs">tcp://${needs}?sslEnabled=true;keyStoreType=PEMCFG;keyStorePath=tls.pemcfg;needClientAuth=true;trustStoreType=PEM;trustStorePath=tls.crt</acceptor>
			<acceptor name="wants">tcp://${wants}?sslEnabled=true;keyStoreType=PEM;keyStorePath=both.pem;wantClientAuth=true;trustStoreType=PEM;trustStorePath=tls.crt</acceptor>
		</acceptors>
	</core>`,
	}, "needs="+needs, "wants="+wants)

	settings := &tls.Config{ServerName: "broker", RootCAs: x509.NewCertPool()}
	settings.RootCAs.AddCert(certificate)
	known := settings.Clone()
	known.Certificates = []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}
	for _, address := range []string{w.AMQP, needs, wants} {
		stranger := tls.Client(dial(t, address), settings)
		_, _ = io.WriteString(stranger, "CONNECT\n\n\x00") // The refusal may come before or after this.
		if n, _ := stranger.Read(make([]byte, 1)); n > 0 != (address == wants) {
			t.Errorf("a client with no certificate gets %d bytes from %s; only %s may answer it", n, address, wants)
		}
		socket := tls.Client(dial(t, address), known)
		(&stomp{t, socket, bufio.NewReader(socket)}).answers("CONNECTED", "CONNECT", "")
	}
}
