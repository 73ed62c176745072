package site

import (
	"os"
	"path/filepath"
	"testing"
)

func TestACertificateFileLosesItsByteOrderMark(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ca.pem")
	for _, saved := range []string{"--", "\ufeff--", "\xff\xfe-\x00-\x00"} {
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := readPEM("cacertfile", path); err != nil || string(got) != "--" {
			t.Errorf("%q was read as %q, %v", saved, got, err)
		}
	}
}
