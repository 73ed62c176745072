package config

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

// The first bytes of Java's own store formats. Any other file is taken for PKCS#12.
const (
	jksMagic   = "\xfe\xed\xfe\xed"
	jceksMagic = "\xce\xce\xce\xce"
)

// ReadKeyStore takes t's certificate and key from a JKS or PKCS#12 file. An
// empty keyPassword is the store's.
func (t *TLS) ReadKeyStore(path, password, keyPassword string) error {
	t.From.KeyStore, t.From.KeyStorePassword, t.From.KeyPassword = absolute(path), password, keyPassword
	data, err := readStore(path)
	if err != nil {
		return err
	}
	var key []byte
	var chain [][]byte
	if bytes.HasPrefix(data, []byte(jksMagic)) {
		key, chain, err = jksKey(data, password, cmp.Or(keyPassword, password))
	} else {
		key, chain, err = pkcs12Key(data, password)
	}
	if err == nil {
		t.KeyPEM, t.CertPEM = encodePEM("PRIVATE KEY", key), encodePEM("CERTIFICATE", chain...)
		_, _, err = TLS{CertPEM: t.CertPEM, KeyPEM: t.KeyPEM}.parse()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// ReadTrustStore takes the certificates that t trusts from a JKS or PKCS#12 file.
func (t *TLS) ReadTrustStore(path, password string) error {
	t.From.TrustStore, t.From.TrustStorePassword = absolute(path), password
	data, err := readStore(path)
	if err != nil {
		return err
	}
	read := pkcs12Trusted
	if bytes.HasPrefix(data, []byte(jksMagic)) {
		read = jksTrusted
	}
	trusted, err := read(data, password)
	if err == nil {
		t.CAPEM = encodePEM("CERTIFICATE", trusted...)
		_, _, err = TLS{CAPEM: t.CAPEM}.parse()
	}
	if err == nil && len(trusted) == 0 {
		err = errors.New("the store holds no certificate")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func readStore(path string) ([]byte, error) {
	data, err := readFile(path)
	if err == nil && bytes.HasPrefix(data, []byte(jceksMagic)) {
		err = fmt.Errorf("%s is a JCEKS store; convert it with keytool -importkeystore -deststoretype PKCS12", path)
	}
	return data, err
}

func openJKS(data []byte, password string) (keystore.KeyStore, error) {
	store := keystore.New(keystore.WithOrderedAliases())
	if err := store.Load(bytes.NewReader(data), []byte(password)); err != nil {
		return store, fmt.Errorf("the store's password is wrong or missing, or the file is damaged: %w", err)
	}
	return store, nil
}

func jksKey(data []byte, password, keyPassword string) (key []byte, chain [][]byte, err error) {
	store, err := openJKS(data, password)
	if err != nil {
		return nil, nil, err
	}
	aliases := slices.DeleteFunc(store.Aliases(), func(alias string) bool { return !store.IsPrivateKeyEntry(alias) })
	if len(aliases) != 1 {
		return nil, nil, fmt.Errorf("the store must hold one private key, and holds %d", len(aliases))
	}
	entry, err := store.GetPrivateKeyEntry(aliases[0], []byte(keyPassword))
	if err != nil {
		return nil, nil, fmt.Errorf("the key's password is wrong: %w", err)
	}
	for _, certificate := range entry.CertificateChain {
		chain = append(chain, certificate.Content)
	}
	return entry.PrivateKey, chain, nil
}

// jksTrusted includes a key's own certificate, as Java does.
func jksTrusted(data []byte, password string) (trusted [][]byte, err error) {
	store, err := openJKS(data, password)
	if err != nil {
		return nil, err
	}
	for _, alias := range store.Aliases() {
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			trusted = append(trusted, entry.Certificate.Content)
		} else if chain, _ := store.GetPrivateKeyEntryCertificateChain(alias); len(chain) > 0 {
			trusted = append(trusted, chain[0].Content)
		}
	}
	return trusted, nil
}

// pkcs12Key picks the key's chain out of the store, which may also hold
// certificates that it merely trusts.
func pkcs12Key(data []byte, password string) (key []byte, chain [][]byte, err error) {
	private, first, rest, err := pkcs12.DecodeChain(data, password)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot be read as JKS or PKCS#12: %w", err)
	}
	signer, ok := private.(crypto.Signer)
	if !ok {
		return nil, nil, errors.New("the key cannot sign")
	}
	left := append([]*x509.Certificate{first}, rest...)
	next := func(c *x509.Certificate) bool {
		public, ok := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		return ok && public.Equal(signer.Public())
	}
	for i := slices.IndexFunc(left, next); i >= 0; i = slices.IndexFunc(left, next) {
		found := left[i]
		chain, left = append(chain, found.Raw), slices.Delete(left, i, i+1)
		next = func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, found.RawIssuer) }
	}
	if len(chain) == 0 {
		return nil, nil, errors.New("no certificate belongs to the key")
	}
	key, err = x509.MarshalPKCS8PrivateKey(private)
	return key, chain, err
}

func pkcs12Trusted(data []byte, password string) (trusted [][]byte, err error) {
	certificates, err := pkcs12.DecodeTrustStore(data, password)
	if err != nil { // A key store may serve as the trust store.
		_, first, rest, keyErr := pkcs12.DecodeChain(data, password)
		if keyErr != nil {
			return nil, fmt.Errorf("cannot be read as JKS or PKCS#12: %w", err)
		}
		certificates = append([]*x509.Certificate{first}, rest...)
	}
	for _, certificate := range certificates {
		trusted = append(trusted, certificate.Raw)
	}
	return trusted, nil
}

func encodePEM(kind string, blocks ...[]byte) string {
	var text []byte
	for _, block := range blocks {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: block})...)
	}
	return string(text)
}
