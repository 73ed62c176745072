package link

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha512"
	"errors"

	"github.com/cloudflare/circl/group"

	"github.com/weftmq/weft/internal/binenc"
)

const pakeLabel = "EXPORTER-weft-link-proof-1"

var errBadShare = errors.New("the peer's proof is malformed")

// exchange is one end of a password-authenticated key exchange, built as CPace
// is: Diffie-Hellman in ristretto255, on a generator that is a hash of the login
// and the channel. A share is a random element whatever the password, so a peer
// can test one guess for each exchange, and none afterwards.
type exchange struct {
	channel []byte
	scalar  group.Scalar
	share   []byte
}

func newExchange(user, password string, channel []byte) (*exchange, error) {
	g := group.Ristretto255
	login := append(binenc.AppendString(binenc.AppendString(nil, user), password), channel...)
	x := &exchange{channel: channel, scalar: g.RandomNonZeroScalar(rand.Reader)}
	var err error
	x.share, err = g.NewElement().Mul(g.HashToElement(login, []byte(pakeLabel)), x.scalar).MarshalBinary()
	return x, err
}

// proofs returns what this end shows, and what the other shows if it began with
// the same login and channel. They differ, so a proof cannot be sent back.
func (x *exchange) proofs(peerShare []byte, dialling bool) (own, expected []byte, err error) {
	point := group.Ristretto255.NewElement()
	if len(peerShare) != len(x.share) || point.UnmarshalBinary(peerShare) != nil || point.IsIdentity() {
		return nil, nil, errBadShare
	}
	key, err := group.Ristretto255.NewElement().Mul(point, x.scalar).MarshalBinary()
	if err != nil {
		return nil, nil, err
	}
	proof := func(byDialler bool, first, second []byte) []byte {
		mac := hmac.New(sha512.New512_256, key)
		for _, part := range [][]byte{{binenc.Bits(byDialler)}, x.channel, first, second} {
			mac.Write(part)
		}
		return mac.Sum(nil)
	}
	return proof(dialling, x.share, peerShare), proof(!dialling, peerShare, x.share), nil
}
