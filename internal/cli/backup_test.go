package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/internal/store"
)

func TestBackupGivesUpOnASilentBroker(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer server.Close()
	client, err := admin.NewClient(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := backUp(t.Context(), fromBroker(client, 20*time.Millisecond), io.Discard); err == nil || !strings.Contains(err.Error(), "sent nothing for 20ms") {
		t.Errorf("backUp = %v", err)
	}
}

func TestVerifyNeedsNeitherANodesNameNorItsSecret(t *testing.T) {
	dir := t.TempDir()
	s, err := store.Open(store.Options{Dir: filepath.Join(dir, "data"), SegmentBytes: 4 << 10})
	if err != nil || s.Close() != nil {
		t.Fatal("no store:", err)
	}
	const cell = "\n[cell]\nnodes = 'a=127.0.0.1:7401,b=127.0.0.1:7402,c=127.0.0.1:7403'"
	for text, sound := range map[string]bool{"data = 'data'" + cell: true, "dta = 'data'" + cell: false} {
		file := filepath.Join(dir, "weft.toml")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		out, err := executeRoot(t.Context(), "data", "verify", "--config", file)
		if sound != strings.Contains(out, "is sound") || !sound && !strings.Contains(err.Error(), "unknown key") {
			t.Errorf("with %q: %q, %v", text, out, err)
		}
	}
}
