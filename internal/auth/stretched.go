package auth

import (
	"crypto/pbkdf2"
	"crypto/sha1"
	"crypto/subtle"
	"encoding/hex"
	"regexp"
	"strconv"
)

// PBKDF2 names the hash of Artemis's users file, ENC(ITERATIONS:SALT:HASH), which a PasswordHash may also be.
const PBKDF2 = "artemis_pbkdf2_sha1"

// stretchedForm bounds the work of one login. It matches no text as short as a salt with a digest.
var stretchedForm = regexp.MustCompile(`^ENC\(([1-9]\d{0,5}):((?:[[:xdigit:]]{2}){16,128}):((?:[[:xdigit:]]{2}){20,64})\)$`)

// stretchedMatches is matches for a hash that holds the text of stretchedForm.
func (h saltedHash) stretchedMatches(password string) bool {
	parts := stretchedForm.FindStringSubmatch(string(h))
	if parts == nil {
		return false
	}
	iterations, _ := strconv.Atoi(parts[1])
	salt, _ := hex.DecodeString(parts[2])
	want, _ := hex.DecodeString(parts[3])
	got, err := pbkdf2.Key(sha1.New, password, salt, iterations, len(want))
	return err == nil && subtle.ConstantTimeCompare(got, want) == 1
}

func (h saltedHash) stretched() bool { return algorithms[len(h)-saltBytes] == "" }
