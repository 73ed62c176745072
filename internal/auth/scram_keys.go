package auth

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"hash"
	"sync"
)

const (
	scramIterations = 4096 // The least that RFC 7677 and Kafka's clients take.
	scramSaltBytes  = 16
)

// ScramMechanisms names the variants of SCRAM, the strongest first.
var ScramMechanisms = []string{"SCRAM-SHA-512", "SCRAM-SHA-256", "SCRAM-SHA-1"}

var scramDigests = [...]func() hash.Hash{sha512.New, sha256.New, sha1.New}

// scramKeys is what checks one user's proofs, for each of ScramMechanisms.
type scramKeys struct {
	salt  []byte
	pairs [len(scramDigests)]func() keyPair
}

// keyPair is RFC 5802's StoredKey and ServerKey.
type keyPair struct{ stored, server []byte }

// ScramKeys returns a UserSpec's ScramKeys for password, with a random salt.
// They cannot be made from a PasswordHash.
func ScramKeys(password string) string {
	var salt [scramSaltBytes]byte
	_, _ = rand.Read(salt[:]) // It cannot fail.
	raw := salt[:]
	for _, digest := range scramDigests {
		pair := derive(digest, password, salt[:])
		raw = append(append(raw, pair.stored...), pair.server...)
	}
	return base64.StdEncoding.EncodeToString(raw)
}

func parseScramKeys(encoded string) (*scramKeys, error) {
	raw, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(raw) != scramSaltBytes+2*(sha512.Size+sha256.Size+sha1.Size) {
		return nil, errors.New("its SCRAM keys are malformed")
	}
	keys, rest := &scramKeys{salt: raw[:scramSaltBytes]}, raw[scramSaltBytes:]
	for i, digest := range scramDigests {
		n := digest().Size()
		pair := keyPair{rest[:n], rest[n : 2*n]}
		keys.pairs[i], rest = func() keyPair { return pair }, rest[2*n:]
	}
	return keys, nil
}

// lazyScramKeys puts off the stretching, which most users never need.
func lazyScramKeys(name, password string) *scramKeys {
	keys := &scramKeys{salt: saltOf(name)}
	for i, digest := range scramDigests {
		keys.pairs[i] = sync.OnceValue(func() keyPair { return derive(digest, password, keys.salt) })
	}
	return keys
}

var saltSecret = []byte(rand.Text())

// saltOf is the same each time, so that asking twice does not tell whether a user exists.
func saltOf(name string) []byte { return mac(sha256.New, saltSecret, name)[:scramSaltBytes] }

func derive(digest func() hash.Hash, password string, salt []byte) keyPair {
	salted, _ := pbkdf2.Key(digest, password, salt, scramIterations, digest().Size()) // The sizes are valid.
	return keyPair{stored: sum(digest, mac(digest, salted, "Client Key")), server: mac(digest, salted, "Server Key")}
}

func mac(digest func() hash.Hash, key []byte, text string) []byte {
	h := hmac.New(digest, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}

func sum(digest func() hash.Hash, data []byte) []byte {
	h := digest()
	h.Write(data)
	return h.Sum(nil)
}
