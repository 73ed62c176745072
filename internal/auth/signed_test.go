package auth

import (
	"crypto/sha1"
	"errors"
	"net"
	"strings"
	"testing"
)

func TestLoginSigned(t *testing.T) {
	long := strings.Repeat("longer than a block ", 5)
	r, err := New([]UserSpec{
		Guest(), Anonymous(),
		{Name: "configured", Password: "one"},
		{Name: "long", Password: long},
		{Name: "keyed", PasswordHash: Hash("two"), SigningKey: SigningKey("two")},
		{Name: "hashed", PasswordHash: Hash("three")},
		{Name: "locked", Locked: true, SigningKey: SigningKey("four")},
	})
	if err != nil {
		t.Fatal(err)
	}
	far := &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)}
	for _, tc := range []struct {
		name, secret string
		want         error
	}{
		{"configured", "one", nil},
		{"long", long, nil},
		{"keyed", "two", nil},
		{"configured", "two", ErrCredentials},
		{"nobody", "one", ErrCredentials},
		{"locked", "four", ErrCredentials},
		{"hashed", "three", ErrNoSigningKey},
		{GuestName, GuestName, ErrLoopbackOnly},
	} {
		signature := mac(sha1.New, []byte(tc.secret), "in two parts")
		user, err := r.LoginSigned(tc.name, signature, [][]byte{[]byte("in two"), []byte(" parts")}, far)
		if !errors.Is(err, tc.want) || err == nil && user.Name() != tc.name {
			t.Errorf("%s with %q: %v, want %v", tc.name, tc.secret, err, tc.want)
		}
		if _, err := r.LoginSigned(tc.name, signature, [][]byte{[]byte("other content")}, far); !errors.Is(err, ErrCredentials) {
			t.Errorf("%s with the signature of other content: %v", tc.name, err)
		}
	}
}

func TestMalformedSigningKeyIsRefused(t *testing.T) {
	for _, key := range []string{"?", "AAAA", SigningKey("x")[4:]} {
		if _, err := New([]UserSpec{{Name: "u", PasswordHash: Hash("x"), SigningKey: key}}); err == nil || strings.Contains(err.Error(), key) {
			t.Errorf("key %q: %v, want an error that does not quote it", key, err)
		}
	}
}
