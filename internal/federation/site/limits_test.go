package site

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/federation/params"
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

func TestASiteHasOnlySoLongToConnect(t *testing.T) {
	for name, dial := range map[string]func(context.Context, string) (net.Conn, error){
		"that never accepts": func(ctx context.Context, _ string) (net.Conn, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		},
		"that never answers": func(context.Context, string) (net.Conn, error) {
			socket, _ := net.Pipe()
			return socket, nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				uri, err := params.ParseURI("amqp://silent", "/")
				if err != nil {
					t.Fatal(err)
				}
				began := time.Now()
				_, _, err = NewPool(Options{Dial: dial}).dial(t.Context(), Request{URI: uri})
				if took := time.Since(began); err == nil || took != 10*time.Second || !strings.Contains(explainDial(uri, err).Error(), "no answer within 10s") {
					t.Errorf("got %v after %v", err, took)
				}
			})
		})
	}
}
