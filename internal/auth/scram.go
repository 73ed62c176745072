package auth

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
)

const maxScramBytes = 4096

var (
	// ErrScramSyntax reports a message that RFC 5802 does not allow.
	ErrScramSyntax = errors.New("malformed SCRAM message")
	// ErrNoScramKeys is an ErrCredentials whose text is for the log, and not for the client.
	ErrNoScramKeys = fmt.Errorf("%w: only a hash of this user's password is known, which cannot serve SCRAM; set the password again, or use PLAIN", ErrCredentials)

	scramNames = strings.NewReplacer("=2C", ",", "=3D", "=")
)

// Scram is the server's side of one login by RFC 5802, without channel binding.
// It is written here because libraries refuse librdkafka, which repeats its nonce.
type Scram struct {
	// Name is who the client says it is, and AuthzID whom it wants to act as, if
	// anyone. Challenge sets both. The caller must check AuthzID.
	Name, AuthzID string
	// Rename, if set, turns the name that the client sends into a user's.
	Rename func(string) string

	registry      *Registry
	mechanism     int
	user          *User
	header, nonce string
	transcript    string
}

// Scram starts a login, or returns nil if mechanism is not among ScramMechanisms.
func (r *Registry) Scram(mechanism string) *Scram {
	i := slices.Index(ScramMechanisms, mechanism)
	if i < 0 {
		return nil
	}
	return &Scram{registry: r, mechanism: i}
}

// Challenge answers the client's first message, alike for known and unknown names.
func (s *Scram) Challenge(first []byte) ([]byte, error) {
	if len(first) > maxScramBytes {
		return nil, fmt.Errorf("%w: longer than %d bytes", ErrScramSyntax, maxScramBytes)
	}
	fields := strings.Split(string(first), ",")
	if len(fields) < 4 {
		return nil, ErrScramSyntax
	} else if fields[0] != "n" && fields[0] != "y" {
		return nil, fmt.Errorf("%w: channel binding is not offered", ErrScramSyntax)
	}
	authzID, acts := strings.CutPrefix(fields[1], "a=")
	name, named := strings.CutPrefix(fields[2], "n=")
	nonce, fresh := strings.CutPrefix(fields[3], "r=")
	if !named || !fresh || nonce == "" || !acts && authzID != "" {
		return nil, ErrScramSyntax
	}
	s.Name, s.AuthzID = scramNames.Replace(name), scramNames.Replace(authzID)
	if s.Rename != nil {
		s.Name = s.Rename(s.Name)
	}
	s.header, s.nonce = fields[0]+","+fields[1]+",", nonce+rand.Text()
	salt := saltOf(s.Name)
	if s.user, _ = s.registry.Lookup(s.Name); s.user != nil && s.user.scram != nil {
		salt = s.user.scram.salt
	}
	challenge := fmt.Sprintf("r=%s,s=%s,i=%d", s.nonce, base64.StdEncoding.EncodeToString(salt), scramIterations)
	s.transcript = strings.Join(fields[2:], ",") + "," + challenge + ","
	return []byte(challenge), nil
}

// Verify checks the client's final message, which came from remote, and returns the server's.
func (s *Scram) Verify(final []byte, remote net.Addr) (*User, []byte, error) {
	signed, encoded, _ := strings.Cut(string(final[:min(len(final), maxScramBytes)]), ",p=")
	proof, err := base64.StdEncoding.DecodeString(encoded)
	fields, digest := strings.Split(signed, ","), scramDigests[s.mechanism]
	switch {
	case err != nil || s.nonce == "" || len(fields) < 2 || len(proof) != digest().Size(),
		fields[0] != binding(s.header) && fields[0] != binding("n"+s.header[1:]), // go-xmpp says y and then n.
		!strings.HasPrefix(fields[1], "r=") || !strings.HasSuffix(fields[1], s.nonce):
		return nil, nil, ErrScramSyntax
	case s.user == nil || s.user.secret == nil:
		return nil, nil, ErrCredentials
	case s.user.scram == nil:
		return nil, nil, ErrNoScramKeys
	}
	keys, transcript := s.user.scram.pairs[s.mechanism](), s.transcript+signed
	subtle.XORBytes(proof, proof, mac(digest, keys.stored, transcript))
	if subtle.ConstantTimeCompare(sum(digest, proof), keys.stored) != 1 {
		return nil, nil, ErrCredentials
	}
	if s.user.loopbackOnly && !isLocal(remote) {
		return nil, nil, ErrLoopbackOnly
	}
	return s.user, []byte("v=" + base64.StdEncoding.EncodeToString(mac(digest, keys.server, transcript))), nil
}

func binding(header string) string { return "c=" + base64.StdEncoding.EncodeToString([]byte(header)) }
