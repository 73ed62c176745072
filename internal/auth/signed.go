package auth

import (
	"crypto/rand"
	"crypto/sha1"
	"crypto/subtle"
	"encoding"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"net"
)

// ErrNoSigningKey is an ErrCredentials whose text is for the log, and not for the client.
var ErrNoSigningKey = fmt.Errorf("%w: only a hash of this user's password is known, which cannot check a signature; give the user the tag %s, and then set the password again",
	ErrCredentials, TagRocketMQ)

// signingKey is the two states from which HMAC-SHA1 goes on once it has taken in a
// password. It does not give the password away, but whoever has it can sign.
type signingKey struct{ inner, outer []byte }

var decoyKey = newSigningKey(rand.Text())

func newSigningKey(password string) *signingKey {
	var block [sha1.BlockSize]byte
	if len(password) > len(block) {
		copy(block[:], sum(sha1.New, []byte(password)))
	} else {
		copy(block[:], password)
	}
	state := func(pad byte) []byte {
		h, padded := sha1.New(), block
		for i := range padded {
			padded[i] ^= pad
		}
		h.Write(padded[:])
		saved, _ := h.(encoding.BinaryMarshaler).MarshalBinary() // It cannot fail.
		return saved
	}
	return &signingKey{state(0x36), state(0x5c)} // The pads of RFC 2104.
}

// SigningKey returns a UserSpec's SigningKey for password. It must be kept as secret as the password.
func SigningKey(password string) string {
	k := newSigningKey(password)
	return base64.StdEncoding.EncodeToString(append(k.inner, k.outer...))
}

func parseSigningKey(encoded string) (*signingKey, error) {
	raw, err := base64.StdEncoding.DecodeString(encoded)
	k := &signingKey{raw[:len(raw)/2], raw[len(raw)/2:]}
	if h := sha1.New(); errors.Join(err, resume(h, k.inner), resume(h, k.outer)) != nil {
		return nil, errors.New("its signing key is malformed")
	}
	return k, nil
}

func resume(h hash.Hash, state []byte) error {
	return h.(encoding.BinaryUnmarshaler).UnmarshalBinary(state)
}

func (k *signingKey) sign(content [][]byte) []byte {
	h := sha1.New()
	_ = resume(h, k.inner) // Both states have been checked.
	for _, part := range content {
		h.Write(part)
	}
	digest := h.Sum(nil)
	_ = resume(h, k.outer)
	h.Write(digest)
	return h.Sum(digest[:0])
}

// LoginSigned is Login for a client that sends, in place of its password, the HMAC-SHA1
// of content under it. It does the same work for an unknown name as for a wrong signature.
func (r *Registry) LoginSigned(name string, signature []byte, content [][]byte, remote net.Addr) (*User, error) {
	set := r.users.Load()
	named, key := set.byName[name], decoyKey
	if named != nil && named.signing != nil {
		key = named.signing
	}
	user := named
	if subtle.ConstantTimeCompare(key.sign(content), signature) != 1 || key == decoyKey {
		user = set.admitStranger(name, string(signature))
	}
	switch {
	case user == nil && named != nil && named.secret != nil && named.signing == nil:
		return nil, ErrNoSigningKey
	case user == nil:
		return nil, ErrCredentials
	case user.loopbackOnly && !isLocal(remote):
		return nil, ErrLoopbackOnly
	}
	return user, nil
}
