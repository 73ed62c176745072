package config

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/testcert"
)

func TestXMPPIsReadAndWrittenAgain(t *testing.T) {
	files := testcert.New(t)
	read, err := parse("weft.toml", fmt.Appendf(nil, `[xmpp]
		domain = "chat.example"
		vhost = "chat"
		require_tls = false
		mechanisms = ["PLAIN", "SCRAM-SHA-1"]
		stanza_size = "1MiB"
		resume_timeout = "1m"
		tls = { cert = %q, key = %q }`, files.Cert, files.Key), Default())
	want := XMPPOptions{"chat.example", "chat", read.XMPP.TLS, true, []string{"PLAIN", "SCRAM-SHA-1"}, 1 << 20, time.Minute}
	if err != nil || want.TLS == nil || !reflect.DeepEqual(read.XMPP, want) {
		t.Fatalf("got %+v, %v", read.XMPP, err)
	}
	written, err := Write(read, nil)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := parse("weft.toml", []byte(written.Text), Default()); err != nil || !reflect.DeepEqual(again.XMPP, want) {
		t.Errorf("%s\ngave %+v, %v", written.Text, again.XMPP, err)
	}
}

func TestMistakesInXMPPAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"domain = 'me@example.com'":   "weft.toml:2: xmpp.domain",
		"domain = 'example.com:5222'": "not a domain name",
		"mechanisms = ['DIGEST-MD5']": "SCRAM-SHA-256",
		"mechanisms = []":             "at least one",
		"stanza_size = 9999":          "xmpp.stanza_size",
	} {
		if _, err := parse("weft.toml", []byte("[xmpp]\n"+text), Default()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}
