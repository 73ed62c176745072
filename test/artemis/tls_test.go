package artemis_test

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"testing"
	"time"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/weftmq/weft/test/harness"
)

func TestAnAcceptorWithTLSNeedsTheClientsCertificate(t *testing.T) {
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
	w := harness.ServeArtemis(t, map[string]string{"keys.p12": string(keys), "trust.p12": string(trusted), "broker.xml": `<core>
		<security-enabled>false</security-enabled>
		<acceptors><acceptor name="tls">tcp://${address}?sslEnabled=true;keyStorePath=${artemis.instance.etc}/keys.p12;keyStorePassword=a%3Bb;
			needClientAuth=true;trustStorePath=trust.p12;trustStorePassword=trust</acceptor></acceptors>
	</core>`})

	settings := &tls.Config{ServerName: "broker", RootCAs: x509.NewCertPool()}
	settings.RootCAs.AddCert(certificate)
	stranger := tls.Client(dial(t, w.AMQP), settings.Clone())
	_, _ = io.WriteString(stranger, "CONNECT\n\n\x00") // The refusal may come before or after this.
	if n, _ := stranger.Read(make([]byte, 1)); n > 0 {
		t.Error("a client with no certificate is answered")
	}
	settings.Certificates = []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}
	socket := tls.Client(dial(t, w.AMQP), settings)
	(&stomp{t, socket, bufio.NewReader(socket)}).answers("CONNECTED", "CONNECT", "")
}
