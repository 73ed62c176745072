package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
)

// TLS is one side's certificates. It holds the files' contents, not their
// paths, so that == tells whether a reload changed them.
type TLS struct {
	CertPEM, KeyPEM, CAPEM string
	ServerName             string // For a link: the name to expect instead of the dialled host.
}

// Server returns the settings of a listener.
func (t TLS) Server() (*tls.Config, error) {
	certificates, authorities, err := t.parse()
	if err != nil {
		return nil, err
	}
	server := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: certificates, ClientCAs: authorities}
	if authorities != nil {
		server.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return server, nil
}

// Client returns the settings of a link.
func (t TLS) Client() (*tls.Config, error) {
	certificates, authorities, err := t.parse()
	if err != nil {
		return nil, err
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, Certificates: certificates, RootCAs: authorities, ServerName: t.ServerName}, nil
}

func (t TLS) parse() (certificates []tls.Certificate, authorities *x509.CertPool, err error) {
	if t.CertPEM != "" {
		pair, err := tls.X509KeyPair([]byte(t.CertPEM), []byte(t.KeyPEM))
		if err != nil {
			return nil, nil, err
		}
		certificates = []tls.Certificate{pair}
	}
	if t.CAPEM != "" {
		authorities = x509.NewCertPool()
		if !authorities.AppendCertsFromPEM([]byte(t.CAPEM)) {
			return nil, nil, errors.New("the file holds no PEM certificate")
		}
	}
	return certificates, authorities, nil
}
