package auth

import (
	"cmp"
	"crypto/md5"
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
// Its length tells which digest that is.
type saltedHash []byte

// The hashing algorithms, by RabbitMQ's names.
const (
	SHA256 = "rabbit_password_hashing_sha256"
	SHA512 = "rabbit_password_hashing_sha512"
	MD5    = "rabbit_password_hashing_md5"
)

var algorithms = map[int]string{sha256.Size: SHA256, sha512.Size: SHA512, md5.Size: MD5}

// Algorithm names the digest of a PasswordHash. It is SHA256 for an empty or invalid one.
func Algorithm(encoded string) string {
	if raw, err := parseHash(encoded); err == nil {
		return cmp.Or(algorithms[len(raw)-saltBytes], PBKDF2)
	}
	return SHA256
}

// Matches reports whether encoded is a PasswordHash of password.
func Matches(encoded, password string) bool {
	raw, err := parseHash(encoded)
	return err == nil && raw.matches(password)
}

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
	if stretchedForm.MatchString(encoded) {
		return saltedHash(encoded), nil
	}
	raw, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || algorithms[len(raw)-saltBytes] == "" {
		return nil, errors.New("a password hash is Base64 of a 4-byte salt and a SHA-256, SHA-512 or MD5 digest, or Artemis's ENC(ITERATIONS:SALT:HASH)")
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
	if h.stretched() {
		return h.stretchedMatches(password)
	}
	salted, want := slices.Concat(h[:saltBytes], []byte(password)), h[saltBytes:]
	switch len(want) {
	case sha512.Size:
		got := sha512.Sum512(salted)
		return subtle.ConstantTimeCompare(got[:], want) == 1
	case md5.Size: // Only for hashes that were made elsewhere.
		got := md5.Sum(salted)
		return subtle.ConstantTimeCompare(got[:], want) == 1
	}
	got := sha256.Sum256(salted)
	return subtle.ConstantTimeCompare(got[:], want) == 1
}
