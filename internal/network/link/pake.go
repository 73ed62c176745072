package link

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha512"
	"errors"
	"slices"

	"github.com/bwesterb/go-ristretto"

	"github.com/weftmq/weft/internal/binenc"
)

// This file is the password-authenticated key exchange CPACE-RISTR255-SHA512 of
// draft-irtf-cfrg-cpace, between an initiator and a responder, with the key
// confirmation that the draft suggests. A share is a random element whatever the
// password, so a peer can test one guess for each exchange, and none afterwards.

const cpaceDomain = "CPaceRistretto255"

var errBadShare = errors.New("the peer's proof is malformed")

// exchange is one end's part.
type exchange struct {
	session []byte
	scalar  *ristretto.Scalar
	share   []byte
}

func newExchange(password, channel, session []byte, scalar *ristretto.Scalar) *exchange {
	head := joinSized([]byte(cpaceDomain), password)
	padding := make([]byte, max(0, sha512.BlockSize-1-len(head)))
	generator := new(ristretto.Point).DeriveDalek(append(head, joinSized(padding, channel, session)...))
	return &exchange{session, scalar, new(ristretto.Point).ScalarMult(generator, scalar).Bytes()}
}

// key returns the draft's ISK. The transcript is the two messages, the initiator's first.
func (x *exchange) key(peerShare, transcript []byte) ([]byte, error) {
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

// proofs returns what each end shows if both began with the same inputs. A message
// names its sender's role, so a proof cannot be sent back.
func (x *exchange) proofs(peerShare []byte, dialling bool) (diallers, acceptors []byte, err error) {
	first, second := x.share, peerShare
	if !dialling {
		first, second = second, first
	}
	first, second = joinSized(first, []byte("dialler")), joinSized(second, []byte("acceptor"))
	key, err := x.key(peerShare, slices.Concat(first, second))
	if err != nil {
		return nil, nil, err
	}
	macKey := sha512.Sum512(slices.Concat([]byte("CPaceMac"), x.session, key))
	return sign(macKey[:], first), sign(macKey[:], second), nil
}

func sign(key, text []byte) []byte {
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
