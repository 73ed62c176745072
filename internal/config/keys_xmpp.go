package config

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"mellium.im/xmpp/jid"

	"github.com/weftmq/weft/internal/auth"
)

const (
	leastStanzaBytes = 10_000 // RFC 6120 allows no lower limit.
	mostStanzaBytes  = 4 << 20
)

// XMPPOptions is the table [xmpp]. A zero leaves the choice to the adapter.
type XMPPOptions struct {
	Domain, VHost string
	TLS           *TLS // For STARTTLS. Nil: a self-signed certificate.
	OptionalTLS   bool
	Mechanisms    []string
	StanzaBytes   int64
	ResumeTimeout time.Duration
}

func readXMPP(t *table, o *XMPPOptions) {
	*o = XMPPOptions{
		Domain:        t.text("domain", checkDomain),
		VHost:         t.text("vhost", CheckName),
		OptionalTLS:   !t.flag("require_tls", true),
		Mechanisms:    t.texts("mechanisms", checkMechanism),
		StanzaBytes:   t.size("stanza_size", leastStanzaBytes, mostStanzaBytes),
		ResumeTimeout: t.duration("resume_timeout", LeastDuration, 24*time.Hour),
	}
	t.refuseEmpty("mechanisms")
	t.table("tls", func(t *table) { o.TLS = new(readServerTLS(t)) })
}

func checkMechanism(name string) error {
	if name != "PLAIN" && !slices.Contains(auth.ScramMechanisms, name) {
		return fmt.Errorf("%.80q is not one of: %s, PLAIN", name, strings.Join(auth.ScramMechanisms, ", "))
	}
	return nil
}

func checkDomain(domain string) error {
	if _, err := jid.New("", domain, ""); err != nil || strings.ContainsAny(domain, "@/: ") {
		return fmt.Errorf("%.80q is not a domain name, such as example.com", domain)
	}
	return nil
}

func (w *writer) xmpp(o XMPPOptions) {
	w.section("[xmpp]")
	w.text("domain", o.Domain)
	w.text("vhost", o.VHost)
	w.flag("require_tls", !o.OptionalTLS, true)
	w.list("mechanisms", o.Mechanisms)
	w.size("stanza_size", o.StanzaBytes)
	w.duration("resume_timeout", o.ResumeTimeout)
	if o.TLS != nil {
		w.tls("[xmpp.tls]", *o.TLS, "client_")
	}
}
