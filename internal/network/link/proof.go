package link

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/weftmq/weft/internal/pake"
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
	errTooManyGuesses = fmt.Errorf("%w, or another program on one of their machines has a wrong password: "+
		"so many proofs between the two have failed that this one was not tried", ErrWrongLogin)
)

func wrongLogin(cluster bool) error {
	if cluster {
		return errWrongClusterLogin
	}
	return errWrongUser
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
	secured := tls.Client(socket, pake.UnverifiedTLS())
	x, err := pake.Begin(secured, proofLabel, target.Password, []byte(target.User))
	if err != nil {
		return nil, err
	}
	step.Share = x.Share
	if err := writeHandshake(secured, step); err != nil {
		return nil, err
	}
	var reply proofStep
	if err := readHandshake(secured, &reply); err != nil {
		return nil, err
	}
	own, expected, err := x.Proofs(reply.Share, true)
	if err != nil {
		return nil, err
	}
	refund, allowed := e.dialledGuesses.Spend(socket.RemoteAddr()) // A false broker can test a guess against the proof.
	if !allowed {
		return nil, errTooManyGuesses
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
	config, err := pake.ThrowawayTLS()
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
	x, err := pake.Begin(secured, proofLabel, login.Password, []byte(login.User))
	if err != nil {
		return nil, login, err
	}
	expected, own, err := x.Proofs(step.Share, false)
	if err == nil {
		err = writeHandshake(secured, proofStep{Share: x.Share})
	}
	if err == nil {
		err = readHandshake(secured, &last)
	}
	if err != nil {
		return nil, login, err
	}
	refund, allowed := e.acceptedGuesses.Spend(socket.RemoteAddr())
	if !allowed || !hmac.Equal(last.Proof, expected) {
		_ = writeHandshake(secured, proofStep{Slowed: !allowed}) // So that a real broker can say why, too.
		if !allowed {
			return nil, login, errTooManyGuesses
		}
		return nil, login, wrongLogin(cluster)
	}
	refund()
	return secured, login, writeHandshake(secured, proofStep{Proof: own})
}

func overLoopback(socket net.Conn) bool {
	address, _ := netip.ParseAddrPort(socket.RemoteAddr().String())
	return address.Addr().Unmap().IsLoopback()
}
