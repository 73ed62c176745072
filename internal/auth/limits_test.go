package auth

import (
	"errors"
	"strings"
	"testing"
)

func TestALongScramMessageIsRefused(t *testing.T) {
	const start = "n,,n=stored,r="
	users := scramUsers(t)
	for bytes, want := range map[int]error{maxScramBytes: nil, maxScramBytes + 1: ErrScramSyntax} {
		if _, err := users.Scram("SCRAM-SHA-256").Challenge([]byte(start + strings.Repeat("r", bytes-len(start)))); !errors.Is(err, want) {
			t.Errorf("%d bytes: got %v, want %v", bytes, err, want)
		}
	}
}
