// Package pake lets the two ends of a TLS 1.3 connection prove to each other
// that they know one password, with no certificate to trust.
//
// It is the password-authenticated key exchange CPACE-RISTR255-SHA512 of
// draft-irtf-cfrg-cpace, between an initiator and a responder, with the key
// confirmation that the draft suggests. A share is a random element whatever the
// password, so a peer can test one guess for each exchange, and none afterwards.
// The exchange is bound to the TLS session, so it fails if anybody stands between
// the two ends. The caller carries the shares and proofs, and limits the guesses.
package pake

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha512"
	"crypto/tls"
	"errors"
	"slices"

	"github.com/bwesterb/go-ristretto"

	"github.com/weftmq/weft/internal/binenc"
)

const cpaceDomain = "CPaceRistretto255"

var errBadShare = errors.New("the peer's proof is malformed")

// Exchange is one end's part.
type Exchange struct {
	Share   []byte // For the other end.
	session []byte
	scalar  *ristretto.Scalar
}

// Begin starts an exchange on a connection, once its TLS handshake is done. Label names
// the protocol, as a TLS exporter's does. Subject is what the ends must agree on
// beside the password, such as their names.
func Begin(secured *tls.Conn, label, password string, subject []byte) (*Exchange, error) {
	session, err := Session(secured, label)
	if err != nil {
		return nil, err
	}
	return newExchange([]byte(password), joinSized([]byte(label), subject), session, new(ristretto.Scalar).Rand()), nil
}

// Session returns a value that only the two ends of one TLS session share.
func Session(secured *tls.Conn, label string) ([]byte, error) {
	if err := secured.Handshake(); err != nil {
		return nil, err
	}
	state := secured.ConnectionState()
	return state.ExportKeyingMaterial(label, nil, 32)
}

func newExchange(password, channel, session []byte, scalar *ristretto.Scalar) *Exchange {
	head := joinSized([]byte(cpaceDomain), password)
	padding := make([]byte, max(0, sha512.BlockSize-1-len(head)))
	generator := new(ristretto.Point).DeriveDalek(append(head, joinSized(padding, channel, session)...))
	return &Exchange{new(ristretto.Point).ScalarMult(generator, scalar).Bytes(), session, scalar}
}

// key returns the draft's ISK. The transcript is the two messages, the initiator's first.
func (x *Exchange) key(peerShare, transcript []byte) ([]byte, error) {
	var peer ristretto.Point
	if peer.UnmarshalBinary(peerShare) != nil || !bytes.Equal(peer.Bytes(), peerShare) {
		return nil, errBadShare
	}
	secret := new(ristretto.Point).ScalarMult(&peer, x.scalar)
	if secret.Equals(new(ristretto.Point).SetZero()) {
		return nil, errBadShare
	}
	key := sha512.Sum512(append(joinSized([]byte(cpaceDomain+"_ISK"), x.session, secret.Bytes()), transcript...))
	return key[:], nil
}

// Proofs returns what each end shows if both began with the same inputs. A message
// names its sender's role, so a proof cannot be sent back.
func (x *Exchange) Proofs(peerShare []byte, dialling bool) (diallers, acceptors []byte, err error) {
	first, second := x.Share, peerShare
	if !dialling {
		first, second = second, first
	}
	first, second = joinSized(first, []byte("dialler")), joinSized(second, []byte("acceptor"))
	key, err := x.key(peerShare, slices.Concat(first, second))
	if err != nil {
		return nil, nil, err
	}
	macKey := sha512.Sum512(slices.Concat([]byte("CPaceMac"), x.session, key))
	return Sign(macKey[:], first), Sign(macKey[:], second), nil
}

// Sign returns the HMAC-SHA-512 of text.
func Sign(key, text []byte) []byte {
	mac := hmac.New(sha512.New, key)
	mac.Write(text)
	return mac.Sum(nil)
}

// joinSized is the draft's lv_cat.
func joinSized(parts ...[]byte) (joined []byte) {
	for _, part := range parts {
		joined = binenc.AppendString(joined, part)
	}
	return joined
}
