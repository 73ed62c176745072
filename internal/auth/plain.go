package auth

import "strings"

// SplitPlain takes apart a token of SASL's PLAIN (RFC 4616). If that does not have
// exactly three fields, ok is false and the password is all that follows the name.
func SplitPlain(token string) (actsAs, name, password string, ok bool) {
	actsAs, rest, _ := strings.Cut(token, "\x00")
	name, password, ok = strings.Cut(rest, "\x00")
	return actsAs, name, password, ok && !strings.Contains(password, "\x00")
}
