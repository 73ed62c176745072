package config

import (
	"math"
	"time"
)

// MQTTOptions is the table [mqtt]. A zero leaves the choice to the adapter.
type MQTTOptions struct {
	VHost            string // Of a client that names none.
	NoAnonymous      bool   // A client needs a login, even where other protocols' do not.
	CertificateLogin string // One of CertificateNames.
	InFlight         int
	Sessions         int
	SessionExpiry    time.Duration // The longest that is granted.
	KeepAlive        time.Duration // Likewise.
	RetainedBytes    int64
}

// CertificateNames lists the parts of a client's certificate that can name its user.
var CertificateNames = []string{"common_name", "distinguished_name", "dns", "email", "uri"}

// The longest times that MQTT can express.
const (
	MostSessionExpiry = (math.MaxUint32 - 1) * time.Second
	MostKeepAlive     = math.MaxUint16 * time.Second
)

func readMQTT(t *table, o *MQTTOptions) {
	*o = MQTTOptions{
		VHost:            t.text("vhost", CheckName),
		NoAnonymous:      !t.flag("anonymous", true),
		CertificateLogin: t.choice("certificate_login", CertificateNames...),
		InFlight:         t.count("in_flight"),
		Sessions:         t.count("sessions"),
		SessionExpiry:    max(t.timeout("session_expiry", time.Second, MostSessionExpiry), 0),
		KeepAlive:        max(t.timeout("keep_alive", time.Second, MostKeepAlive), 0),
		RetainedBytes:    t.size("retained_size", leastMessageBytes, 1<<40),
	}
	if o.InFlight > math.MaxUint16 {
		t.problem("in_flight", "must be at most %d, since MQTT has no more packet identifiers", math.MaxUint16)
	}
}

func (w *writer) mqtt(o MQTTOptions) {
	w.section("[mqtt]")
	w.text("vhost", o.VHost)
	w.flag("anonymous", !o.NoAnonymous, true)
	w.text("certificate_login", o.CertificateLogin)
	w.count("in_flight", o.InFlight)
	w.count("sessions", o.Sessions)
	w.duration("session_expiry", o.SessionExpiry)
	w.duration("keep_alive", o.KeepAlive)
	w.size("retained_size", o.RetainedBytes)
}
