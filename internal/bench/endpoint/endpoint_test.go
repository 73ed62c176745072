package endpoint

import (
	"os"
	"strings"
	"testing"

	"github.com/weftmq/weft/internal/testcert"
)

func TestParse(t *testing.T) {
	for _, tc := range []struct{ name, url, address, vhost, login, err string }{
		{name: "guest by default", url: "amqp://host", address: "host:5672", vhost: "/", login: "\x00guest\x00guest"},
		{name: "TLS has its own port", url: "amqps://u:p@[::1]/v", address: "[::1]:5671", vhost: "v", login: "\x00u\x00p"},
		{name: "decodes escapes", url: "amqp://u:a%2Fb%40@host:1/%2F", address: "host:1", vhost: "/", login: "\x00u\x00a/b@"},
		{name: "no scheme", url: "u:hunter2@host", err: "not of the form"},
		{name: "another scheme", url: "http://u:hunter2@host", err: "not of the form"},
		{name: "a bad escape in the password", url: "amqp://u:hunter2%zz@host", err: "percent-encode"},
		{name: "a password that reads as a port and a virtual host", url: "amqp://u:12/hunter2@host", err: "percent-encode"},
		{name: "a missing authority file", url: "amqps://u:hunter2@host?cacertfile=missing.pem", err: "missing.pem"},
		{name: "an authority file that is not PEM", url: "amqps://u:hunter2@host?cacertfile=endpoint.go", err: "no PEM certificate"},
		{name: "a certificate without its key", url: "amqps://u:hunter2@host?certfile=endpoint.go", err: "certfile and keyfile"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			e, err := Parse(tc.url)
			if tc.err != "" {
				if err == nil || !strings.Contains(err.Error(), tc.err) || strings.Contains(err.Error(), "hunter2") {
					t.Errorf("got %v, want %q and no password", err, tc.err)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			if e.String() != tc.address || e.VHost() != tc.vhost || e.PlainResponse() != tc.login {
				t.Errorf("got %v, %q, %q", e, e.VHost(), e.PlainResponse())
			}
		})
	}
}

func TestCertificatesMayStartWithAByteOrderMark(t *testing.T) {
	files := testcert.New(t)
	for _, path := range []string{files.Cert, files.Key} {
		text, err := os.ReadFile(path)
		if err == nil {
			err = os.WriteFile(path, append([]byte("\ufeff"), text...), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	e, err := Parse("amqps://host?cacertfile=" + files.Cert + "&certfile=" + files.Cert + "&keyfile=" + files.Key)
	if err != nil || e.tls.RootCAs == nil || len(e.tls.Certificates) != 1 {
		t.Errorf("got %v, %v", e, err)
	}
}

func FuzzParse(f *testing.F) {
	for _, password := range []string{"", "1/", "?", "1#", "@", "%", " ", "://"} {
		f.Add(password)
	}
	f.Fuzz(func(t *testing.T, start string) {
		if strings.Contains(start, "hunter2") {
			return
		}
		e, err := Parse("amqp://user:" + start + "hunter2@host")
		if err == nil {
			err = e.Refusal(errBadURL)
		}
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the password is printed: %v", err)
		}
	})
}
