package config

import (
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftmq/weft/internal/testcert"
)

func TestAPasswordFileAsPeopleSaveIt(t *testing.T) {
	for _, tc := range []struct {
		name, saved, want string
		noted             bool
	}{
		{name: "with a BOM and CRLF", saved: "\ufeffa b\r\n", want: "a b"},
		{name: "with blank lines after it", saved: "a b\n  \n\t\r\n ", want: "a b"},
		{name: "with a space that may be a slip", saved: "a b \n", want: "a b ", noted: true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			dir := t.TempDir()
			write(t, dir, "secret", tc.saved)
			report := Parse(filepath.Join(dir, "weft.toml"), []byte("[[link]]\nto = 'a:1'\nuser = 'u'\npassword_file = 'secret'"), Default())
			if err := report.Err(); err != nil {
				t.Fatal(err)
			}
			if got := report.Config.Links[0].Password; got != tc.want || (len(report.Findings) == 1) != tc.noted {
				t.Errorf("got %q and %v, want %q", got, report.Findings, tc.want)
			}
		})
	}
}

func TestACertificateOrKeyInAnotherFormIsExplained(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	files := testcert.New(t)
	cert, key := read(files.Cert), read(files.Key)
	der, _ := pem.Decode([]byte(cert))
	for _, tc := range []struct{ name, cert, key, want string }{
		{"DER", string(der.Bytes), key, "the certificate is not in PEM; if it is in DER or PKCS#12, convert it"},
		{"a key store", cert, jksMagic + "more", "the key is not in PEM; it is a Java key store"},
		{"indented", "  " + strings.ReplaceAll(cert, "\n", "\n  "), key, "not indented"},
		{"CR alone", cert, strings.ReplaceAll(key, "\n", "\r"), "end in LF or CRLF"},
		{"encrypted", cert, encodePEM("ENCRYPTED PRIVATE KEY", []byte("sealed")), "the key is encrypted; decrypt it"},
		{"another's key", cert, read(testcert.New(t).Key), "does not match"},
	} {
		if _, err := KeyPair(tc.cert, tc.key); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v, want %q", tc.name, err, tc.want)
		}
	}
}
