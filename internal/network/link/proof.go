package link

import (
	"cmp"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/bwesterb/go-ristretto"
)

// A proved login runs inside TLS 1.3, as does the link after it. No certificate
// is checked: the exchange is bound to the TLS session, so it fails if anybody
// stands between the two ends.
//
//	dialler                         acceptor
//	hello (a mechanism)     ──▶
//	                        ◀──     answer (empty, or a refusal)
//	TLS                     ◀─▶     TLS
//	share                   ──▶
//	                        ◀──     share
//	proof                   ──▶
//	                        ◀──     proof, if that was right
//	hello                   ──▶
//	                        ◀──     answer
type proofStep struct {
	User  string `json:"user,omitempty"` // Never the cluster's.
	Share []byte `json:"share,omitempty"`
	Proof []byte `json:"proof,omitempty"`
	// Slowed says that a proof was not looked at.
	Slowed bool `json:"slowed,omitempty"`
}

const proofLabel = "EXPORTER-weft-link-proof-1"

// ErrWrongLogin is the cause of an error about a proof that failed.
var ErrWrongLogin = errors.New("the brokers do not share a login")

var (
	errWrongClusterLogin = fmt.Errorf("%w: the cluster password or the cluster user is wrong on one of them; "+
		"give every broker the same (WEFT_CLUSTER_PASSWORD outranks the file)", ErrWrongLogin)
	errWrongUser = fmt.Errorf("%w: the user or password is wrong, or the broker that is dialled has only a hash of it, "+
		"which proves nothing; give both the same password", ErrWrongLogin)
	errNoClusterLogin = fmt.Errorf("%w: the broker that is dialled has no cluster user and cluster password", ErrWrongLogin)
	errPublicLogin    = fmt.Errorf("%w: the default cluster password works only over loopback; "+
		"give every broker the same password of your own, for instance in WEFT_CLUSTER_PASSWORD", ErrWrongLogin)
)

func wrongLogin(cluster bool) error {
	if cluster {
		return errWrongClusterLogin
	}
	return errWrongUser
}

// throwawayTLS has a certificate only because TLS needs one.
var throwawayTLS = sync.OnceValues(func() (*tls.Config, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	blank := new(x509.Certificate)
	certificate, err := x509.CreateCertificate(rand.Reader, blank, blank, public, private)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		MinVersion:   tls.VersionTLS13, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
	}, err
})

func unverifiedTLS() *tls.Config {
	return &tls.Config{InsecureSkipVerify: true, MinVersion: tls.VersionTLS13, DynamicRecordSizingDisabled: true}
}

func exchangeOn(secured *tls.Conn, user, password string) (*exchange, error) {
	if err := secured.Handshake(); err != nil {
		return nil, err
	}
	state := secured.ConnectionState()
	session, err := state.ExportKeyingMaterial(proofLabel, nil, 32)
	if err != nil {
		return nil, err
	}
	return newExchange([]byte(password), joinSized([]byte(proofLabel), []byte(user)), session, new(ristretto.Scalar).Rand()), nil
}

// prove is the dialler's part. It returns the connection on which to go on.
func (e *Endpoint) prove(socket net.Conn, target Target) (net.Conn, error) {
	cluster := target.Trust.Login == ProveCluster
	mechanism, step := mechanismCluster, proofStep{}
	if !cluster {
		mechanism, step.User = mechanismProof, target.User
	} else if e.secrets.Load().ClusterIsPublic && !overLoopback(socket) {
		return nil, errPublicLogin
	}
	if _, err := ask(socket, hello{Mechanism: mechanism}); err != nil {
		return nil, err
	}
	secured := tls.Client(socket, unverifiedTLS())
	x, err := exchangeOn(secured, target.User, target.Password)
	if err != nil {
		return nil, err
	}
	step.Share = x.share
	if err := writeHandshake(secured, step); err != nil {
		return nil, err
	}
	var reply proofStep
	if err := readHandshake(secured, &reply); err != nil {
		return nil, err
	}
	own, expected, err := x.proofs(reply.Share, true)
	if err != nil {
		return nil, err
	}
	refund, err := e.dialledGuesses.spend(socket.RemoteAddr()) // A false broker can test a guess against the proof.
	if err != nil {
		return nil, err
	}
	var last proofStep
	if err = writeHandshake(secured, proofStep{Proof: own}); err == nil {
		err = readHandshake(secured, &last)
	}
	switch {
	case err != nil:
		return nil, err
	case last.Slowed:
		return nil, errTooManyGuesses
	case !hmac.Equal(last.Proof, expected):
		return nil, wrongLogin(cluster)
	}
	refund()
	return secured, nil
}

// verify is the acceptor's part. It returns the connection on which to go on,
// and the login that the dialler has proved.
func (e *Endpoint) verify(socket net.Conn, cluster bool) (secured *tls.Conn, login Credentials, err error) {
	secrets := e.secrets.Load()
	config, err := throwawayTLS()
	if cluster && secrets.Cluster == (Credentials{}) {
		err = errNoClusterLogin
	} else if cluster && secrets.ClusterIsPublic && !overLoopback(socket) {
		err = errPublicLogin
	}
	if err != nil {
		return nil, login, refuse(socket, err)
	}
	if err := writeHandshake(socket, answer{}); err != nil {
		return nil, login, err
	}
	secured = tls.Server(socket, config)
	var step, last proofStep
	if err := readHandshake(secured, &step); err != nil {
		return nil, login, err
	}
	if login = secrets.Cluster; !cluster {
		login = Credentials{step.User, secrets.Passwords[step.User]}
	}
	if login.Password == "" { // An unknown user fails as a wrong password does.
		login.Password = rand.Text()
	}
	x, err := exchangeOn(secured, login.User, login.Password)
	if err != nil {
		return nil, login, err
	}
	expected, own, err := x.proofs(step.Share, false)
	if err == nil {
		err = writeHandshake(secured, proofStep{Share: x.share})
	}
	if err == nil {
		err = readHandshake(secured, &last)
	}
	if err != nil {
		return nil, login, err
	}
	refund, err := e.acceptedGuesses.spend(socket.RemoteAddr())
	if err != nil || !hmac.Equal(last.Proof, expected) {
		_ = writeHandshake(secured, proofStep{Slowed: err != nil}) // So that a real broker can say why, too.
		return nil, login, cmp.Or(err, wrongLogin(cluster))
	}
	refund()
	return secured, login, writeHandshake(secured, proofStep{Proof: own})
}

func overLoopback(socket net.Conn) bool { return ipOf(socket.RemoteAddr()).IsLoopback() }
