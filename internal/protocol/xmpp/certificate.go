package xmpp

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"time"

	"golang.org/x/net/idna"

	"github.com/weftmq/weft/internal/store"
)

const certificateYears = 30

// selfSigned keeps the certificate in the store, so that every node of a cell shows the
// same one. A row's key is the domain, and its value the certificate and its key as PEM.
func (s *Server) selfSigned() (*tls.Config, error) {
	var both []byte
	err := s.opts.Broker.Store().Scan(certificatesTable, []byte(s.domain), func(key, value []byte) error {
		if string(key) == s.domain {
			both = value
		}
		return nil
	})
	fresh := err == nil && both == nil
	if fresh {
		both, err = makeCertificate(s.domain)
	}
	if err != nil {
		return nil, fmt.Errorf("the self-signed certificate: %w", err)
	}
	pair, err := tls.X509KeyPair(both, both)
	if err != nil {
		return nil, fmt.Errorf("the stored certificate: %w", err)
	}
	if fresh {
		var b store.Batch
		b.Put(certificatesTable, []byte(s.domain), both)
		if err := s.commit(&b); err != nil { // A broker must start on a full disk, so that it can be drained.
			s.warn("the self-signed certificate will last only until the broker stops", "error", err)
		}
		sum := sha256.Sum256(pair.Certificate[0])
		s.opts.Logger.Info("made a self-signed certificate for XMPP", "domain", s.domain, "sha256", hex.EncodeToString(sum[:]))
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{pair}}, nil
}

func makeCertificate(domain string) ([]byte, error) {
	name, err := idna.ToASCII(domain)
	if err != nil {
		return nil, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name},
		NotBefore: now.AddDate(0, 0, -1), NotAfter: now.AddDate(certificateYears, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, BasicConstraintsValid: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret})...), err
}
