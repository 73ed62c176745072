package ctl

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

func run(t *testing.T, args ...string) (status int, text string) {
	t.Helper()
	var out strings.Builder
	cmd := NewCommand()
	cmd.SilenceUsage = true
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	if failure, ok := errors.AsType[*Error](cmd.ExecuteContext(t.Context())); ok {
		status = failure.Status
	}
	return status, out.String()
}

func TestHTTPSNeedsATrustedAuthority(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `"4.2.0"`) }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	file := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	if status, text := run(t, "ping", "--url", server.URL); status != exitUnavailable || !strings.Contains(text, "--cacert") {
		t.Errorf("without the authority: %d, %q", status, text)
	}
	if status, text := run(t, "ping", "--url", server.URL, "--cacert", file); status != 0 {
		t.Errorf("with the authority: %d, %q", status, text)
	}
}

func TestARedirectIsNoSuccess(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			http.Redirect(w, r, "/login", http.StatusFound)
		}
	}))
	defer server.Close()
	if status, text := run(t, "set_cluster_name", "east", "--url", server.URL); status != exitUnavailable {
		t.Errorf("got %d, %q", status, text)
	}
}

func TestPasswordFromInput(t *testing.T) {
	for _, input := range []string{"pw", "pw\nmore\n", "\ufeffpw\r\n", "\xff\xfep\x00w\x00\r\x00\n\x00"} {
		if got, err := (&call{in: strings.NewReader(input)}).password(0); got != "pw" || err != nil {
			t.Errorf("password from %q = %q, %v", input, got, err)
		}
	}
}

func FuzzANameStaysOneCell(f *testing.F) {
	for _, name := range []string{"", "a\tb\r\n", "\x1b[2J\u009b\u202e\x7f", "\xff", `"\`} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if cell := printable(name); strings.ContainsFunc(cell, steers) || !utf8.ValidString(cell) {
			t.Errorf("printable(%q) = %q", name, cell)
		}
		var back string
		text := compact(name)
		if err := json.Unmarshal([]byte(text), &back); err != nil || strings.ContainsFunc(text, steers) || utf8.ValidString(name) && back != name {
			t.Errorf("compact(%q) = %q, %v", name, text, err)
		}
	})
}
