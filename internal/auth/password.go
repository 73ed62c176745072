package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"slices"
)

const saltBytes = 4

// saltedHash is a salt followed by the digest of that salt and a password.
// Its length tells SHA-256 from SHA-512.
type saltedHash []byte

// decoy stands in for the hash of a user who does not exist.
var decoy = hashPassword(rand.Text())

// CheckHash reports why encoded cannot serve as a UserSpec's PasswordHash.
// The error does not quote it.
func CheckHash(encoded string) error {
	_, err := parseHash(encoded)
	return err
}

// Hash returns a PasswordHash of password, with a random salt.
func Hash(password string) string {
	return base64.StdEncoding.EncodeToString(hashPassword(password))
}

func parseHash(encoded string) (saltedHash, error) {
	raw, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || (len(raw) != saltBytes+sha256.Size && len(raw) != saltBytes+sha512.Size) {
		return nil, errors.New("a password hash is Base64 of a 4-byte salt and a SHA-256 or SHA-512 digest")
	}
	return raw, nil
}

func hashPassword(password string) saltedHash {
	salt := make([]byte, saltBytes)
	_, _ = rand.Read(salt) // It cannot fail.
	digest := sha256.Sum256(slices.Concat(salt, []byte(password)))
	return slices.Concat(salt, digest[:])
}

func (h saltedHash) matches(password string) bool {
	salted, want := slices.Concat(h[:saltBytes], []byte(password)), h[saltBytes:]
	if len(want) == sha512.Size {
		got := sha512.Sum512(salted)
		return subtle.ConstantTimeCompare(got[:], want) == 1
	}
	got := sha256.Sum256(salted)
	return subtle.ConstantTimeCompare(got[:], want) == 1
}
