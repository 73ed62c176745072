package site

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAHugeCertificateFileIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(path, make([]byte, maxPEMBytes+1), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := readPEM("cacertfile", path); err == nil || !strings.Contains(err.Error(), "at most 4194304 bytes") {
		t.Errorf("got %v, want a refusal that names the limit", err)
	}
}
